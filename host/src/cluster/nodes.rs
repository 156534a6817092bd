//! The nodes, as an operator is shown them.

use std::sync::Arc;

use super::Cluster;
use super::message::Heartbeat;
use crate::model::NodeId;
use crate::tasks::{Node, NodeStatus, Tasks};

impl Cluster {
    /// Oldest first.
    pub(super) fn list_nodes(&self, tasks: &Tasks) -> Vec<Node> {
        let own_agents = self.directory.loaded_files().iter().map(|agent| agent.name().clone()).collect();
        let mut nodes = vec![self.node(self.me, &self.heartbeat(tasks), own_agents, true)];
        let members = self.members.lock();
        for (id, peer) in &members.peers {
            let is_available = members.is_connected() && members.available().any(|(other, _)| other == *id);
            let agents = peer.agent_list.agents.keys().cloned().collect();
            nodes.push(self.node(*id, &peer.heartbeat, agents, is_available));
        }
        nodes.sort_by_key(|node| node.id);
        nodes
    }

    fn node(&self, id: NodeId, heartbeat: &Heartbeat, agents: Vec<Arc<str>>, is_available: bool) -> Node {
        Node {
            id,
            name: heartbeat.name.clone(),
            version: heartbeat.version.clone(),
            started_at: id.0.time(),
            status: match (heartbeat.is_stopping, is_available) {
                (true, _) => NodeStatus::Stopping,
                (false, true) => NodeStatus::Up,
                (false, false) => NodeStatus::Silent,
            },
            is_self: id == self.me,
            agents,
            running: heartbeat.loads.values().map(|load| load.running).sum(),
            waiting: heartbeat.loads.values().map(|load| load.waiting).sum(),
        }
    }
}
