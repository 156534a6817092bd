//! Instances that wait for their agent's next task, where the operator has set `reuse`.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;
use wasmtime::Store;

use super::Sandbox;
use super::bindings::Agent;
use super::guest::Guest;

/// Over all agents. The instance pool has this many slots beside those for running tasks.
pub const MAX_IDLE: usize = 256;
const IDLE_TIME: Duration = Duration::from_secs(60);
/// Fewer than the handles that it may hold, so that leaking one in each turn fails no task.
const MAX_TURNS: usize = 1000;

pub struct Instance {
    pub store: Store<Guest>,
    pub agent: Agent,
    pub turns: usize,
}

#[derive(Default)]
pub struct Idle(Arc<Mutex<Shelf>>);

#[derive(Default)]
struct Shelf {
    /// The latest last.
    instances: Vec<(Instance, Instant, OwnedSemaphorePermit)>,
    is_tended: bool,
}

impl Idle {
    pub fn take(&self) -> Option<Instance> {
        self.0.lock().instances.pop().map(|(instance, ..)| instance)
    }

    /// Keeps `instance` if it is still fit and there is room.
    pub fn offer(&self, sandbox: &Sandbox, mut instance: Instance) {
        instance.turns += 1;
        let guest = instance.store.data_mut();
        // One that leaks is replaced before some innocent task meets the limit.
        if instance.turns >= MAX_TURNS || guest.memory > guest.profile.settings.limits.memory.0 / 4 * 3 {
            return;
        }
        let Ok(place) = sandbox.idle_places.clone().try_acquire_owned() else { return };
        let Some(lease) = sandbox.memory.try_spare(guest.memory) else { return };
        guest.lease = lease;
        guest.end_turn();
        let mut shelf = self.0.lock();
        shelf.instances.push((instance, Instant::now(), place));
        if !std::mem::replace(&mut shelf.is_tended, true) {
            tokio::spawn(drop_stale(Arc::downgrade(&self.0)));
        }
    }
}

async fn drop_stale(shelf: Weak<Mutex<Shelf>>) {
    loop {
        tokio::time::sleep(IDLE_TIME / 4).await;
        let Some(shelf) = shelf.upgrade() else { return };
        let mut shelf = shelf.lock();
        shelf.instances.retain(|(_, since, _)| since.elapsed() < IDLE_TIME);
        shelf.is_tended = !shelf.instances.is_empty();
        if !shelf.is_tended {
            return;
        }
    }
}
