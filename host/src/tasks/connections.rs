//! Bounds how many HTTP and model calls each agent has in flight.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::executor::Agent;

/// An agent may have this many, or its `concurrency` if that is higher. More wait.
const MIN_CONNECTIONS: usize = 256;

/// An agent's permits last only while some are in use, so a new `concurrency` applies once it is idle.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<Arc<str>, Weak<Semaphore>>>);

/// Leave to make one call.
pub struct Connection {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Connections {
    pub async fn take(&self, agent: &Agent) -> Connection {
        // It fails only if the semaphore is closed, which this never is.
        Connection { _permit: self.permits_of(agent).acquire_owned().await.ok() }
    }

    fn permits_of(&self, agent: &Agent) -> Arc<Semaphore> {
        let mut agents = self.0.lock();
        if let Some(permits) = agents.get(agent.name()).and_then(Weak::upgrade) {
            return permits;
        }
        // Idle agents are forgotten when the table would otherwise have to grow.
        if agents.len() == agents.capacity() {
            agents.retain(|_, permits| permits.strong_count() > 0);
        }
        let permits = Arc::new(Semaphore::new(agent.settings().limits.concurrency.max(MIN_CONNECTIONS)));
        agents.insert(agent.name().clone(), Arc::downgrade(&permits));
        permits
    }
}
