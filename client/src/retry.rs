//! Retrying while a gateway is unavailable.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Spaces out the tries that follow a run of failures.
#[derive(Debug)]
pub struct Backoff {
    /// How long failures may last before it gives up.
    timeout: Duration,
    failing_since: Option<Instant>,
}

impl Backoff {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, failing_since: None }
    }

    pub fn is_failing(&self) -> bool {
        self.failing_since.is_some()
    }

    pub fn reset(&mut self) {
        self.failing_since = None;
    }

    /// Pauses before the next try, or hands `error` back if there should be none.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        let failing_for = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        if !error.is_transient() || failing_for >= self.timeout {
            self.reset();
            return Err(error);
        }
        // Pausing for as long as it has failed doubles each pause.
        let pause = match error {
            Error::Busy { retry_after: Some(asked), .. } => asked.max(FIRST_PAUSE),
            _ => failing_for.clamp(FIRST_PAUSE, LONGEST_PAUSE),
        };
        sleep(pause.min(self.timeout - failing_for)).await;
        Ok(())
    }
}
