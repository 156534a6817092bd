//! `wasi:clocks`, in place of wasmtime's. Each reading is recorded, and a timer ends at a point on the
//! clock rather than after a span, so a replay doesn't wait again for what has passed.

use std::time::{Duration, UNIX_EPOCH};

use tokio::time::Instant;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use crate::model::Reading;
use crate::sandbox::guest::Guest;

/// The monotonic clock counts from the start of 2026. A nearer origin leaves more digits to a guest
/// that holds the time as a float.
const ORIGIN: Duration = Duration::from_secs(1_767_225_600);

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    let mut wall = linker.instance("wasi:clocks/wall-clock@0.2.12")?;
    wall.func_wrap("now", |store, (): ()| Ok((store.data().wall_time(),)))?;
    let mut monotonic = linker.instance("wasi:clocks/monotonic-clock@0.2.12")?;
    monotonic.func_wrap("now", |mut store, (): ()| Ok((store.data_mut().monotonic_time(),)))?;
    monotonic
        .func_wrap("subscribe-instant", |mut store, (end,): (u64,)| Ok((store.data_mut().timer(end)?,)))?;
    monotonic.func_wrap("subscribe-duration", |mut store, (span,): (u64,)| {
        let guest = store.data_mut();
        let end = guest.monotonic_time().saturating_add(span);
        Ok((guest.timer(end)?,))
    })?;
    linker.allow_shadowing(false);
    Ok(())
}

/// It starts from the wall clock, so it goes on across a restart and on another node.
#[derive(Clone, Copy)]
pub struct MonotonicClock {
    start: Instant,
    /// Its reading at `start`, in nanoseconds.
    at_start: u64,
}

impl MonotonicClock {
    fn new() -> Self {
        Self { start: Instant::now(), at_start: since_1970().saturating_sub(ORIGIN).as_nanos() as u64 }
    }

    fn now(self) -> u64 {
        self.at_start + self.start.elapsed().as_nanos() as u64
    }
}

fn since_1970() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Guest {
    fn wall_time(&self) -> Datetime {
        let recorded = self.recorded(|it| if let Reading::Wall(nanos) = it { Some(nanos) } else { None });
        let time = Duration::from_nanos(recorded.unwrap_or_else(|| {
            let nanos = since_1970().as_nanos() as u64;
            self.record(Reading::Wall(nanos));
            nanos
        }));
        Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() }
    }

    fn monotonic_time(&mut self) -> u64 {
        let recorded =
            self.recorded(|it| if let Reading::Monotonic(nanos) = it { Some(nanos) } else { None });
        let clock = self.clock.get_or_insert_with(MonotonicClock::new);
        let now = clock.now();
        let Some(recorded) = recorded else {
            self.record(Reading::Monotonic(now));
            return now;
        };
        // The node that recorded it may have been ahead of this one, and the clock must not go back.
        clock.at_start += recorded.saturating_sub(now);
        recorded
    }

    /// What is left of a span that begins now. In a replay, it began when it first did.
    pub(super) fn time_left_of(&mut self, nanos: u64) -> Duration {
        let end = self.monotonic_time().saturating_add(nanos);
        Duration::from_nanos(self.nanos_until(end))
    }

    fn nanos_until(&mut self, end: u64) -> u64 {
        end.saturating_sub(self.clock.get_or_insert_with(MonotonicClock::new).now())
    }

    fn timer(&mut self, end: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let left = self.nanos_until(end);
        let timer = match left {
            0 => Timer::Past { has_yielded: false },
            _ => Instant::now().checked_add(Duration::from_nanos(left)).map_or(Timer::Never, Timer::At),
        };
        let timer = self.table.push(timer)?;
        subscribe(&mut self.table, timer)
    }
}

enum Timer {
    Past { has_yielded: bool },
    At(Instant),
    Never,
}

#[async_trait::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        match self {
            // A guest that polls with no wait must still let its requests make progress.
            Self::Past { has_yielded } if !*has_yielded => {
                *has_yielded = true;
                tokio::task::yield_now().await;
            }
            Self::Past { .. } => {}
            Self::At(end) => tokio::time::sleep_until(*end).await,
            Self::Never => std::future::pending().await,
        }
    }
}
