//! Jobs that run for as long as the settings call for them, each on one node of a cluster.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::tasks::Coordinator;

const LEASE_POLL: Duration = Duration::from_secs(2);

/// By the key of each job's lease.
#[derive(Default)]
pub struct LeasedJobs(HashMap<String, Running>);

struct Running {
    version: String,
    _job: AbortOnDropHandle<()>,
}

impl LeasedJobs {
    /// Stops each job for which `wanted` gives another version, or none.
    pub async fn stop_outdated(
        &mut self,
        coordinator: &dyn Coordinator,
        wanted: impl Fn(&str) -> Option<String>,
    ) {
        let is_outdated = |key: &String, job: &mut Running| wanted(key).is_none_or(|it| it != job.version);
        let stopped: Vec<_> = self.0.extract_if(is_outdated).map(|(key, _)| key).collect();
        for key in stopped {
            while coordinator.release_lease(&key).await.is_err() {
                sleep(LEASE_POLL).await;
            }
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn start(&mut self, key: String, version: String, job: impl Future<Output = ()> + Send + 'static) {
        self.0.insert(key, Running { version, _job: AbortOnDropHandle::new(tokio::spawn(job)) });
    }
}

/// Keeps trying to acquire the lease, until this node holds it.
pub async fn until_acquired(coordinator: &dyn Coordinator, key: &str) {
    poll_lease(coordinator, key, true).await;
}

/// Waits until this node is refused the lease. A store that doesn't answer is no refusal.
pub async fn until_lost(coordinator: &dyn Coordinator, key: &str) {
    poll_lease(coordinator, key, false).await;
}

async fn poll_lease(coordinator: &dyn Coordinator, key: &str, wanted: bool) {
    while !coordinator.acquire_lease(key).await.is_ok_and(|holds| holds == wanted) {
        sleep(LEASE_POLL).await;
    }
}
