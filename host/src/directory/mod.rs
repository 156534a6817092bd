//! Which agents exist: the wasm files in the folder, the remote agents that have registered, and
//! those on other nodes.

mod agent;
mod deploy;
mod folder;
mod registry;
mod remote;
mod shared;
mod starters;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};

pub use agent::{Agent, Elsewhere};
pub use deploy::{DeployError, Upload};
pub use folder::{load_file, watch_folder};
pub use remote::{CardError, Remote};
pub use starters::create_with_starters;

use self::folder::{Files, Hint};
use crate::config::AgentSettings;
use crate::model::{Identity, name};
use crate::sandbox::{Program, Sandbox};
use crate::store::Store;

/// How long a call waits for an agent whose file is there but has not loaded yet.
const FIRST_LOAD_WAIT: Duration = Duration::from_secs(60);

pub struct Directory {
    folder: PathBuf,
    store: Arc<dyn Store>,
    pub card_ttl: Duration,
    table: RwLock<Table>,
    /// Counts the changes.
    changes: watch::Sender<u64>,
    /// Keeps the table and the store in step while a card is written.
    registering: Mutex<()>,
    /// Set once the folder is watched.
    sandbox: OnceLock<Arc<Sandbox>>,
    /// For the folder's watcher, by name.
    hints: parking_lot::Mutex<Vec<(String, Hint)>>,
    deploys: deploy::Deploys,
    /// Set in a cluster.
    shared: OnceLock<shared::Shared>,
}

#[derive(Default)]
struct Table {
    wasm: BTreeMap<String, Arc<Program>>,
    remote: BTreeMap<String, Arc<Remote>>,
    elsewhere: BTreeMap<String, Elsewhere>,
    /// From each `NAME.toml` that has no `NAME.wasm`.
    remote_settings: BTreeMap<String, Arc<AgentSettings>>,
    /// Names that were removed through the API. Any other that is missing may be back in a moment.
    dismissed: BTreeSet<String>,
    /// Names whose latest files failed to load.
    broken: BTreeMap<String, LoadFailure>,
    /// Whether the files that were there at start have loaded or failed.
    ready: bool,
}

#[derive(Clone, PartialEq)]
pub struct LoadFailure {
    /// The name of the file that is at fault.
    pub file: String,
    pub error: String,
    /// How the agent's files looked.
    files: Files,
}

impl Table {
    /// A remote agent comes first: it can only have registered while no file had its name.
    fn named(&self, name: &str) -> Option<Agent> {
        match self.remote.get(name) {
            Some(remote) => {
                let settings = self.remote_settings.get(name).cloned().unwrap_or_default();
                Some(Agent::Remote(remote.clone(), settings))
            }
            None if name == name::RESERVED => Some(Agent::Registry),
            None => match self.wasm.get(name) {
                Some(program) => Some(Agent::Wasm(program.clone())),
                None => self.elsewhere.get(name).cloned().map(Agent::Elsewhere),
            },
        }
    }

    fn is_away(&self, name: &str) -> bool {
        self.named(name).is_none() && !self.dismissed.contains(name)
    }

    fn identified(&self, identity: &Identity) -> Option<Agent> {
        self.named(&identity.name()).filter(|agent| agent.identity() == *identity)
    }

    fn by_unique_card_name(&self, card_name: &str) -> Option<Agent> {
        let mut holders = self.remote.values().filter(|remote| remote.registration.card_name == card_name);
        holders.next().filter(|_| holders.next().is_none()).and_then(|remote| self.named(&remote.name))
    }
}

impl Directory {
    pub fn new(folder: PathBuf, store: Arc<dyn Store>, card_ttl: Duration) -> Arc<Self> {
        let (table, changes, registering, sandbox, hints, deploys, shared) = Default::default();
        Arc::new(Self {
            folder,
            store,
            card_ttl,
            table,
            changes,
            registering,
            sandbox,
            hints,
            deploys,
            shared,
        })
    }

    /// Tells of an agent that has tasks waiting, and no files just now.
    pub fn expect_back(&self, name: &str) {
        self.hints.lock().push((name.into(), Hint::Away));
    }

    pub fn named(&self, name: &str) -> Option<Agent> {
        self.table.read().named(name)
    }

    pub fn identified(&self, identity: &Identity) -> Option<Agent> {
        self.table.read().identified(identity)
    }

    /// The agent that a caller means by `target`: a name, an `org/unit/agent` id or a card's name.
    pub async fn resolve(&self, target: &str) -> Option<Agent> {
        if let Some(agent) = self.named(target) {
            return Some(agent);
        }
        let identity = Identity::parse(target);
        // Lets a call that comes right after `cp` find its agent.
        let name = identity.as_ref().map_or(target, |identity| &identity.agent_id);
        let loaded = async {
            self.first_load(name).await;
            if self.known_as(target).is_none() {
                self.ready().await;
            }
        };
        let _ = tokio::time::timeout(FIRST_LOAD_WAIT, loaded).await;
        self.known_as(target)
    }

    /// Like [`Self::resolve`], with no wait for a file to load.
    pub fn known_as(&self, target: &str) -> Option<Agent> {
        let table = self.table.read();
        let by_id = || table.identified(&Identity::parse(target)?);
        table.named(target).or_else(by_id).or_else(|| table.by_unique_card_name(target))
    }

    /// In order of name, without the built-in agent.
    pub fn all(&self) -> Vec<Agent> {
        let table = self.table.read();
        let names: BTreeSet<_> =
            table.wasm.keys().chain(table.remote.keys()).chain(table.elsewhere.keys()).collect();
        names.into_iter().filter_map(|name| table.named(name)).collect()
    }

    pub fn is_broken(&self, name: &str) -> bool {
        self.table.read().broken.contains_key(name)
    }

    /// Whether `name` has a file that has neither loaded nor failed.
    pub fn is_loading(&self, name: &str) -> bool {
        self.named(name).is_none() && !self.is_broken(name) && self.has_file(name)
    }

    /// Each name whose latest files failed to load, and why.
    pub fn load_errors(&self) -> Vec<(String, LoadFailure)> {
        self.table.read().broken.clone().into_iter().collect()
    }

    /// Keeps agents' folders away from these files too.
    pub fn protect(&self, files: &[PathBuf]) {
        if let Some(sandbox) = self.sandbox.get() {
            sandbox.protect(files);
        }
    }

    pub fn is_online(&self, agent: &Agent) -> bool {
        match agent {
            Agent::Remote(remote, _) => remote.was_heard_within(self.card_ttl),
            _ => true,
        }
    }

    /// Waits until the files that were there at start have loaded or failed.
    pub async fn ready(&self) {
        self.until(|table| table.ready.then_some(())).await;
    }

    pub fn is_ready(&self) -> bool {
        self.table.read().ready
    }

    pub fn declare_ready(&self) {
        self.change(|table| table.ready = true);
    }

    /// Waits until `name` is an agent, or has been removed through the API.
    pub async fn present(&self, name: &str) -> Option<Agent> {
        self.until(|table| (!table.is_away(name)).then(|| table.named(name))).await
    }

    /// Whether `name` is missing, and its tasks wait for it.
    pub fn is_away(&self, name: &str) -> bool {
        self.table.read().is_away(name)
    }

    fn dismiss(&self, name: &str) {
        self.change(|table| table.dismissed.insert(name.to_owned()));
    }

    pub fn changes(&self) -> watch::Receiver<u64> {
        self.changes.subscribe()
    }

    pub fn version(&self) -> u64 {
        *self.changes.borrow()
    }

    /// Wakes those who follow the directory, also for a change in the settings that they apply to it.
    pub fn note_change(&self) {
        self.changes.send_modify(|version| *version += 1);
    }

    /// Makes `program` the current version of its agent.
    pub fn install(&self, program: Arc<Program>) {
        self.change(|table| {
            table.broken.remove(&**program.name());
            table.dismissed.remove(&**program.name());
            table.wasm.insert(program.name().to_string(), program)
        });
    }

    /// The wasm agents that this gateway has loaded.
    pub fn programs(&self) -> Vec<Arc<Program>> {
        self.table.read().wasm.values().cloned().collect()
    }

    /// The wasm agents that other nodes have.
    pub fn set_elsewhere(&self, agents: BTreeMap<String, Elsewhere>) {
        self.change(|table| table.elsewhere = agents);
    }

    pub fn set_remote_settings(&self, name: &str, settings: AgentSettings) {
        self.change(|table| match settings == AgentSettings::default() {
            true => table.remote_settings.remove(name),
            false => table.remote_settings.insert(name.to_owned(), Arc::new(settings)),
        });
    }

    /// Waits while `name` has a file that has neither loaded nor failed.
    pub async fn first_load(&self, name: &str) {
        self.until(|table| {
            let failed = |failure: &LoadFailure| failure.files == Files::of(&self.folder, name);
            let known = table.wasm.contains_key(name) || table.broken.get(name).is_some_and(failed);
            (known || !self.has_file(name)).then_some(())
        })
        .await;
    }

    fn has_file(&self, name: &str) -> bool {
        name::check(name).is_ok() && self.folder.join(name).with_extension("wasm").is_file()
    }

    async fn until<T>(&self, found: impl Fn(&Table) -> Option<T>) -> T {
        let mut changes = self.changes();
        loop {
            if let Some(value) = found(&self.table.read()) {
                return value;
            }
            // The sender lives as long as `self`.
            let _ = changes.changed().await;
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let value = change(&mut self.table.write());
        self.note_change();
        value
    }
}
