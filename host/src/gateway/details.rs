//! Gathers all that is known of one task.

use std::sync::Arc;

use super::Gateway;
use crate::error::Result;
use crate::model::{AgentLog, Caller, Record, Summary, TaskId, TaskOrder, TaskQuery};
use crate::tasks::Live;
use crate::wire::{Calls, DetailsView};

const MAX_DESCENDANTS: usize = 500;

pub struct TaskDetails {
    record: Arc<Record>,
    agent_log: Option<Arc<AgentLog>>,
    /// An agent's log is for those who own the agent, not for its callers.
    shows_logs: bool,
    /// The journal's calls. Only the agent's owners are shown them.
    calls: Option<Calls>,
    descendants: Descendants,
}

#[derive(Default)]
struct Descendants {
    tasks: Vec<Summary>,
    has_more: bool,
}

impl TaskDetails {
    pub fn view(&self) -> DetailsView<'_> {
        DetailsView::new(&self.record, self.agent_log.as_deref(), self.shows_logs)
            .with_calls(self.calls.as_ref())
            .with_children(&self.descendants.tasks, self.descendants.has_more)
    }
}

impl Gateway {
    pub async fn details(&self, caller: &Arc<Caller>, id: TaskId) -> Result<TaskDetails> {
        let task = self.tasks.find(caller, id).await?;
        let (record, mut agent_log) = {
            let shared = task.lock();
            (shared.record.clone(), shared.agent_log.clone())
        };
        if record.work.running && !self.tasks.runs(id) {
            agent_log = self.services.coordinator.agent_log(&record).await.or(agent_log);
        }
        let descendants = self.descendants(caller, id).await?;
        let is_owner = caller.may_deploy(&record.summary.agent);
        let calls = if is_owner { Some(self.calls(&task).await?) } else { None };
        Ok(TaskDetails { shows_logs: is_owner, record, agent_log, calls, descendants })
    }

    async fn calls(&self, task: &Live) -> Result<Calls> {
        let record = task.record();
        let id = record.summary.id;
        let journal = if self.tasks.runs(id) {
            task.lock().journal.kept().clone()
        } else if record.work.owner.is_some() {
            // Another node's task is followed without its journal.
            self.services.store.task(id).await?.map(|stored| stored.work.journal.clone()).unwrap_or_default()
        } else {
            record.work.journal.clone()
        };
        // A server may have sent a secret back.
        let mut secrets = self.tasks.model_secrets();
        if let Some(agent) = self.services.directory.named(&record.summary.agent) {
            secrets.extend(agent.settings().secrets.iter().flat_map(|secret| secret.read()));
        }
        Ok(Calls::of(&journal, record.summary.state.is_final(), &secrets))
    }

    /// Those that the caller may read, oldest first. The nearest are found first.
    async fn descendants(&self, caller: &Arc<Caller>, root: TaskId) -> Result<Descendants> {
        let mut found = Descendants::default();
        let mut searched = 0;
        let mut parent = Some(root);
        while let Some(id) = parent.filter(|_| !found.has_more) {
            let limit = MAX_DESCENDANTS - found.tasks.len();
            let children = TaskQuery {
                parent: Some(id.to_string()),
                order: TaskOrder::Changed,
                limit,
                ..TaskQuery::default()
            };
            let page = self.list(caller, children).await?;
            found.has_more = page.total > limit;
            found.tasks.extend(page.tasks);
            parent = found.tasks.get(searched).map(|child| child.id);
            searched += 1;
        }
        found.tasks.sort_by_key(|child| child.id);
        Ok(found)
    }
}
