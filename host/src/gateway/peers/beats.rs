//! Tells the other nodes about this one, and listens to what they tell.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{Stream, StreamExt};
use tokio::time::{sleep, timeout};

use super::Peers;
use crate::cluster::{BEAT, Beat, Heard, Incoming, Notice};
use crate::directory::Agent;
use crate::gateway::{Gateway, Result};
use crate::model::{Digest, NodeId};

/// The least time between two beats.
const PAUSE: Duration = Duration::from_millis(50);
/// How long a new node listens for the others, which answer its first beat at once.
const GREETING: Duration = Duration::from_millis(250);

impl Gateway {
    /// Tells the others that they may take over what is left.
    pub(in crate::gateway) async fn leave(&self) {
        if let Some(peers) = &self.peers {
            peers.cluster.tell(&Notice::Left {}).await;
            peers.cluster.flush().await;
        }
    }

    pub(super) fn heard_within(&self, time: Duration) -> Vec<Heard> {
        let heard = self.directory.remotes().into_iter().filter_map(|remote| {
            let millis_ago = remote.last_heard().filter(|ago| *ago < time)?.as_millis() as u64;
            Some(Heard { agent: remote.name.clone(), millis_ago, has_polled: remote.has_polled() })
        });
        heard.collect()
    }

    pub(super) fn take_word(&self, heard: &[Heard]) {
        for Heard { agent, millis_ago, has_polled } in heard {
            if let Some(Agent::Remote(remote, _)) = self.directory.named(agent)
                && remote.was_heard(Duration::from_millis(*millis_ago), *has_polled)
            {
                self.directory.note_change();
            }
        }
    }
}

impl Peers {
    /// Returns once this node knows the others that are up.
    pub async fn join(self: &Arc<Self>) -> Result<()> {
        let (gateway, [notices, requests, live]) = (self.gateway()?, self.cluster.inboxes().await?);
        let (peers, serving) = (self.clone(), gateway.clone());
        tokio::spawn(async move {
            let (peers, gateway) = (&peers, &serving);
            let work = async {
                tokio::join!(
                    peers.keep_beating(gateway),
                    peers.hear_notices(gateway, notices),
                    peers.serve(gateway, requests),
                    peers.share_live_events(gateway, live),
                    peers.take_over_regularly(gateway),
                )
            };
            gateway.unless_halted(work).await;
        });
        sleep(GREETING).await;
        let others: Vec<_> = self.cluster.members.lock().peers.keys().copied().collect();
        join_all(others.into_iter().map(|node| self.fetch_roster(&gateway, node))).await;
        Ok(())
    }

    pub(super) fn beat(&self, gateway: &Gateway) -> Beat {
        Beat {
            number: 0,
            name: self.cluster.name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            is_stopping: gateway.is_stopping(),
            is_loading: !gateway.directory.is_ready(),
            roster: gateway.roster_version(),
            loads: gateway.scheduler.loads().into_iter().collect(),
            waiting: gateway.inboxes.oldest(),
            heard: gateway.heard_within(BEAT * 3),
            is_listening: gateway.bus.feed().has_listeners(),
        }
    }

    async fn keep_beating(&self, gateway: &Gateway) {
        let mut changes = gateway.directory.changes();
        loop {
            let beat = self.beat(gateway);
            let number = self.cluster.members.lock().number_beat();
            self.cluster.tell(&Notice::Beat(Beat { number, ..beat })).await;
            sleep(PAUSE).await;
            tokio::select! {
                () = self.changed.notified() => {}
                _ = timeout(BEAT - PAUSE, changes.changed()) => {}
            }
        }
    }

    async fn hear_notices(
        self: &Arc<Self>,
        gateway: &Arc<Gateway>,
        mut notices: impl Stream<Item = Incoming> + Unpin,
    ) {
        while let Some(incoming) = notices.next().await {
            let Ok((from, notice)) = self.cluster.read(&incoming).await else { continue };
            let is_own = from == self.cluster.me;
            let has_lost = match notice {
                // Cut off from JetStream, this node may be cut off from the others too.
                Notice::Beat(beat) if is_own => {
                    gateway.check_store().is_ok() && self.cluster.members.lock().hear_echo(beat.number)
                }
                _ if is_own => continue,
                Notice::Beat(beat) => {
                    self.hear_beat(gateway, from, beat);
                    false
                }
                Notice::Left {} => {
                    self.cluster.members.lock().hear_leaving(from);
                    true
                }
                Notice::Waiting { agent, task } => {
                    gateway.hint(&agent, from, Some(task));
                    continue;
                }
                Notice::CancelCall { key } => {
                    Digest::from_hex(&key).into_iter().for_each(|key| gateway.cancel_call(key, false));
                    continue;
                }
            };
            if has_lost {
                self.bereaved.notify_one();
                let (peers, gateway) = (self.clone(), gateway.clone());
                tokio::spawn(async move { peers.list_elsewhere(&gateway).await });
            }
            let is_wanted = self.cluster.members.lock().peers.values().any(|peer| peer.beat.is_listening);
            gateway.bus.feed().is_wanted_elsewhere.store(is_wanted, Relaxed);
        }
    }

    fn hear_beat(self: &Arc<Self>, gateway: &Arc<Gateway>, from: NodeId, beat: Beat) {
        gateway.take_word(&beat.heard);
        beat.waiting.iter().for_each(|(agent, task)| gateway.hint(agent, from, Some(*task)));
        let (mut members, name) = (self.cluster.members.lock(), beat.name.clone());
        if members.hear(from, beat) {
            tracing::info!(node = %from, "the node {name} is in the cluster");
            self.changed.notify_one();
        }
        if members.peers.get(&from).is_some_and(|peer| peer.roster.version != peer.beat.roster) {
            let (peers, gateway) = (self.clone(), gateway.clone());
            tokio::spawn(async move { peers.fetch_roster(&gateway, from).await });
        }
    }

    async fn share_live_events(&self, gateway: &Gateway, mut theirs: impl Stream<Item = Incoming> + Unpin) {
        let feed = gateway.bus.feed();
        let mut ours = feed.outward.subscribe();
        loop {
            tokio::select! {
                Some(incoming) = theirs.next() => self.cluster.shown(incoming).into_iter().for_each(|live| feed.show(live.into())),
                live = ours.recv() => if let Ok(live) = live {
                    self.cluster.show(&live).await;
                },
            }
        }
    }
}
