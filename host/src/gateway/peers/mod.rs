//! What a gateway does as one node of a cluster.

mod beats;
mod follow;
mod leases;
mod mirror;
mod nodes;
mod placement;
mod requests;
mod rosters;
mod streams;
mod takeover;
mod workers;

use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use super::live::Live;
use super::{Error, Gateway, Result};
use crate::cluster::{Cluster, Notice, Refusal, Request, Unanswered};
use crate::model::{NodeId, TaskId};

/// For a reply that takes no more than a write.
const ASK: Duration = Duration::from_secs(5);

/// Long enough for another node to take a task over.
pub const TAKEOVER_WAIT: Duration = Duration::from_secs(25);

pub struct Peers {
    gateway: Weak<Gateway>,
    pub cluster: Arc<Cluster>,
    /// Other nodes' tasks that are being followed from here.
    mirrors: DashMap<TaskId, Weak<Live>>,
    rosters: rosters::Rosters,
    /// A beat is due before its time.
    changed: Notify,
    /// A node may have left tasks behind.
    bereaved: Notify,
}

impl Peers {
    pub fn new(gateway: Weak<Gateway>, cluster: Arc<Cluster>) -> Arc<Self> {
        let (mirrors, rosters, changed, bereaved) = Default::default();
        Arc::new(Self { gateway, cluster, mirrors, rosters, changed, bereaved })
    }

    fn gateway(&self) -> Result<Arc<Gateway>> {
        self.gateway.upgrade().ok_or(Error::Stopping)
    }

    pub fn is_leader(&self) -> bool {
        self.cluster.members.lock().is_leader()
    }

    /// Whether nobody is left to do what `node` was doing.
    pub fn is_gone(&self, node: Option<NodeId>) -> bool {
        node.is_none_or(|node| self.cluster.members.lock().is_dead(node))
    }

    pub fn tell_soon(&self, notice: Notice) {
        let cluster = self.cluster.clone();
        tokio::spawn(async move { cluster.tell(&notice).await });
    }

    pub async fn ask<T: DeserializeOwned>(&self, node: Option<NodeId>, request: &Request) -> Result<T> {
        Ok(self.cluster.ask(node.ok_or(Unanswered::Absent)?, request, ASK).await?)
    }
}

impl From<Unanswered> for Error {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Refused(Refusal::NotWaiting(state)) => Self::NotWaiting(state),
            Unanswered::Refused(Refusal::TooLate) => Self::TooLate,
            Unanswered::Refused(Refusal::TooLarge(text)) => Self::TooLarge(text),
            Unanswered::Refused(Refusal::Busy(text)) => Self::Busy(text),
            Unanswered::Absent | Unanswered::Unknown | Unanswered::Refused(Refusal::Moving) => {
                Self::Busy("the task's node doesn't answer".into())
            }
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::NotWaiting(state) => Self::NotWaiting(state),
            Error::TooLate => Self::TooLate,
            Error::TooLarge(text) => Self::TooLarge(text),
            Error::Busy(text) => Self::Busy(text),
            Error::Stopping => Self::Busy("the task's node is stopping".into()),
            other => Self::Busy(other.to_string()),
        }
    }
}

impl Gateway {
    /// Refuses while the cluster's store is known to be out of reach.
    pub fn check_store(&self) -> Result<()> {
        Ok(self.peers.as_ref().map_or(Ok(()), |peers| peers.cluster.store.link.check())?)
    }

    /// Has the next beat go out at once.
    pub(super) fn tell_peers(&self) {
        self.peers.iter().for_each(|peers| peers.changed.notify_one());
    }

    /// Whether this gateway does the work that one does for all.
    pub(super) fn leads(&self) -> bool {
        self.peers.as_ref().is_none_or(|peers| peers.is_leader())
    }
}
