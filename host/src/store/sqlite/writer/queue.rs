//! The writes that wait for the writer. It is woken once for many, since a wake-up costs more than a write.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::Job;

const MAX_BATCH: usize = 512;

static PARKED_THREADS: AtomicUsize = AtomicUsize::new(0);
/// Whether no serving thread has work, so that no more writes are on their way.
static IS_IDLE: AtomicBool = AtomicBool::new(false);
static GATHERING: Mutex<Vec<Arc<Queue>>> = Mutex::new(Vec::new());

/// Has the runtime tell the writers when it runs out of work, so that they never wait for writes in vain.
pub fn report_idleness(runtime: &mut tokio::runtime::Builder) {
    runtime.on_thread_park(|| {
        let threads = tokio::runtime::Handle::current().metrics().num_workers();
        if PARKED_THREADS.fetch_add(1, SeqCst) + 1 == threads {
            IS_IDLE.store(true, SeqCst);
            for queue in GATHERING.lock().iter() {
                // So that it can't come between the writer's check and its wait.
                drop(queue.state.lock());
                queue.filled.notify_one();
            }
        }
    });
    runtime.on_thread_unpark(|| {
        PARKED_THREADS.fetch_sub(1, SeqCst);
        IS_IDLE.store(false, SeqCst);
    });
}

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

    /// Waits until it holds a job, is closed, or the deadline has come.
    pub fn wait(&self, deadline: Option<Instant>) {
        let mut state = self.state.lock();
        state.awaited = 1;
        let is_empty = |state: &mut State| state.jobs.is_empty() && !state.is_closed;
        match deadline {
            Some(deadline) => _ = self.filled.wait_while_until(&mut state, is_empty, deadline),
            None => self.filled.wait_while(&mut state, is_empty),
        }
    }

    /// Waits until it holds `count` jobs, unless the deadline comes or the gateway runs out of work.
    pub fn gather(self: &Arc<Self>, count: usize, deadline: Instant) {
        GATHERING.lock().push(self.clone());
        let mut state = self.state.lock();
        state.awaited = count;
        let expects_more = |state: &mut State| {
            (1..count).contains(&state.jobs.len()) && !state.is_closed && !IS_IDLE.load(SeqCst)
        };
        self.filled.wait_while_until(&mut state, expects_more, deadline);
        drop(state);
        GATHERING.lock().retain(|queue| !Arc::ptr_eq(queue, self));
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
