//! Shares the processors between agents and their callers, and counts what each turn uses.
//!
//! Guests run on the serving threads. One that outlasts its first slice continues only when its
//! agent has a turn, and only after pending I/O, so no number of spinning tasks delays the rest.

use std::cell::Cell;
use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::{Engine, UpdateDeadline};

use crate::config::Span;
use crate::model::{ErrorCode, Failure};

/// A slice ends at its second tick, so it lasts between one tick and two.
const TICK: Duration = Duration::from_millis(2);

/// The computing after which a guest must wait for its agent's turn.
const ALLOWANCE: Duration = Duration::from_millis(1);

thread_local! {
    static TICKS_IN_SLICE: Cell<u32> = const { Cell::new(0) };
}

/// What a guest does when it notices a tick.
pub fn on_tick() -> UpdateDeadline {
    TICKS_IN_SLICE.set(TICKS_IN_SLICE.get() + 1);
    if TICKS_IN_SLICE.get() < 2 { UpdateDeadline::Continue(1) } else { UpdateDeadline::Yield(1) }
}

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

fn thread_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

pub struct Cpu {
    turns: Semaphore,
    clock: Arc<Clock>,
    ticker: Thread,
}

#[derive(Default)]
struct Clock {
    slices: AtomicUsize,
    parked: AtomicBool,
    stopped: AtomicBool,
}

/// One agent's share. Its tasks queue here first, so it has only a few places in the common queue.
pub struct Lane {
    turns: Semaphore,
    callers: Mutex<HashMap<Arc<str>, Arc<CallerLane>>>,
}

/// One caller's share of an agent's, which works in the same way.
struct CallerLane {
    turns: Semaphore,
    /// Its tasks that have used their allowance and want more.
    hungry: AtomicUsize,
}

impl Default for Lane {
    fn default() -> Self {
        Self { turns: Semaphore::new(*CORES), callers: Mutex::default() }
    }
}

impl Lane {
    fn of(&self, caller: &Arc<str>) -> Arc<CallerLane> {
        let mut callers = self.callers.lock();
        if let Some(own) = callers.get(caller) {
            return own.clone();
        }
        // Idle callers are forgotten when the table would otherwise have to grow.
        if callers.len() == callers.capacity() {
            callers.retain(|_, lane| Arc::strong_count(lane) > 1);
        }
        let own = Arc::new(CallerLane { turns: Semaphore::new(*CORES), hungry: AtomicUsize::new(0) });
        callers.insert(caller.clone(), own.clone());
        own
    }
}

/// Holds a count up while it lives.
struct Counted<'a>(&'a AtomicUsize);

impl<'a> Counted<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for Counted<'_> {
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
        Ok(Self { turns: Semaphore::new(*CORES), clock, ticker: ticker.thread().clone() })
    }

    /// Drives `call` a slice at a time, until it ends or has computed for `limit`.
    pub async fn meter<T>(
        &self,
        agent: &Lane,
        caller: &Arc<str>,
        limit: Span,
        call: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let (mut call, lane) = (pin!(call), agent.of(caller));
        let (mut used, mut unpaid) = (Duration::ZERO, Duration::ZERO);
        loop {
            let hungry = (unpaid >= ALLOWANCE).then(|| Counted::new(&lane.hungry));
            // Beside a hungry sibling even a first slice queues, or a burst would take one each.
            let turn = if lane.hungry.load(SeqCst) > 0 {
                unpaid = Duration::ZERO;
                self.turn(agent, &lane).await
            } else {
                None
            };
            // Reading the thread's clock is a system call, which a turn of one slice can do without.
            let (began, began_in_thread) = (Instant::now(), (!used.is_zero()).then(thread_time));
            let polled = poll_fn(|cx| {
                let _slice = self.begin_slice();
                Poll::Ready(call.as_mut().poll(cx))
            });
            if let Poll::Ready(value) = polled.await {
                return Ok(value);
            }
            let spent = match began_in_thread {
                Some(began) => thread_time().saturating_sub(began),
                None => began.elapsed().min(TICK * 2),
            };
            used += spent;
            unpaid += spent;
            drop((turn, hungry));
            if used > limit.0 {
                let text = format!(
                    "the agent computed for more than {limit}; `limits.cpu` in its settings allows more"
                );
                return Err(Failure::new(ErrorCode::CpuLimit, text));
            }
            // A preempted guest wants more at once, and its siblings must see that before they run.
            let _hungry =
                (TICKS_IN_SLICE.get() >= 2 && unpaid >= ALLOWANCE).then(|| Counted::new(&lane.hungry));
            woken().await;
        }
    }

    async fn turn<'a>(&'a self, agent: &'a Lane, lane: &'a CallerLane) -> Option<[SemaphorePermit<'a>; 3]> {
        let permits = [
            lane.turns.acquire().await.ok()?,
            agent.turns.acquire().await.ok()?,
            self.turns.acquire().await.ok()?,
        ];
        if lane.hungry.load(SeqCst) > 0 {
            tokio::task::yield_now().await;
        }
        Some(permits)
    }

    fn begin_slice(&self) -> Counted<'_> {
        TICKS_IN_SLICE.set(0);
        let slice = Counted::new(&self.clock.slices);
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
    poll_fn(|_| if std::mem::replace(&mut waited, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}
