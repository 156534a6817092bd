//! The writes that wait for the writer. It is woken once for many, since a wake-up costs more than a write.

use std::collections::VecDeque;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::Job;

const MAX_BATCH: usize = 512;

/// It needs no bound of its own: each task and each request has one write in it at most.
#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    filled: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Box<dyn Job>>,
    /// How many the writer waits for.
    awaited: usize,
    is_closed: bool,
}

impl Queue {
    /// Once the queue is closed, the job is dropped.
    pub(super) fn push(&self, job: Box<dyn Job>) {
        let mut state = self.state.lock();
        if state.is_closed {
            return;
        }
        state.jobs.push_back(job);
        let is_filled = state.jobs.len() == state.awaited;
        drop(state);
        if is_filled {
            self.filled.notify_one();
        }
    }

    /// Waits until it holds `count` jobs, is closed, or the deadline has come.
    pub fn wait_for(&self, count: usize, deadline: Option<Instant>) {
        let mut state = self.state.lock();
        state.awaited = count;
        let is_short = |state: &mut State| state.jobs.len() < count && !state.is_closed;
        match deadline {
            Some(deadline) => _ = self.filled.wait_while_until(&mut state, is_short, deadline),
            None => self.filled.wait_while(&mut state, is_short),
        }
    }

    /// The jobs for one commit, or `None` once it is closed and empty.
    pub(super) fn take(&self) -> Option<Vec<Box<dyn Job>>> {
        let mut state = self.state.lock();
        let count = state.jobs.len().min(MAX_BATCH);
        (count > 0 || !state.is_closed).then(|| state.jobs.drain(..count).collect())
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.filled.notify_one();
    }
}
