//! Keeps the code that unfinished turns began on, since a replay needs that very file.
//!
//! A file goes into the store when a turn first journals on it, so any node can resume that turn
//! though the agent has been replaced since.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::executor::Agent;
use crate::model::{Change, Digest, now_millis};
use crate::store::{Metadata, Result, Store};

/// The group of values that holds the files, by digest. No agent can have this name.
const FILES: &str = "#code";
/// How often a node says again that it uses a file.
const RENEWAL: Duration = Duration::from_secs(3600);
/// A file that no node has used for this long goes, unless an unfinished task needs it. In milliseconds.
const UNUSED_AFTER: u64 = 24 * 3_600_000;

pub struct Versions {
    store: Arc<dyn Store>,
    /// When this node last said that it uses each file.
    renewed: Mutex<HashMap<Digest, Instant>>,
    storing: tokio::sync::Mutex<()>,
}

impl Versions {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, renewed: Mutex::default(), storing: Default::default() }
    }

    /// When each stored file was last used.
    fn uses(&self) -> Metadata<'_, u64> {
        Metadata::new(&*self.store, "uses of code")
    }

    fn is_fresh(&self, code: Digest) -> bool {
        self.renewed.lock().get(&code).is_some_and(|renewed| renewed.elapsed() < RENEWAL)
    }

    /// If it fails, a turn can still be resumed for as long as the agent or the code cache has its code.
    pub async fn keep(&self, agent: &Agent) {
        let Some(code) = agent.replayable_code().filter(|code| !self.is_fresh(*code)) else { return };
        let _alone = self.storing.lock().await;
        if self.is_fresh(code) {
            return;
        }
        match Box::pin(self.store_file(agent, code)).await {
            Ok(()) => drop(self.renewed.lock().insert(code, Instant::now())),
            Err(error) => {
                tracing::debug!(agent = &**agent.name(), "can't keep its code for replays: {error}")
            }
        }
    }

    async fn store_file(&self, agent: &Agent, code: Digest) -> Result<()> {
        let key = code.to_string();
        if self.uses().get(&key).await?.is_none() {
            let Some(file) = agent.code_file().await else { return Ok(()) };
            self.put_file(&key, Some(file)).await?;
        }
        self.uses().put(&key, &now_millis()).await
    }

    async fn put_file(&self, key: &str, value: Option<Vec<u8>>) -> Result<()> {
        let change = Change::to(key, value);
        self.store.change_value(&FILES.into(), change, usize::MAX).await.map(drop)
    }

    /// It waits while the store is away.
    pub async fn file(&self, code: Digest) -> Option<Vec<u8>> {
        loop {
            match self.store.value(&FILES.into(), code.to_string()).await {
                Ok(file) => return file,
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    /// Deletes the files that nothing needs any more.
    pub async fn sweep(&self, now: u64) -> Result<()> {
        self.renewed.lock().retain(|_, renewed| renewed.elapsed() < RENEWAL);
        let mut unused = Vec::new();
        for key in self.uses().keys("", usize::MAX).await? {
            let used_at = self.uses().get(&key).await?.filter(|used_at| used_at + UNUSED_AFTER < now);
            unused.extend(used_at.map(|used_at| (key, used_at)));
        }
        if unused.is_empty() {
            return Ok(());
        }
        let unfinished = self.store.unfinished_tasks().await?;
        let needed: HashSet<_> =
            unfinished.iter().filter_map(|task| Some(task.work.turn.as_ref()?.code.to_string())).collect();
        for (key, used_at) in unused {
            if needed.contains(&key) {
                self.uses().put(&key, &now).await?;
            } else if self.uses().swap(&key, Some(&used_at), None).await? {
                self.put_file(&key, None).await?;
            }
        }
        Ok(())
    }
}
