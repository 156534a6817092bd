//! A URL under `[[sinks]]`, to which each event is POSTed.

use std::sync::Arc;

use async_trait::async_trait;
use url::Url;

use super::Sink;
use crate::config::{self, SinkTarget};
use crate::delivery::Shared;
use crate::delivery::retry::{self, Refusal};
use crate::large::Outgoing;
use crate::model::topic::Filters;
use crate::model::{Published, Trace};
use crate::outbound::{self, Reach};
use crate::wire::cloudevent;

struct HttpSink {
    settings: config::Sink,
    url: Url,
    outgoing: Arc<Outgoing>,
}

pub(super) fn all(shared: &Shared) -> Vec<Arc<dyn Sink>> {
    let sink = |settings: &config::Sink| match &settings.target {
        SinkTarget::Url(url) => {
            let outgoing = shared.services.outgoing.clone();
            Some(Arc::new(HttpSink { settings: settings.clone(), url: url.0.clone(), outgoing }) as _)
        }
        SinkTarget::Broker { .. } => None,
    };
    shared.settings.load().sinks.iter().filter_map(sink).collect()
}

#[async_trait]
impl Sink for HttpSink {
    fn name(&self) -> &str {
        &self.settings.name
    }

    fn filters(&self) -> Filters {
        [self.settings.topic.clone()].into()
    }

    fn version(&self) -> String {
        format!("{:?}", self.settings)
    }

    async fn send(&self, published: &Published, _: usize) -> Result<(), Refusal> {
        let (mut headers, body) = cloudevent::to_http(&published.event, self.settings.mode);
        outbound::inject_trace(Trace::in_event(&published.event.attributes).as_ref(), &mut headers);
        outbound::add_bearer_token(self.settings.key(), &mut headers).map_err(Refusal::away)?;
        retry::post(self.url.clone(), Reach::Private, headers, retry::shared_body(body, &self.outgoing)).await
    }
}
