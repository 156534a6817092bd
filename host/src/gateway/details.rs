//! Gathers all that is known of one task.

use std::sync::Arc;

use super::Gateway;
use crate::error::Result;
use crate::model::{Caller, Journal, Record, Summary, TaskId, TaskOrder, TaskQuery};
use crate::wire::DetailsView;

const MAX_DESCENDANTS: usize = 500;

pub struct TaskDetails {
    record: Arc<Record>,
    journal: Option<Arc<Journal>>,
    /// An agent's log is for those who own the agent, not for its callers.
    shows_logs: bool,
    descendants: Descendants,
}

#[derive(Default)]
struct Descendants {
    tasks: Vec<Summary>,
    has_more: bool,
}

impl TaskDetails {
    pub fn view(&self) -> DetailsView<'_> {
        DetailsView::new(&self.record, self.journal.as_deref(), self.shows_logs)
            .with_children(&self.descendants.tasks, self.descendants.has_more)
    }
}

impl Gateway {
    pub async fn details(&self, caller: &Arc<Caller>, id: TaskId) -> Result<TaskDetails> {
        let task = self.tasks.find(caller, id).await?;
        let (record, mut journal) = {
            let shared = task.lock();
            (shared.record.clone(), shared.journal.clone())
        };
        if record.work.running && !self.tasks.runs(id) {
            journal = self.services.coordinator.journal(&record).await.or(journal);
        }
        let descendants = self.descendants(caller, id).await?;
        Ok(TaskDetails { shows_logs: caller.may_deploy(&record.summary.agent), record, journal, descendants })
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
