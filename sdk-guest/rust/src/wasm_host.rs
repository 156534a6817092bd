//! The real host. `testing::imports` has the same shape.

pub(crate) use crate::bindings::skep::agent::{config, http, llm, mesh, output, state};

pub(crate) mod system {
    use std::time::Duration;

    use wasip2::clocks::{monotonic_clock, wall_clock};
    pub use wasip2::random::random::get_random_bytes;

    pub fn sleep(duration: Duration) {
        let nanoseconds = duration.as_nanos().try_into().unwrap_or(u64::MAX);
        monotonic_clock::subscribe_duration(nanoseconds).block();
    }

    pub fn since_epoch() -> Duration {
        let now = wall_clock::now();
        Duration::new(now.seconds, now.nanoseconds)
    }
}
