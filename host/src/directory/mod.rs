//! Which agents exist: the wasm files in the folder, the remote agents that have registered, the
//! built-in ones, and those on other nodes.

mod deploy;
mod folder;
mod history;
mod inheritance;
mod remote;
mod starters;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};

pub use deploy::{Distribution, Upload, remove_local_file, stage};
pub use folder::{check_folder, load_file, watch_folder};
pub use history::Arrival;
pub use inheritance::Inheritance;
pub use starters::create_with_starters;

use self::folder::{Files, Hint};
use crate::config::AgentSettings;
use crate::executor::worker::{Inboxes, Remote, WorkerAgent};
use crate::executor::{Agent, OnChange};
use crate::model::{Identity, name, now_millis};
use crate::sandbox::{Program, Sandbox};
use crate::store::Store;

/// How long a call waits for an agent whose file is there but has not loaded yet.
const FIRST_LOAD_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Directory {
    folder: PathBuf,
    store: Arc<dyn Store>,
    table: RwLock<Table>,
    /// A version number that every change increments.
    changes: watch::Sender<u64>,
    /// When the latest change was made, in milliseconds.
    changed_at: Arc<AtomicU64>,
    /// Keeps the table and the store in step while a card is written.
    registering: Mutex<()>,
    /// Set once the folder is watched.
    sandbox: OnceLock<Arc<Sandbox>>,
    /// For the folder's watcher, by name.
    hints: parking_lot::Mutex<Vec<(String, Hint)>>,
    deploys: deploy::Deploys,
    history: history::History,
    /// Locked while a version is being stored.
    noted: Mutex<versions::Noted>,
}

#[derive(Default)]
struct Table {
    wasm: BTreeMap<String, Arc<Program>>,
    remote: BTreeMap<String, Arc<Remote>>,
    /// From `skep.toml`, and built in.
    configured: BTreeMap<String, Agent>,
    on_other_nodes: BTreeMap<String, Agent>,
    inboxes: Arc<Inboxes>,
    card_ttl: Duration,
    /// From each `NAME.toml` that has no `NAME.wasm`.
    remote_settings: BTreeMap<String, Arc<AgentSettings>>,
    /// Names that were removed through the API. Any other that is missing may be back in a moment.
    removed: BTreeSet<String>,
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
    /// The operator's settings come first. Then a remote agent, which can only have registered while no
    /// file had its name.
    fn named(&self, name: &str) -> Option<Agent> {
        if let Some(agent) = self.configured.get(name) {
            return Some(
                agent.now(self.settings_of_configured(name).as_ref()).unwrap_or_else(|| agent.clone()),
            );
        }
        match self.remote.get(name) {
            Some(remote) => {
                let settings = self.remote_settings.get(name).cloned().unwrap_or_default();
                let remote = remote.clone();
                let inboxes = self.inboxes.clone();
                Some(Arc::new(WorkerAgent { remote, settings, inboxes, ttl: self.card_ttl }))
            }
            None => match self.wasm.get(name) {
                Some(program) => Some(program.clone()),
                None => self.on_other_nodes.get(name).cloned(),
            },
        }
    }

    /// Its `NAME.toml` still holds if a `NAME.wasm` that can't serve lies beside it.
    fn settings_of_configured(&self, name: &str) -> Option<Arc<AgentSettings>> {
        let of_file = self.wasm.get(name).map(|program| Arc::new(program.settings().clone()));
        of_file.or_else(|| self.remote_settings.get(name).cloned())
    }

    fn is_starting(&self, name: &str) -> bool {
        self.named(name).is_some_and(|agent| agent.is_starting())
    }

    fn is_missing(&self, name: &str) -> bool {
        self.named(name).is_none() && !self.removed.contains(name)
    }

    fn identified(&self, identity: &Identity) -> Option<Agent> {
        self.named(&identity.name()).filter(|agent| agent.identity() == *identity)
    }

    fn by_unique_card_name(&self, card_name: &str) -> Option<Agent> {
        let mut holders = self.remote.values().filter(|remote| remote.registration.card_name == card_name);
        let first = holders.next()?;
        if holders.next().is_some() {
            return None;
        }
        self.named(&first.name)
    }
}

fn note_change(changes: &watch::Sender<u64>, changed_at: &AtomicU64) {
    changed_at.fetch_max(now_millis(), Ordering::Relaxed);
    changes.send_modify(|version| *version += 1);
}

impl Directory {
    pub fn new(folder: PathBuf, store: Arc<dyn Store>, card_ttl: Duration) -> Arc<Self> {
        Arc::new(Self {
            folder,
            history: history::History(store.clone()),
            noted: Mutex::default(),
            store,
            table: RwLock::new(Table { card_ttl, ..Table::default() }),
            changes: watch::Sender::new(0),
            changed_at: Arc::new(now_millis().into()),
            registering: Mutex::new(()),
            sandbox: OnceLock::new(),
            hints: Default::default(),
            deploys: Default::default(),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where remote agents' tasks wait for their workers.
    pub fn inboxes(&self) -> Arc<Inboxes> {
        self.table.read().inboxes.clone()
    }

    /// Tells the folder's watcher that `name` has queued tasks but no files, which may be restored soon.
    pub fn expect_restore(&self, name: &str) {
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
        if let Some(agent) = self.named(target).filter(|agent| !agent.is_starting()) {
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
            self.until(|table| (!table.is_starting(name)).then_some(())).await;
        };
        let _ = tokio::time::timeout(FIRST_LOAD_TIMEOUT, loaded).await;
        self.known_as(target)
    }

    /// Like [`Self::resolve`], with no wait for a file to load.
    pub fn known_as(&self, target: &str) -> Option<Agent> {
        let table = self.table.read();
        let by_id = || table.identified(&Identity::parse(target)?);
        table.named(target).or_else(by_id).or_else(|| table.by_unique_card_name(target))
    }

    /// The listed agents, in order of name.
    pub fn all(&self) -> Vec<Agent> {
        let table = self.table.read();
        let mut names: BTreeSet<_> = table.wasm.keys().chain(table.remote.keys()).collect();
        names.extend(table.configured.keys().chain(table.on_other_nodes.keys()));
        names.into_iter().filter_map(|name| table.named(name)).filter(|agent| agent.is_listed()).collect()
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

    /// Adds to the files that no agent's folder may contain.
    pub fn protect(&self, files: &[PathBuf]) {
        if let Some(sandbox) = self.sandbox.get() {
            sandbox.protect(files);
        }
    }

    /// Waits until the files that were there at start have loaded or failed.
    pub async fn ready(&self) {
        self.until(|table| table.ready.then_some(())).await;
    }

    /// Like [`Self::ready`], and then waits a few seconds at most for outside servers to give their cards.
    pub async fn until_all_started(&self) {
        let have_started = |table: &Table| !table.configured.keys().any(|name| table.is_starting(name));
        self.until(|table| (table.ready && have_started(table)).then_some(())).await;
    }

    pub fn is_ready(&self) -> bool {
        self.table.read().ready
    }

    pub fn declare_ready(&self) {
        self.change(|table| table.ready = true);
        self.start_configured();
    }

    /// Not before the folder has been read, since an agent's `NAME.toml` may call for approvals.
    fn start_configured(&self) {
        let changes = self.changes.clone();
        let changed_at = self.changed_at.clone();
        let on_change: OnChange = Arc::new(move || note_change(&changes, &changed_at));
        let table = self.table.read();
        for agent in table.configured.values().filter(|_| table.ready) {
            agent.start(on_change.clone());
        }
    }

    /// Waits until `name` is an agent, or has been removed through the API.
    pub async fn present(&self, name: &str) -> Option<Agent> {
        self.until(|table| (!table.is_missing(name)).then(|| table.named(name))).await
    }

    /// Whether `name` is missing, and its tasks wait for it.
    pub fn is_missing(&self, name: &str) -> bool {
        self.table.read().is_missing(name)
    }

    /// Tasks that wait for `name` fail from now on, since it was removed on purpose.
    pub fn mark_removed(&self, name: &str) {
        self.change(|table| table.removed.insert(name.to_owned()));
    }

    /// Notifies when an agent is added, replaced or removed.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.changes.subscribe()
    }

    /// Notifies the receivers of [`Self::changes`]. Also call it when settings that they depend on change.
    pub fn notify_changed(&self) {
        note_change(&self.changes, &self.changed_at);
    }

    /// When [`Self::changes`] last notified, in milliseconds.
    pub fn changed_at(&self) -> u64 {
        self.changed_at.load(Ordering::Relaxed)
    }

    /// Makes `program` the current version of its agent.
    pub fn install(&self, program: Arc<Program>) {
        self.change(|table| {
            table.broken.remove(&**program.name());
            table.removed.remove(&**program.name());
            table.wasm.insert(program.name().to_string(), program)
        });
    }

    /// Replaces the agents that are neither files nor workers' cards. One that hasn't changed stays.
    pub fn set_configured(&self, agents: Vec<Agent>) {
        self.change(|table| {
            let mut earlier = std::mem::take(&mut table.configured);
            for agent in agents {
                let name = agent.name().to_string();
                let is_same = |old: &Agent| old.kind() == agent.kind() && old.version() == agent.version();
                let unchanged = earlier.get(&name).is_some_and(is_same).then(|| earlier.remove(&name));
                table.configured.insert(name, unchanged.flatten().unwrap_or(agent));
            }
            for replaced in earlier.values() {
                replaced.retire();
            }
        });
        self.start_configured();
    }

    /// The wasm agents that this gateway has loaded.
    pub fn loaded_files(&self) -> Vec<Agent> {
        self.table.read().wasm.values().map(|program| program.clone() as Agent).collect()
    }

    /// The wasm agents that other nodes have.
    pub fn set_on_other_nodes(&self, agents: BTreeMap<String, Agent>) {
        self.change(|table| table.on_other_nodes = agents);
    }

    pub fn set_remote_settings(&self, name: &str, settings: AgentSettings) {
        self.change(|table| {
            if settings == AgentSettings::default() {
                table.remote_settings.remove(name)
            } else {
                table.remote_settings.insert(name.to_owned(), Arc::new(settings))
            }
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

    pub fn has_file(&self, name: &str) -> bool {
        name::check(name).is_ok() && self.wasm_path(name).is_file()
    }

    /// Waits until `found` returns a value, calling it again after each change.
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
        self.notify_changed();
        value
    }
}
