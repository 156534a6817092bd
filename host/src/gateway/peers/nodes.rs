//! The nodes, as an operator is shown them.

use std::sync::Arc;

use serde::Serialize;

use crate::cluster::Beat;
use crate::gateway::Gateway;
use crate::model::{Caller, NodeId};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    id: NodeId,
    name: String,
    version: String,
    started_at: u64,
    status: &'static str,
    /// Whether it is the one that answers.
    #[serde(rename = "self")]
    is_self: bool,
    agents: Vec<Arc<str>>,
    running: usize,
    waiting: usize,
}

impl Node {
    fn new(id: NodeId, beat: &Beat, agents: Vec<Arc<str>>, is_able: bool, is_self: bool) -> Self {
        Self {
            id,
            name: beat.name.clone(),
            version: beat.version.clone(),
            started_at: id.0.time(),
            status: if beat.is_stopping {
                "stopping"
            } else if is_able {
                "up"
            } else {
                "silent"
            },
            is_self,
            agents,
            running: beat.loads.values().map(|load| load.running).sum(),
            waiting: beat.loads.values().map(|load| load.waiting).sum(),
        }
    }
}

impl Gateway {
    /// Oldest first. Only an admin is shown any, and a gateway that is in no cluster has none.
    pub fn nodes(&self, caller: &Caller) -> Vec<Node> {
        let Some(peers) = self.peers.as_ref().filter(|_| caller.is_admin()) else { return Vec::new() };
        let names = self.directory.programs().iter().map(|program| program.name().clone()).collect();
        let mut nodes = vec![Node::new(peers.cluster.me, &peers.beat(self), names, true, true)];
        let members = peers.cluster.members.lock();
        for (id, peer) in &members.peers {
            let is_able = members.is_in_touch() && members.able().any(|(able, _)| able == *id);
            nodes.push(Node::new(
                *id,
                &peer.beat,
                peer.roster.agents.keys().cloned().collect(),
                is_able,
                false,
            ));
        }
        nodes.sort_by_key(|node| node.id);
        nodes
    }
}
