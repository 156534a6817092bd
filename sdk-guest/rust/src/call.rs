//! A request or a model call that the host makes while the agent goes on.

use std::time::Duration;

use crate::bindings::calls::Event;
use crate::{HostError, host};

/// To drop it is to cancel it.
#[derive(Debug)]
pub(crate) struct Call {
    id: u32,
    pub timeout: Option<Duration>,
}

impl Call {
    pub fn new(id: u32) -> Self {
        Self { id, timeout: None }
    }

    pub fn next(&self) -> Result<Event, HostError> {
        let nanoseconds = self.timeout.map(|timeout| timeout.as_nanos().try_into().unwrap_or(u64::MAX));
        match host::calls::next(&[self.id], nanoseconds) {
            Some((_, Event::Failed(error))) => Err(error),
            Some((_, event)) => Ok(event),
            None => {
                Err(HostError::Failed(format!("nothing came for {:?}", self.timeout.unwrap_or_default())))
            }
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        host::calls::cancel(self.id);
    }
}
