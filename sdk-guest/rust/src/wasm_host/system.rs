//! WASI's clocks and random numbers.

use std::time::Duration;

use wasip2::clocks::{monotonic_clock, wall_clock};
pub use wasip2::random::random::{get_random_bytes, get_random_u64};

pub fn sleep(duration: Duration) {
    let nanoseconds = duration.as_nanos().try_into().unwrap_or(u64::MAX);
    monotonic_clock::subscribe_duration(nanoseconds).block();
}

pub fn since_epoch() -> Duration {
    let now = wall_clock::now();
    Duration::new(now.seconds, now.nanoseconds)
}
