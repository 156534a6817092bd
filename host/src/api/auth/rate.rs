//! Request rates, counted for each identity.

use std::sync::Arc;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};

use super::AuthError;
use crate::config::Rate;

pub struct Limiter(Option<DefaultKeyedRateLimiter<Arc<str>>>);

impl Limiter {
    pub fn new(rate: Option<Rate>) -> Self {
        let quota = rate.and_then(|Rate { count, period }| {
            Some(Quota::with_period(period / count.get())?.allow_burst(count))
        });
        Self(quota.map(DefaultKeyedRateLimiter::keyed))
    }

    pub fn count(&self, identity: &Arc<str>) -> Result<(), AuthError> {
        let Some(limiter) = &self.0 else { return Ok(()) };
        limiter
            .check_key(identity)
            .map_err(|wait| AuthError::Limited(wait.wait_time_from(limiter.clock().now())))
    }

    pub fn forget_idle(&self) {
        if let Some(limiter) = &self.0 {
            limiter.retain_recent();
        }
    }
}
