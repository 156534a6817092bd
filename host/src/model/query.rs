//! Lists of tasks: what is asked for, and what comes back.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Caller, State, Summary, TaskId};

/// Counting stops past this, so that a page costs the same however many tasks are stored.
pub const MAX_COUNTED: usize = 10_000;

/// Each field that is given narrows the list.
#[derive(Clone, Debug, Default)]
pub struct TaskQuery {
    /// Only tasks that this caller may read.
    pub reader: Option<Arc<Caller>>,
    /// Empty means any.
    pub states: Vec<State>,
    /// Tasks that this agent ran.
    pub agent: Option<String>,
    /// Tasks that this agent ran, or that a route sent on from this name.
    pub addressed_to: Option<String>,
    pub context: Option<String>,
    pub parent: Option<String>,
    /// The ids that begin with some digits.
    pub ids: Option<RangeInclusive<TaskId>>,
    pub changed_since: u64,
    pub order: TaskOrder,
    /// The last task of the page before. The total doesn't depend on it.
    pub after: Option<Cursor>,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TaskOrder {
    /// The latest to arrive comes first.
    #[default]
    Started,
    /// The latest to change comes first. A task's end is its last change.
    Changed,
}

/// A task's position in a list, which stays valid while tasks come and go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    /// When the task last changed. It is 0 in a list by start, where the id alone gives the order.
    pub time: u64,
    pub id: TaskId,
}

#[derive(Debug, Default)]
pub struct Page {
    pub tasks: Vec<Summary>,
    /// Exact up to 10,000 and up to the end of this page; past both, a lower bound.
    pub total: usize,
    /// Where the next page begins, if there is one.
    pub next: Option<Cursor>,
}

impl TaskQuery {
    /// The reader's id, if it may read nobody else's tasks.
    pub fn sole_caller(&self) -> Option<&str> {
        let reader = self.reader.as_ref()?;
        (!reader.is_admin() && !reader.deploy).then_some(&*reader.id)
    }

    /// How many matches are counted at most.
    pub fn count_limit(&self) -> usize {
        self.offset.saturating_add(self.limit).max(MAX_COUNTED).saturating_add(1)
    }

    /// How many matches after the cursor a store must find. The last shows that there is a next page.
    pub fn needed(&self) -> usize {
        self.offset.saturating_add(self.limit).saturating_add(1)
    }

    /// Whether the task is in the list, on any page.
    pub fn matches(&self, task: &Summary) -> bool {
        let is_addressed = |name: &str| name == &*task.agent || name == task.addressed_to();
        (self.states.is_empty() || self.states.contains(&task.state))
            && self.agent.as_deref().is_none_or(|agent| agent == &*task.agent)
            && self.addressed_to.as_deref().is_none_or(is_addressed)
            && self.parent.as_deref().is_none_or(|parent| task.parent_id.as_deref() == Some(parent))
            && self.context.as_deref().is_none_or(|context| task.context() == context)
            && self.ids.as_ref().is_none_or(|ids| ids.contains(&task.id))
            && task.updated_at >= self.changed_since
            && self.reader.as_ref().is_none_or(|reader| reader.may_read(task))
    }

    pub fn cursor_of(&self, task: &Summary) -> Cursor {
        let time = match self.order {
            TaskOrder::Started => 0,
            TaskOrder::Changed => task.updated_at,
        };
        Cursor { time, id: task.id }
    }

    /// `tasks` begin at the offset, and hold one more than the limit if there is a next page.
    pub fn page(&self, mut tasks: Vec<Summary>, total: usize) -> Page {
        let has_more = tasks.len() > self.limit;
        tasks.truncate(self.limit);
        let next = tasks.last().filter(|_| has_more).map(|last| self.cursor_of(last));
        Page { tasks, total, next }
    }
}

impl Cursor {
    pub fn parse(text: &str) -> Option<Self> {
        let (time, id) = text.split_once('.')?;
        Some(Self { time: time.parse().ok()?, id: TaskId::parse(id)? })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.time, self.id)
    }
}
