//! Which nodes are alive, and what each has.
//!
//! A node counts time in its own heartbeats that NATS has echoed. So one that was paused or cut off
//! doesn't take that silence for the others' death.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::message::{AgentList, Heartbeat};
use crate::model::{Digest, NodeId, TaskId};

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A node that is silent for this many heartbeats is dead.
const DEAD_AFTER: u64 = 8;
/// One that is silent for this many is given no work.
const DOUBTED_AFTER: u64 = 3;
const MAX_LEFT: usize = 1000;

pub struct Members {
    me: NodeId,
    pub peers: BTreeMap<NodeId, Peer>,
    echoes: u64,
    /// When the last few heartbeats were sent, by number.
    sent: BTreeMap<u64, Instant>,
    /// When the latest heartbeat that has come back was sent.
    confirmed: Option<Instant>,
    /// Nodes that have said that they stopped.
    left: BTreeSet<NodeId>,
}

#[derive(Default)]
pub struct Peer {
    pub heartbeat: Heartbeat,
    pub agent_list: Arc<AgentList>,
    /// The count of echoes when it was last heard.
    heard: u64,
}

impl Members {
    pub fn new(me: NodeId) -> Self {
        Self {
            me,
            peers: BTreeMap::new(),
            echoes: 0,
            sent: BTreeMap::new(),
            confirmed: None,
            left: BTreeSet::new(),
        }
    }

    /// Gives the number of the heartbeat that is about to be sent.
    pub fn number_heartbeat(&mut self) -> u64 {
        let number = self.sent.last_key_value().map_or(1, |(last, _)| last + 1);
        self.sent.insert(number, Instant::now());
        self.sent.retain(|sent, _| sent + 2 * DEAD_AFTER > number);
        number
    }

    /// Says whether a node has now been silent for too long.
    pub fn hear_echo(&mut self, number: u64) -> bool {
        let sent = self.sent.get(&number).copied().filter(|sent| sent.elapsed() < HEARTBEAT_INTERVAL * 2);
        // Heartbeats that are sent early, or that NATS held up, are no measure of time.
        if sent.is_none_or(|sent| self.confirmed.is_some_and(|last| sent < last + HEARTBEAT_INTERVAL * 3 / 4))
        {
            return false;
        }
        self.confirmed = sent;
        self.echoes += 1;
        let count = self.peers.len();
        self.peers.retain(|id, peer| {
            let is_alive = peer.heard + DEAD_AFTER > self.echoes;
            if !is_alive {
                tracing::warn!(node = %id, "the node {} is silent, so its tasks are taken over", peer.heartbeat.name);
            }
            is_alive
        });
        self.peers.len() < count || self.echoes == DEAD_AFTER
    }

    /// Says whether the node is new.
    pub fn hear(&mut self, from: NodeId, heartbeat: Heartbeat) -> bool {
        let is_new = !self.peers.contains_key(&from);
        if !self.left.contains(&from) {
            let peer = self.peers.entry(from).or_default();
            peer.heartbeat = heartbeat;
            peer.heard = self.echoes;
        }
        is_new
    }

    pub fn hear_leaving(&mut self, from: NodeId) {
        self.peers.remove(&from);
        self.left.insert(from);
        if self.left.len() > MAX_LEFT {
            self.left.pop_first();
        }
    }

    /// Whether this node's view of the others is of the last few seconds.
    pub fn is_connected(&self) -> bool {
        self.confirmed.is_some_and(|sent| sent.elapsed() < HEARTBEAT_INTERVAL * DOUBTED_AFTER as u32)
    }

    pub fn is_dead(&self, node: NodeId) -> bool {
        let is_silent = self.echoes >= DEAD_AFTER && self.is_connected() && !self.peers.contains_key(&node);
        node != self.me && (is_silent || self.left.contains(&node))
    }

    /// The oldest node does the work that one does for all. For a moment two may, which is harmless.
    pub fn is_leader(&self) -> bool {
        self.is_connected() && self.peers.keys().all(|peer| *peer > self.me)
    }

    /// The others that can be given work.
    pub fn available(&self) -> impl Iterator<Item = (NodeId, &Peer)> {
        let is_available =
            |peer: &Peer| !peer.heartbeat.is_stopping && peer.heard + DOUBTED_AFTER > self.echoes;
        self.peers.iter().filter(move |(_, peer)| is_available(peer)).map(|(id, peer)| (*id, peer))
    }

    /// Those that have `agent` under less than `pressure`, the least first.
    pub fn less_loaded(&self, agent: &str, pressure: f32) -> Vec<NodeId> {
        let having = self.available().filter(|(_, peer)| peer.agent_list.agents.contains_key(agent));
        let mut found: Vec<_> = having
            .map(|(id, peer)| {
                (peer.heartbeat.loads.get(agent).map_or(0.0, |load| load.pressure), rand::random::<u32>(), id)
            })
            .filter(|(theirs, ..)| *theirs < pressure)
            .collect();
        found.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        found.into_iter().map(|(.., id)| id).collect()
    }

    /// Whether a task whose owner has gone falls to this node. Those that have its agent come first.
    pub fn inherits(&self, task: TaskId, agent: &str, has_agent: bool) -> bool {
        let claim = |node: NodeId, has_agent| (has_agent, Digest::of(format!("{node}{task}").as_bytes()).0);
        let own = claim(self.me, has_agent);
        self.available().all(|(id, peer)| {
            peer.heartbeat.is_loading || claim(id, peer.agent_list.agents.contains_key(agent)) < own
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes<const N: usize>() -> [NodeId; N] {
        [(); N].map(|()| NodeId(TaskId::generate()))
    }

    async fn heartbeat(members: &mut Members, times: u64) {
        for _ in 0..times {
            tokio::time::advance(HEARTBEAT_INTERVAL).await;
            let number = members.number_heartbeat();
            members.hear_echo(number);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_silence_while_this_node_is_heard_counts_as_death() {
        let [old, me, unknown] = nodes();
        let mut members = Members::new(me);
        members.hear(old, Heartbeat::default());
        heartbeat(&mut members, DEAD_AFTER - 1).await;
        assert!(!members.is_dead(old) && !members.is_dead(unknown) && !members.is_leader());

        let held_up: Vec<_> = (0..5).map(|_| members.number_heartbeat()).collect();
        tokio::time::advance(HEARTBEAT_INTERVAL * 600).await;
        assert!(!held_up.into_iter().any(|number| members.hear_echo(number)));
        assert!(!members.is_dead(old) && !members.is_connected());

        heartbeat(&mut members, 1).await;
        assert!(
            members.is_dead(old) && members.is_dead(unknown) && !members.is_dead(me) && members.is_leader()
        );
    }

    #[test]
    fn each_task_has_one_successor_which_has_its_agent() {
        let ids: [_; 3] = nodes();
        let view = |me: usize| {
            let mut members = Members::new(ids[me]);
            for other in (0..3).filter(|other| *other != me) {
                let agents = (other > 0).then(|| ("a".into(), Default::default())).into_iter().collect();
                members.peers.entry(ids[other]).or_default().agent_list =
                    AgentList { agents, ..AgentList::default() }.into();
            }
            members
        };
        let successors = |task| Vec::from_iter((0..3).filter(|me| view(*me).inherits(task, "a", *me > 0)));
        let mut all: Vec<_> = (0..100).map(|_| successors(TaskId::generate())).collect();
        all.sort();
        all.dedup();
        assert_eq!(all, [[1], [2]]);
    }
}
