//! The unfinished tasks that this gateway runs.
//!
//! One that waits for input, approval or a time with nobody watching is dormant: only its ticket stays in
//! memory, and the rest is read from the store when it is next needed.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use tokio::sync::watch;
use tokio::time::Instant;

use super::alarms::Alarm;
use super::live::Spent;
use super::scheduler::Ticket;
use super::{Answering, Live};
use crate::model::{Record, State, TaskId};

#[derive(Default)]
pub struct TaskTable {
    tasks: DashMap<TaskId, Held>,
    /// The idempotency keys of live tasks, each with its caller. The store has the others.
    keys: DashMap<(Arc<str>, String), TaskId>,
}

enum Held {
    Live(Arc<Live>),
    Dormant(Box<Dormant>),
}

struct Dormant {
    revision: u32,
    state: State,
    ticket: Ticket,
    spent: Spent,
    deadline: Deadline,
    /// Wakes the task at its deadline.
    _alarm: Alarm,
    _change_signal: Option<watch::Sender<()>>,
}

/// When a wait ends. It is not one `Instant`, since a very long wait would overflow that.
#[derive(Clone, Copy)]
pub struct Deadline {
    since: Instant,
    wait: Duration,
}

impl Deadline {
    pub fn after(wait: Duration) -> Self {
        Self { since: Instant::now(), wait }
    }

    pub fn time_left(self) -> Duration {
        self.wait.saturating_sub(self.since.elapsed())
    }
}

pub struct Woken {
    pub task: Arc<Live>,
    pub ticket: Ticket,
    pub deadline: Deadline,
}

pub enum Found {
    Live(Arc<Live>),
    Dormant { revision: u32, state: State },
}

impl TaskTable {
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn contains(&self, id: TaskId) -> bool {
        self.tasks.contains_key(&id)
    }

    pub fn get(&self, id: TaskId) -> Option<Found> {
        self.tasks.get(&id).map(|held| held.found())
    }

    pub fn live(&self, id: TaskId) -> Option<Arc<Live>> {
        match self.get(id)? {
            Found::Live(task) => Some(task),
            Found::Dormant { .. } => None,
        }
    }

    pub fn live_by_key(&self, caller: &Arc<str>, key: &str) -> Option<Arc<Live>> {
        let id = *self.keys.get(&(caller.clone(), key.to_owned()))?;
        self.live(id)
    }

    pub fn all(&self) -> Vec<(TaskId, Found)> {
        self.tasks.iter().map(|held| (*held.key(), held.found())).collect()
    }

    pub fn any_live(&self, is_so: impl Fn(&Live) -> bool) -> bool {
        self.tasks.iter().any(|held| matches!(&*held, Held::Live(task) if is_so(task)))
    }

    /// Does nothing if the task is here already, as when two nodes have offered it. Says whether it was new.
    pub fn insert(&self, task: &Arc<Live>) -> bool {
        let record = task.record();
        let dashmap::Entry::Vacant(entry) = self.tasks.entry(record.summary.id) else { return false };
        entry.insert(Held::Live(task.clone()));
        if let Some(key) = key_of(&record) {
            self.keys.insert(key, record.summary.id);
        }
        true
    }

    pub fn remove(&self, record: &Record) {
        self.forget_key(record);
        self.tasks.remove(&record.summary.id);
    }

    /// Makes the task dormant, unless anyone but its driver holds it or it has something to do.
    /// Says whether it did. If so it has taken the ticket, and the driver must stop.
    pub fn make_dormant(
        &self,
        task: &Arc<Live>,
        ticket: &mut Ticket,
        deadline: Deadline,
        set_alarm: impl FnOnce() -> Alarm,
    ) -> bool {
        const TABLE_AND_DRIVER: usize = 2;
        let record = task.record();
        // While the entry is locked, nobody can pick the task up.
        let Some(mut held) = self.tasks.get_mut(&record.summary.id) else { return false };
        if Arc::strong_count(task) > TABLE_AND_DRIVER {
            return false;
        }
        // The record that callers are shown doesn't count the task's first write.
        let Some(revision) = task.written_revision() else { return false };
        let mut shared = task.lock();
        if shared.order.is_some() || !matches!(shared.answer, Answering::None) {
            return false;
        }
        *held = Held::Dormant(Box::new(Dormant {
            revision,
            state: record.summary.state,
            ticket: ticket.take(),
            spent: shared.spent,
            deadline,
            _alarm: set_alarm(),
            _change_signal: shared.change_signal.take(),
        }));
        self.forget_key(&record);
        true
    }

    /// Makes a task live again, if it is dormant at the record's revision. It then needs a driver.
    pub fn wake(&self, record: &Arc<Record>) -> Option<Woken> {
        let mut held = self.tasks.get_mut(&record.summary.id)?;
        let dormant = match &mut *held {
            Held::Dormant(dormant) if dormant.revision == record.revision => dormant,
            _ => return None,
        };
        let task = Live::new(record.clone());
        task.lock().spent = dormant.spent;
        let woken = Woken { task: task.clone(), ticket: dormant.ticket.take(), deadline: dormant.deadline };
        *held = Held::Live(task);
        Some(woken)
    }

    /// Forgets a task that is dormant at this revision.
    pub fn remove_dormant(&self, id: TaskId, revision: u32) {
        self.tasks.remove_if(&id, |_, held| matches!(held, Held::Dormant(it) if it.revision == revision));
    }

    fn forget_key(&self, record: &Record) {
        if let Some(key) = key_of(record) {
            self.keys.remove(&key);
        }
    }
}

impl Held {
    fn found(&self) -> Found {
        match self {
            Self::Live(task) => Found::Live(task.clone()),
            Self::Dormant(dormant) => Found::Dormant { revision: dormant.revision, state: dormant.state },
        }
    }
}

fn key_of(record: &Record) -> Option<(Arc<str>, String)> {
    Some((record.summary.caller.clone(), record.idempotency_key()?.to_owned()))
}
