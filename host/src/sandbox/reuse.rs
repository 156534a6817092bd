//! Instances that wait for their agent's next task, where the operator has set `reuse`.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;
use wasmtime::Store;

use super::Sandbox;
use super::guest::Guest;

/// The limit over all agents. wasmtime's pool has this many slots on top of those for running tasks.
pub const MAX_IDLE: usize = 256;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// Turns per instance. It is below `MAX_HANDLES`, so that leaking one handle per turn fails no task.
const MAX_TURNS: usize = 1000;

pub struct Instance {
    pub store: Store<Guest>,
    pub exports: wasmtime::component::Instance,
    pub turns: usize,
}

#[derive(Default)]
pub struct Idle(Arc<Mutex<Pool>>);

#[derive(Default)]
struct Pool {
    /// The most recently used comes last.
    instances: Vec<IdleInstance>,
    /// Whether a `reap_idle` task is running for this pool.
    has_reaper: bool,
}

struct IdleInstance {
    instance: Instance,
    since: Instant,
    _permit: OwnedSemaphorePermit,
}

impl Idle {
    pub fn take(&self) -> Option<Instance> {
        self.0.lock().instances.pop().map(|idle| idle.instance)
    }

    /// Keeps `instance` for reuse, unless it is near its limits or there is no room.
    pub fn offer(&self, sandbox: &Sandbox, mut instance: Instance) {
        instance.turns += 1;
        let guest = instance.store.data_mut();
        // Retire an instance that leaks before it makes an unrelated task hit a limit.
        if instance.turns >= MAX_TURNS || guest.memory > guest.profile.settings.limits.memory.0 / 4 * 3 {
            return;
        }
        let Ok(permit) = sandbox.idle_permits.clone().try_acquire_owned() else { return };
        let Some(lease) = sandbox.memory.try_lease_idle(guest.memory) else { return };
        guest.lease = lease;
        guest.end_turn();
        let mut pool = self.0.lock();
        pool.instances.push(IdleInstance { instance, since: Instant::now(), _permit: permit });
        if !pool.has_reaper {
            pool.has_reaper = true;
            tokio::spawn(reap_idle(Arc::downgrade(&self.0)));
        }
    }
}

/// Drops instances that have been idle for too long. It ends when the pool is empty or gone.
async fn reap_idle(pool: Weak<Mutex<Pool>>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT / 4).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut pool = pool.lock();
        pool.instances.retain(|idle| idle.since.elapsed() < IDLE_TIMEOUT);
        pool.has_reaper = !pool.instances.is_empty();
        if !pool.has_reaper {
            return;
        }
    }
}
