//! The task that a turn belongs to. A quick one gets only as much of a live task as its agent uses.

use std::sync::{Arc, Once, OnceLock};

use parking_lot::MutexGuard;

use super::live::Shared;
use super::{Live, Tasks};
use crate::model::Record;

pub struct LazyTask {
    /// As it was when the turn began.
    started: Arc<Record>,
    live: OnceLock<Arc<Live>>,
    tracked: Once,
}

impl LazyTask {
    /// For a task that nobody knows of yet.
    pub fn new(started: Arc<Record>) -> Self {
        Self { started, live: OnceLock::new(), tracked: Once::new() }
    }

    /// For a task that is in the table already.
    pub fn of(task: &Arc<Live>) -> Self {
        let tracked = Once::new();
        tracked.call_once(|| {});
        Self { started: task.record(), live: task.clone().into(), tracked }
    }

    pub fn record(&self) -> Arc<Record> {
        self.live.get().map_or_else(|| self.started.clone(), |task| task.record())
    }

    /// Its live part, if the agent has sent or read anything.
    pub fn if_live(&self) -> Option<&Arc<Live>> {
        self.live.get()
    }

    /// For what stays in memory, such as output.
    pub fn live(&self) -> &Arc<Live> {
        self.live.get_or_init(|| Live::new(self.started.clone()))
    }

    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        self.live().lock()
    }

    /// For whatever may store the task or give out its id. From then on it can be found and cancelled.
    pub fn tracked(&self, tasks: &Tasks) -> &Arc<Live> {
        // Its id is new, so the table doesn't have it.
        self.tracked.call_once(|| _ = tasks.track(self.live()));
        self.live()
    }

    pub fn is_tracked(&self) -> bool {
        self.tracked.is_completed()
    }

    pub fn into_record(self) -> Record {
        drop(self.live);
        Arc::unwrap_or_clone(self.started)
    }
}
