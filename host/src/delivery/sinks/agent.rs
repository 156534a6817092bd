//! An agent that has `subscribe` in its settings, which gets each event as a task.

use std::sync::Arc;

use async_trait::async_trait;
use wildmatch::WildMatch;

use super::Sink;
use crate::delivery::Shared;
use crate::delivery::retry::{Refusal, RefusalKind};
use crate::error::Error;
use crate::model::topic::Filters;
use crate::model::{Caller, Json, Published, State};
use crate::tasks::{Order, Submission, Tasks};
use crate::wire::{Input, state_name};

struct SubscribedAgent {
    tasks: Arc<Tasks>,
    name: Arc<str>,
    filters: Filters,
}

pub(super) fn all(shared: &Shared) -> Vec<Arc<dyn Sink>> {
    let mut sinks: Vec<Arc<dyn Sink>> = Vec::new();
    for agent in shared.services.directory.all() {
        let filters: Filters = agent.settings().subscribe[..].into();
        if !filters.is_empty() {
            sinks.push(Arc::new(SubscribedAgent {
                tasks: shared.tasks.clone(),
                name: agent.name().clone(),
                filters,
            }));
        }
    }
    sinks
}

#[async_trait]
impl Sink for SubscribedAgent {
    fn name(&self) -> &str {
        &self.name
    }

    fn key(&self) -> String {
        format!("agent:{}", self.name)
    }

    fn filters(&self) -> Filters {
        self.filters.clone()
    }

    fn version(&self) -> String {
        format!("{:?}", self.filters)
    }

    fn is_managed_by(&self, caller: &Caller) -> bool {
        caller.may_deploy(&self.name)
    }

    fn may_loop(&self) -> bool {
        true
    }

    async fn send(&self, published: &Published, failures: usize) -> Result<(), Refusal> {
        let caller = Caller { agents: vec![WildMatch::new(&self.name)], ..Caller::named(self.key().into()) };
        let watch = self.tasks.submit(&caller, self.submission(published, failures)?).await?;
        let record = watch.settled().await?;
        // Nobody is there to answer a question.
        watch.task().order(Order::Cancel);
        match (record.summary.state, &record.summary.failure) {
            (State::Completed, _) => Ok(()),
            _ if self.tasks.is_stopping() => Err(Error::Stopping.into()),
            (State::Rejected, Some(failure)) => Err(Refusal::new(RefusalKind::Final, &failure.text)),
            (_, Some(failure)) => Err(Refusal::failed(&failure.text)),
            (state, None) => Err(Refusal::failed(format!("its task was {}", state_name(state)))),
        }
    }
}

impl SubscribedAgent {
    fn submission(&self, published: &Published, failures: usize) -> Result<Submission, Error> {
        let Published { event, topic, publisher, .. } = published;
        // A publisher chooses no task to answer, and no conversation of the subscriber's.
        let input = Input::of_event(event).map_err(Error::Invalid)?;
        let input = Input { task_id: None, context_id: None, parent_id: None, ..input };
        let mut submission =
            Submission::from_bus(Some(self.name.to_string()), input, Some(event), Some(topic))?;
        submission.target.if_new(|task| {
            task.depth = published.depth;
            task.principal = publisher.clone().map(Box::new);
        });
        // A publisher writes its event's `source` itself, so only this tells who it was.
        if let Some(publisher) = publisher.as_ref().filter(|it| &*it.id != Caller::ANONYMOUS) {
            submission.add_extra("publisher", Json::of(&publisher.id));
        }
        // After a restart, or on the node that takes over, the same try finds the task that it made.
        submission.idempotency_key =
            (published.offset > 0).then(|| format!("\n{}/{failures}", published.offset));
        Ok(submission)
    }
}
