//! A broker's topic, for a sink or for a source's responses.

use std::sync::Arc;

use async_trait::async_trait;

use super::Sink;
use crate::delivery::Shared;
use crate::delivery::brokers::BrokerSink;
use crate::delivery::retry::{Refusal, RefusalKind};
use crate::model::topic::Filters;
use crate::model::{LinkRole, Published};

pub(super) fn all(shared: &Shared) -> Vec<Arc<dyn Sink>> {
    shared.brokers.load().sinks.iter().map(|sink| sink.clone() as _).collect()
}

#[async_trait]
impl Sink for BrokerSink {
    fn name(&self) -> &str {
        &self.link.name
    }

    fn key(&self) -> String {
        self.link.key()
    }

    fn filters(&self) -> Filters {
        [self.filter.clone()].into()
    }

    fn version(&self) -> String {
        self.version.clone()
    }

    fn note_backlog(&self, events: usize) {
        self.link.set_lag(Some(events as u64));
    }

    async fn send(&self, published: &Published, _: usize) -> Result<(), Refusal> {
        let topic = &self.link.topic;
        let response;
        let event = if self.link.role == LinkRole::Replies {
            // EventMesh's TCP clients take the subject for the topic.
            response = published.event.clone().with("subject", topic);
            &response
        } else {
            &published.event
        };
        let sent = self.broker.send(topic, event, self.mode).await;
        match &sent {
            Ok(()) => self.link.count_records(1),
            Err(_) => self.link.count_error(),
        }
        let refusal = sent.as_ref().err().filter(|refusal| refusal.kind == RefusalKind::Away);
        self.link.set_waiting(refusal.map(|refusal| &*refusal.why));
        sent
    }
}
