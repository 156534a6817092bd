//! Which agents each node has.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Mutex;

use super::Peers;
use crate::cluster::{Offered, Request, Roster};
use crate::directory::Elsewhere;
use crate::gateway::Gateway;
use crate::model::{Card, Digest, Json, NodeId};

/// How long a change to the agents waits for each node to have it.
const SPREAD: Duration = Duration::from_secs(3);

/// The cards of other nodes' agents, by a digest, so that each is compiled once.
#[derive(Default)]
pub struct Rosters(Mutex<BTreeMap<[u8; 32], Arc<Card>>>);

impl Gateway {
    /// Returns once the other nodes know of a change to the agents here, or have had time to.
    pub(in crate::gateway) async fn spread(&self) {
        let Some(Peers { cluster, .. }) = self.peers.as_deref() else { return };
        let others: Vec<_> = cluster.members.lock().able().map(|(id, _)| id).collect();
        join_all(others.into_iter().map(|node| cluster.ask::<()>(node, &Request::Refresh {}, SPREAD))).await;
    }

    /// It differs whenever the loaded agents do.
    pub(super) fn roster_version(&self) -> u64 {
        let programs = self.directory.programs();
        let loaded = Vec::from_iter(
            programs
                .iter()
                .map(|it| (it.name(), it.code.digest, Arc::as_ptr(&it.card), it.settings().public_card)),
        );
        BuildHasherDefault::<DefaultHasher>::new().hash_one(loaded).max(1)
    }

    pub(super) fn roster(&self) -> Roster {
        let version = self.roster_version();
        let agents = self.directory.programs().into_iter().map(|program| {
            let Card { description, version, skills, extra, .. } = Card::clone(&program.card);
            let public_card = program.settings().public_card;
            (program.name().clone(), Offered { description, version, skills, extra, public_card })
        });
        Roster { version, agents: agents.collect(), heard: self.heard_within(Duration::MAX) }
    }
}

impl Peers {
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

    pub(super) async fn list_elsewhere(&self, gateway: &Gateway) {
        let mut compiled = self.rosters.0.lock().await;
        let rosters: Vec<_> =
            self.cluster.members.lock().peers.values().map(|peer| peer.roster.clone()).collect();
        let known = std::mem::take(&mut *compiled);
        let compiling = tokio::task::spawn_blocking(move || {
            let offers: BTreeMap<_, _> = rosters.iter().flat_map(|roster| &roster.agents).collect();
            let card = |(name, offered): (&Arc<str>, &Offered)| {
                let (digest, Offered { description, version, skills, extra, public_card }) =
                    (Digest::of(Json::of(offered).as_str().as_bytes()).0, offered);
                let compile = || {
                    Card::new(description.clone(), version.clone(), skills.clone(), extra.clone())
                        .unwrap_or_else(Card::defective)
                        .into()
                };
                let card: Arc<Card> = known.get(&digest).cloned().unwrap_or_else(compile);
                let agent = Elsewhere { name: name.clone(), card: card.clone(), public_card: *public_card };
                ((name.to_string(), agent), (digest, card))
            };
            offers.into_iter().map(card).unzip()
        });
        if let Ok((by_name, by_digest)) = compiling.await {
            *compiled = by_digest;
            gateway.directory.set_elsewhere(by_name);
        }
    }
}
