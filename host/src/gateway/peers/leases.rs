//! Gives each standing job, such as a subscription or a webhook, to one node until that is gone.

use crate::gateway::notes::Notes;
use crate::gateway::{Gateway, Result};
use crate::model::NodeId;

impl Gateway {
    fn leases(&self) -> Notes<NodeId> {
        Notes::new(&self.store, "leases")
    }

    /// Whether the job is this gateway's. It takes one that is nobody's.
    pub(in crate::gateway) async fn holds(&self, job: &str) -> Result<bool> {
        let Some(peers) = &self.peers else { return Ok(true) };
        let (me, holder) = (peers.cluster.me, self.leases().get(job).await?);
        if holder == Some(me) || !peers.is_gone(holder) || self.is_stopping() {
            return Ok(holder == Some(me));
        }
        self.leases().swap(job, holder.as_ref(), Some(&me)).await
    }

    pub(in crate::gateway) async fn still_holds(&self, job: &str) -> Result<bool> {
        let Some(peers) = &self.peers else { return Ok(true) };
        Ok(self.leases().get(job).await? == Some(peers.cluster.me))
    }

    /// Whoever has the job stops.
    pub(in crate::gateway) async fn end_job(&self, job: &str) -> Result<()> {
        if self.peers.is_some() { self.leases().delete(job).await } else { Ok(()) }
    }

    /// Takes the job from whoever has it.
    pub(in crate::gateway) async fn seize(&self, job: &str) -> Result<()> {
        let Some(peers) = &self.peers else { return Ok(()) };
        self.leases().put(job, &peers.cluster.me).await
    }

    pub(in crate::gateway) async fn give_up(&self, job: &str) -> Result<()> {
        let Some(peers) = &self.peers else { return Ok(()) };
        self.leases().swap(job, Some(&peers.cluster.me), None).await.map(drop)
    }
}
