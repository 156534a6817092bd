//! Tells the other nodes about this one, and listens to what they tell.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{Stream, StreamExt};
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::Peers;
use crate::cluster::{BEAT, Beat, Heard, Incoming, Notice, Offered, Request, Roster};
use crate::directory::Agent;
use crate::gateway::{Gateway, Result};
use crate::model::{Caller, Card, Digest, Json, NodeId};

/// The least time between two beats.
const PAUSE: Duration = Duration::from_millis(50);
/// How long a new node listens for the others, which answer its first beat at once.
const GREETING: Duration = Duration::from_millis(250);
/// How long a change to the agents waits for each node to have it.
const SPREAD: Duration = Duration::from_secs(3);

/// The cards of other nodes' agents, by a digest, so that each is compiled once.
#[derive(Default)]
pub struct Rosters(Mutex<BTreeMap<[u8; 32], Arc<Card>>>);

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

    /// Returns once the other nodes know of a change to the agents here, or have had time to.
    pub(in crate::gateway) async fn spread(&self) {
        let Some(Peers { cluster, .. }) = self.peers.as_deref() else { return };
        let others: Vec<_> = cluster.members.lock().able().map(|(id, _)| id).collect();
        join_all(others.into_iter().map(|node| cluster.ask::<()>(node, &Request::Refresh {}, SPREAD))).await;
    }

    /// Tells the others that they may take over what is left.
    pub(in crate::gateway) async fn leave(&self) {
        if let Some(peers) = &self.peers {
            peers.cluster.tell(&Notice::Left {}).await;
            peers.cluster.flush().await;
        }
    }

    fn heard_within(&self, time: Duration) -> Vec<Heard> {
        let heard = self.directory.remotes().into_iter().filter_map(|remote| {
            let millis_ago = remote.last_heard().filter(|ago| *ago < time)?.as_millis() as u64;
            Some(Heard { agent: remote.name.clone(), millis_ago, has_polled: remote.has_polled() })
        });
        heard.collect()
    }

    fn take_word(&self, heard: &[Heard]) {
        for Heard { agent, millis_ago, has_polled } in heard {
            if let Some(Agent::Remote(remote, _)) = self.directory.named(agent)
                && remote.was_heard(Duration::from_millis(*millis_ago), *has_polled)
            {
                self.directory.note_change();
            }
        }
    }

    /// It differs whenever the loaded agents do.
    fn roster_version(&self) -> u64 {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        let programs = self.directory.programs();
        let loaded =
            Vec::from_iter(programs.iter().map(|it| (it.name(), it.code.digest, Arc::as_ptr(&it.card))));
        BuildHasherDefault::<DefaultHasher>::new().hash_one(loaded).max(1)
    }

    pub(super) fn roster(&self) -> Roster {
        let version = self.roster_version();
        let agents = self.directory.programs().into_iter().map(|program| {
            let Card { description, version, skills, extra, .. } = Card::clone(&program.card);
            (program.name().clone(), Offered { description, version, skills, extra })
        });
        Roster { version, agents: agents.collect(), heard: self.heard_within(Duration::MAX) }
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

    fn beat(&self, gateway: &Gateway) -> Beat {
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

    /// If this fails, the node's next beat has it done again.
    pub(super) async fn fetch_roster(&self, gateway: &Gateway, node: NodeId) {
        let Ok(roster) = self.ask::<Roster>(Some(node), &Request::Roster {}).await else { return };
        gateway.take_word(&roster.heard);
        let is_news = self.cluster.members.lock().peers.get_mut(&node).is_some_and(|peer| {
            let version = roster.version;
            std::mem::replace(&mut peer.roster, roster.into()).version != version
        });
        if is_news {
            self.list_elsewhere(gateway).await;
        }
    }

    async fn list_elsewhere(&self, gateway: &Gateway) {
        let mut compiled = self.rosters.0.lock().await;
        let rosters: Vec<_> =
            self.cluster.members.lock().peers.values().map(|peer| peer.roster.clone()).collect();
        let known = std::mem::take(&mut *compiled);
        let compiling = tokio::task::spawn_blocking(move || {
            let offers: BTreeMap<_, _> = rosters.iter().flat_map(|roster| &roster.agents).collect();
            let card = |(name, offered): (&Arc<str>, &Offered)| {
                let (digest, Offered { description, version, skills, extra }) =
                    (Digest::of(Json::of(offered).as_str().as_bytes()).0, offered);
                let compile = || {
                    Card::new(description.clone(), version.clone(), skills.clone(), extra.clone())
                        .unwrap_or_default()
                        .into()
                };
                let card: Arc<Card> = known.get(&digest).cloned().unwrap_or_else(compile);
                ((name.to_string(), card.clone()), (digest, card))
            };
            offers.into_iter().map(card).unzip()
        });
        if let Ok((by_name, by_digest)) = compiling.await {
            *compiled = by_digest;
            gateway.directory.set_elsewhere(by_name);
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
