//! Which nodes are alive, and what each has.
//!
//! A node counts time in its own beats that NATS has echoed. So one that was paused or cut off
//! doesn't take that silence for the others' death.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Beat, Roster};
use crate::model::{Digest, NodeId, TaskId};

pub const BEAT: Duration = Duration::from_secs(1);
/// A node that is silent for this many beats is dead.
const DEAD_AFTER: u64 = 8;
/// One that is silent for this many is given no work.
const DOUBTED_AFTER: u64 = 3;
const MAX_LEFT: usize = 1000;

pub struct Members {
    me: NodeId,
    pub peers: BTreeMap<NodeId, Peer>,
    echoes: u64,
    /// When the last few beats were sent, by number.
    sent: BTreeMap<u64, Instant>,
    /// When the latest beat that has come back was sent.
    confirmed: Option<Instant>,
    /// Nodes that have said that they stopped.
    left: BTreeSet<NodeId>,
}

#[derive(Default)]
pub struct Peer {
    pub beat: Beat,
    pub roster: Arc<Roster>,
    /// The count of echoes when it was last heard.
    heard: u64,
}

impl Members {
    pub fn new(me: NodeId) -> Self {
        let (peers, echoes, sent, confirmed, left) = Default::default();
        Self { me, peers, echoes, sent, confirmed, left }
    }

    /// Gives the number of the beat that is about to be sent.
    pub fn number_beat(&mut self) -> u64 {
        let number = self.sent.last_key_value().map_or(1, |(last, _)| last + 1);
        self.sent.insert(number, Instant::now());
        self.sent.retain(|sent, _| sent + 2 * DEAD_AFTER > number);
        number
    }

    /// Says whether a node has now been silent for too long.
    pub fn hear_echo(&mut self, number: u64) -> bool {
        let sent = self.sent.get(&number).copied().filter(|sent| sent.elapsed() < BEAT * 2);
        // Beats that are sent early, or that NATS held up, are no measure of time.
        if sent.is_none_or(|sent| self.confirmed.is_some_and(|last| sent < last + BEAT * 3 / 4)) {
            return false;
        }
        (self.confirmed, self.echoes) = (sent, self.echoes + 1);
        let count = self.peers.len();
        self.peers.retain(|id, peer| {
            let is_alive = peer.heard + DEAD_AFTER > self.echoes;
            if !is_alive {
                tracing::warn!(node = %id, "the node {} is silent, so its tasks are taken over", peer.beat.name);
            }
            is_alive
        });
        self.peers.len() < count || self.echoes == DEAD_AFTER
    }

    /// Says whether the node is new.
    pub fn hear(&mut self, from: NodeId, beat: Beat) -> bool {
        let is_new = !self.peers.contains_key(&from);
        if !self.left.contains(&from) {
            let peer = self.peers.entry(from).or_default();
            (peer.beat, peer.heard) = (beat, self.echoes);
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
    pub fn is_in_touch(&self) -> bool {
        self.confirmed.is_some_and(|sent| sent.elapsed() < BEAT * DOUBTED_AFTER as u32)
    }

    pub fn is_dead(&self, node: NodeId) -> bool {
        let is_silent = self.echoes >= DEAD_AFTER && self.is_in_touch() && !self.peers.contains_key(&node);
        node != self.me && (is_silent || self.left.contains(&node))
    }

    /// The oldest node does the work that one does for all. For a moment two may, which is harmless.
    pub fn is_leader(&self) -> bool {
        self.is_in_touch() && self.peers.keys().all(|peer| *peer > self.me)
    }

    /// The others that can be given work.
    pub fn able(&self) -> impl Iterator<Item = (NodeId, &Peer)> {
        let is_able = |peer: &Peer| !peer.beat.is_stopping && peer.heard + DOUBTED_AFTER > self.echoes;
        self.peers.iter().filter(move |(_, peer)| is_able(peer)).map(|(id, peer)| (*id, peer))
    }

    /// Those that have `agent` under less than `pressure`, the least first.
    pub fn lighter(&self, agent: &str, pressure: f32) -> Vec<NodeId> {
        let having = self.able().filter(|(_, peer)| peer.roster.agents.contains_key(agent));
        let mut found: Vec<_> = having
            .map(|(id, peer)| {
                (peer.beat.loads.get(agent).map_or(0.0, |load| load.pressure), rand::random::<u32>(), id)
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
        self.able()
            .all(|(id, peer)| peer.beat.is_loading || claim(id, peer.roster.agents.contains_key(agent)) < own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes<const N: usize>() -> [NodeId; N] {
        [(); N].map(|()| NodeId(TaskId::generate()))
    }

    async fn beat(members: &mut Members, times: u64) {
        for _ in 0..times {
            tokio::time::advance(BEAT).await;
            let number = members.number_beat();
            members.hear_echo(number);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_silence_while_this_node_is_heard_counts_as_death() {
        let [old, me, unknown] = nodes();
        let mut members = Members::new(me);
        members.hear(old, Beat::default());
        beat(&mut members, DEAD_AFTER - 1).await;
        assert!(!members.is_dead(old) && !members.is_dead(unknown) && !members.is_leader());

        let held_up: Vec<_> = (0..5).map(|_| members.number_beat()).collect();
        tokio::time::advance(BEAT * 600).await;
        assert!(!held_up.into_iter().any(|number| members.hear_echo(number)));
        assert!(!members.is_dead(old) && !members.is_in_touch());

        beat(&mut members, 1).await;
        assert!(
            members.is_dead(old) && members.is_dead(unknown) && !members.is_dead(me) && members.is_leader()
        );
    }

    #[test]
    fn each_task_has_one_heir_which_has_its_agent() {
        let ids: [_; 3] = nodes();
        let view = |me: usize| {
            let mut members = Members::new(ids[me]);
            for other in (0..3).filter(|other| *other != me) {
                let agents = (other > 0).then(|| ("a".into(), Default::default())).into_iter().collect();
                members.peers.entry(ids[other]).or_default().roster =
                    Roster { agents, ..Roster::default() }.into();
            }
            members
        };
        let heirs = |task| Vec::from_iter((0..3).filter(|me| view(*me).inherits(task, "a", *me > 0)));
        let mut all: Vec<_> = (0..100).map(|_| heirs(TaskId::generate())).collect();
        all.sort();
        all.dedup();
        assert_eq!(all, [[1], [2]]);
    }
}
