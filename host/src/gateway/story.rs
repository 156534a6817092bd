//! Gathers all that is known of one task.

use std::sync::Arc;

use super::{Gateway, Result};
use crate::cluster::Request;
use crate::model::{Caller, Journal, Record, Summary, TaskId};
use crate::store::Search;
use crate::wire::StoryView;

const MAX_DESCENDANTS: usize = 500;

pub struct Story {
    record: Arc<Record>,
    journal: Option<Arc<Journal>>,
    /// An agent's log is for those who own the agent, not for its callers.
    shows_logs: bool,
    descendants: Vec<Summary>,
    has_more: bool,
}

impl Story {
    pub fn view(&self) -> StoryView<'_> {
        StoryView::new(&self.record, self.journal.as_deref(), self.shows_logs)
            .with_children(&self.descendants, self.has_more)
    }
}

impl Gateway {
    pub async fn story(&self, caller: &Arc<Caller>, id: TaskId) -> Result<Story> {
        let task = self.find(caller, id).await?;
        let (record, mut journal) = {
            let shared = task.lock();
            (shared.record.clone(), shared.journal.clone())
        };
        if let Some(peers) =
            self.peers.as_ref().filter(|_| record.work.running && !self.live.contains_key(&id))
        {
            journal = peers
                .ask(record.work.owner, &Request::Journal { task: id })
                .await
                .unwrap_or(None)
                .or(journal);
        }
        let (mut descendants, mut parents, mut has_more) = (Vec::<Summary>::new(), 0, false);
        let mut parent = Some(id);
        while let Some(id) = parent.filter(|_| !has_more) {
            let limit = MAX_DESCENDANTS - descendants.len();
            let children = Search { parent: Some(id.to_string()), limit, ..Search::default() };
            let page = self.search(caller, children).await?;
            has_more = page.total > limit;
            descendants.extend(page.tasks);
            parent = descendants.get(parents).map(|child| child.id);
            parents += 1;
        }
        descendants.sort_by_key(|child| child.id);
        Ok(Story {
            shows_logs: caller.may_deploy(&record.summary.agent),
            record,
            journal,
            descendants,
            has_more,
        })
    }
}
