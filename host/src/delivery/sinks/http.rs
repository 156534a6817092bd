//! A URL under `[[sinks]]`, to which each event is POSTed.

use std::sync::Arc;

use async_trait::async_trait;
use hyper::header::AUTHORIZATION;

use super::Sink;
use crate::config;
use crate::delivery::Shared;
use crate::delivery::retry::{self, Refusal};
use crate::model::topic::Filters;
use crate::model::{Published, Trace};
use crate::outbound::{self, Reach};
use crate::wire::cloudevent;

struct HttpSink(config::Sink);

pub(super) fn all(shared: &Shared) -> Vec<Arc<dyn Sink>> {
    shared.settings.load().sinks.iter().map(|settings| Arc::new(HttpSink(settings.clone())) as _).collect()
}

#[async_trait]
impl Sink for HttpSink {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn filters(&self) -> Filters {
        [self.0.topic.clone()].into()
    }

    fn version(&self) -> String {
        format!("{:?}", self.0)
    }

    async fn send(&self, published: &Published, _: usize) -> Result<(), Refusal> {
        let (mut headers, body) = cloudevent::to_http(&published.event, self.0.mode);
        outbound::inject_trace(Trace::in_event(&published.event.attributes).as_ref(), &mut headers);
        if let Some(variable) = &self.0.key_env {
            let key = variable.read().map_err(Refusal::away)?;
            let header = outbound::secret_header(&format!("Bearer {key}")).map_err(Refusal::away)?;
            headers.insert(AUTHORIZATION, header);
        }
        retry::post(self.0.url.0.clone(), Reach::Private, headers, body).await
    }
}
