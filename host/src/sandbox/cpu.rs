//! Shares the processors between agents and their callers, and counts what each turn uses.
//!
//! Guests run on the serving threads. One that outlasts its first time slice is throttled: it queues
//! for a CPU permit and yields to pending I/O, so no number of spinning tasks delays the rest.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::{Engine, UpdateDeadline};

use crate::config::Span;
use crate::large::lane;
use crate::model::{ErrorCode, Failure};

/// A slice ends at its second tick, so it lasts between one tick and two.
const TICK: Duration = Duration::from_millis(2);
const TICKS_PER_SLICE: u32 = 2;

/// The CPU time that a guest may use before it must queue for a permit.
const ALLOWANCE: Duration = Duration::from_millis(1);

/// The CPU time for which a guest with a large input runs in the slow lane, rather than by permits.
const TIME_IN_LANE: Duration = Duration::from_millis(100);

thread_local! {
    static TICKS_IN_SLICE: Cell<u32> = const { Cell::new(0) };
}

/// What a guest does when it notices a tick.
pub fn on_tick() -> UpdateDeadline {
    TICKS_IN_SLICE.set(TICKS_IN_SLICE.get() + 1);
    if TICKS_IN_SLICE.get() < TICKS_PER_SLICE {
        UpdateDeadline::Continue(1)
    } else {
        UpdateDeadline::Yield(1)
    }
}

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

pub struct Cpu {
    permits: Semaphore,
    clock: Arc<Clock>,
    ticker: Thread,
}

#[derive(Default)]
struct Clock {
    /// How many slices are running.
    slices: AtomicUsize,
    parked: AtomicBool,
    stopped: AtomicBool,
}

/// One agent's tasks queue here first, so that only a few of them are in the global queue at once.
pub struct AgentQueue {
    permits: Semaphore,
    callers: Mutex<HashMap<Arc<str>, Arc<CallerQueue>>>,
}

/// One caller's tasks queue here before the agent's queue, so that callers share an agent fairly.
struct CallerQueue {
    permits: Semaphore,
    /// How many of its tasks have used up their allowance and are still runnable.
    throttled: AtomicUsize,
}

impl Default for AgentQueue {
    fn default() -> Self {
        Self { permits: Semaphore::new(*CORES), callers: Mutex::default() }
    }
}

impl AgentQueue {
    fn of(&self, caller: &Arc<str>) -> Arc<CallerQueue> {
        let mut callers = self.callers.lock();
        if let Some(queue) = callers.get(caller) {
            return queue.clone();
        }
        // Idle callers are forgotten when the table would otherwise have to grow.
        if callers.len() == callers.capacity() {
            callers.retain(|_, queue| Arc::strong_count(queue) > 1);
        }
        let queue = Arc::new(CallerQueue { permits: Semaphore::new(*CORES), throttled: AtomicUsize::new(0) });
        callers.insert(caller.clone(), queue.clone());
        queue
    }
}

/// Increments a counter, and decrements it when dropped.
struct CountGuard<'a>(&'a AtomicUsize);

impl<'a> CountGuard<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for CountGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Cpu {
    pub fn start(engines: Vec<Engine>) -> std::io::Result<Self> {
        let clock = Arc::new(Clock::default());
        let shared = clock.clone();
        // An OS thread, since spinning guests would starve a timer of the runtime.
        let ticker =
            thread::Builder::new().name("skep-ticker".into()).spawn(move || shared.tick(&engines))?;
        Ok(Self { permits: Semaphore::new(*CORES), clock, ticker: ticker.thread().clone() })
    }

    /// Drives `call` a slice at a time, until it ends or has computed for `limit`.
    pub async fn meter<T>(
        &self,
        agent: &AgentQueue,
        caller: &Arc<str>,
        limit: Span,
        input_size: usize,
        call: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let mut call = pin!(call);
        let queue = agent.of(caller);
        let mut used = Duration::ZERO;
        let mut used_since_queued = Duration::ZERO;
        loop {
            // A slice that copies megabytes can't be cut short, and no small task should queue behind it.
            let is_large = input_size >= lane::MIN_SIZE && used < TIME_IN_LANE;
            if is_large {
                used_since_queued = Duration::ZERO;
                lane::enter_for(input_size).await;
            }
            let throttled =
                if used_since_queued >= ALLOWANCE { Some(CountGuard::new(&queue.throttled)) } else { None };
            // While any task of this caller is throttled, even a first slice queues. Otherwise a
            // burst of new tasks would each get a free slice.
            let permits = if !is_large && queue.throttled.load(SeqCst) > 0 {
                used_since_queued = Duration::ZERO;
                self.acquire(agent, &queue).await
            } else {
                None
            };
            let began = Instant::now();
            // Reading the thread's CPU clock is a system call, so the first slice uses wall time.
            let began_in_thread = if used.is_zero() { None } else { Some(thread_time()) };
            let polled = poll_fn(|cx| {
                let _slice = self.begin_slice();
                Poll::Ready(call.as_mut().poll(cx))
            });
            if let Poll::Ready(value) = polled.await {
                return Ok(value);
            }
            let spent = match began_in_thread {
                Some(began) => thread_time().saturating_sub(began),
                None => began.elapsed().min(TICK * TICKS_PER_SLICE),
            };
            used += spent;
            used_since_queued += spent;
            drop(permits);
            drop(throttled);
            if used > limit.0 {
                let text = format!(
                    "the agent computed for more than {limit}; `limits.cpu` in its settings allows more"
                );
                return Err(Failure::new(ErrorCode::CpuLimit, text));
            }
            // A preempted guest is still runnable, so count it before the caller's other tasks run.
            let was_preempted = TICKS_IN_SLICE.get() >= TICKS_PER_SLICE;
            let _throttled = if was_preempted && !is_large && used_since_queued >= ALLOWANCE {
                Some(CountGuard::new(&queue.throttled))
            } else {
                None
            };
            woken().await;
        }
    }

    /// Takes a permit from the caller's queue, then the agent's, then the global one.
    async fn acquire<'a>(
        &'a self,
        agent: &'a AgentQueue,
        queue: &'a CallerQueue,
    ) -> Option<[SemaphorePermit<'a>; 3]> {
        let permits = [
            queue.permits.acquire().await.ok()?,
            agent.permits.acquire().await.ok()?,
            self.permits.acquire().await.ok()?,
        ];
        if queue.throttled.load(SeqCst) > 0 {
            tokio::task::yield_now().await;
        }
        Some(permits)
    }

    fn begin_slice(&self) -> CountGuard<'_> {
        TICKS_IN_SLICE.set(0);
        let slice = CountGuard::new(&self.clock.slices);
        if self.clock.parked.load(SeqCst) && self.clock.parked.swap(false, SeqCst) {
            self.ticker.unpark();
        }
        slice
    }
}

impl Drop for Cpu {
    fn drop(&mut self) {
        self.clock.stopped.store(true, SeqCst);
        self.ticker.unpark();
    }
}

impl Clock {
    /// Ticks while guests run, and sleeps otherwise so that an idle gateway uses no CPU.
    fn tick(&self, engines: &[Engine]) {
        while !self.stopped.load(SeqCst) {
            thread::sleep(TICK);
            engines.iter().for_each(Engine::increment_epoch);
            self.parked.store(true, SeqCst);
            if self.slices.load(SeqCst) == 0 {
                thread::park();
            }
            self.parked.store(false, SeqCst);
        }
    }
}

/// Waits for the wake-up that a future polled just before has asked for.
async fn woken() {
    let mut waited = false;
    poll_fn(|_| {
        if waited {
            return Poll::Ready(());
        }
        waited = true;
        Poll::Pending
    })
    .await;
}
