//! Which wasm agents each node has. One that only other nodes have is listed here too.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::sync::Mutex;

use super::Cluster;
use super::message::{AgentCard, AgentList, Request};
use crate::config::AgentSettings;
use crate::executor::{Agent, Executor, Needs, TurnError};
use crate::model::{Card, Digest, Json, NodeId, Outcome};
use crate::turn::Turn;

/// How long a change to the agents waits for each node to have it.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(3);

type CardsByDigest = BTreeMap<[u8; 32], Arc<Card>>;

/// The cards of other nodes' agents, so that each is compiled once.
#[derive(Default)]
pub struct CompiledCards(Mutex<CardsByDigest>);

/// A wasm agent that only other nodes have.
struct OnOtherNodes {
    name: Arc<str>,
    card: Arc<Card>,
    /// The defaults, but for whether its card is public.
    settings: AgentSettings,
}

#[async_trait]
impl Executor for OnOtherNodes {
    fn kind(&self) -> &'static str {
        "elsewhere"
    }

    fn name(&self) -> &Arc<str> {
        &self.name
    }

    fn card(&self) -> &Arc<Card> {
        &self.card
    }

    fn settings(&self) -> &AgentSettings {
        &self.settings
    }

    fn needs(&self) -> Needs {
        Needs::OtherNode
    }

    async fn run(&self, _: Turn) -> Result<Outcome, TurnError> {
        Err(TurnError::NotDelivered)
    }
}

impl Cluster {
    pub(super) async fn refresh_others(&self) {
        let others: Vec<_> = self.members.lock().available().map(|(id, _)| id).collect();
        let refresh = |node| self.transport.ask::<()>(node, &Request::Refresh {}, REFRESH_TIMEOUT);
        join_all(others.into_iter().map(refresh)).await;
    }

    /// It differs whenever the loaded agents do.
    pub(super) fn agent_list_version(&self) -> u64 {
        let files = self.directory.loaded_files();
        let versions =
            files.iter().map(|it| (it.name(), it.digest(), Arc::as_ptr(it.card()), it.has_public_card()));
        let loaded: Vec<_> = versions.collect();
        BuildHasherDefault::<DefaultHasher>::new().hash_one(loaded).max(1)
    }

    pub(super) fn agent_list(&self) -> AgentList {
        let version = self.agent_list_version();
        let agents = self.directory.loaded_files().into_iter().map(|agent| {
            let Card { description, version, skills, extra, .. } = Card::clone(agent.card());
            let public_card = agent.has_public_card();
            (agent.name().clone(), AgentCard { description, version, skills, extra, public_card })
        });
        AgentList { version, agents: agents.collect(), heard: self.workers_heard_within(Duration::MAX) }
    }

    /// If this fails, the node's next heartbeat has it done again.
    pub(super) async fn fetch_agent_list(&self, node: NodeId) {
        let Ok(list) = self.ask::<AgentList>(Some(node), &Request::AgentList {}).await else { return };
        self.note_workers_heard(&list.heard);
        let has_changed = self.members.lock().peers.get_mut(&node).is_some_and(|peer| {
            let has_changed = peer.agent_list.version != list.version;
            peer.agent_list = list.into();
            has_changed
        });
        if has_changed {
            self.list_agents_of_others().await;
        }
    }

    pub(super) async fn list_agents_of_others(&self) {
        let mut compiled = self.cards.0.lock().await;
        let lists: Vec<_> = self.members.lock().peers.values().map(|peer| peer.agent_list.clone()).collect();
        let known = std::mem::take(&mut *compiled);
        if let Ok((agents, cards)) = tokio::task::spawn_blocking(move || compile(&lists, &known)).await {
            *compiled = cards;
            self.directory.set_on_other_nodes(agents);
        }
    }
}

fn compile(lists: &[Arc<AgentList>], known: &CardsByDigest) -> (BTreeMap<String, Agent>, CardsByDigest) {
    let listed: BTreeMap<_, _> = lists.iter().flat_map(|list| &list.agents).collect();
    let mut agents: BTreeMap<String, Agent> = BTreeMap::new();
    let mut cards = BTreeMap::new();
    for (name, listed) in listed {
        let digest = Digest::of(Json::of(listed).as_str().as_bytes()).0;
        let AgentCard { description, version, skills, extra, public_card } = listed;
        let card = known.get(&digest).cloned().unwrap_or_else(|| {
            let card = Card::new(description.clone(), version.clone(), skills.clone(), extra.clone());
            Arc::new(card.unwrap_or_else(Card::defective))
        });
        cards.insert(digest, card.clone());
        let settings = AgentSettings { public_card: *public_card, ..AgentSettings::default() };
        agents.insert(name.to_string(), Arc::new(OnOtherNodes { name: name.clone(), card, settings }));
    }
    (agents, cards)
}
