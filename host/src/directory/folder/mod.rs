//! Keeps the directory in step with the agents folder.
//!
//! File events come late, twice or not at all, so each is only a hint to look at the folder again.

mod check;
mod reload;
mod scan;
mod tracked;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub use check::check_folder;
pub use reload::load_file;

use self::scan::Listing;
pub use self::scan::{Files, list};
pub use self::tracked::Hint;
use self::tracked::{Due, Retry, SETTLE, Tracked};
use super::Directory;
use crate::model::text::quoted;
use crate::sandbox::Sandbox;

/// Catches what events miss: network mounts, the targets of links, and a folder that was replaced.
const POLL_INTERVAL: Duration = Duration::from_millis(750);

/// Runs until it is dropped.
pub async fn watch_folder(directory: Arc<Directory>, sandbox: Arc<Sandbox>) {
    directory.sandbox.get_or_init(|| sandbox.clone());
    let hint = Arc::new(Notify::new());
    let _events = listen(&directory.folder, hint.clone()).inspect_err(|error| {
        tracing::warn!("can't watch the agents folder, so changes take up to a second to show: {error}");
    });
    let mut folder = Folder {
        directory,
        sandbox,
        names: HashMap::new(),
        miscased: BTreeSet::new(),
        loads: JoinSet::new(),
        at_start: None,
    };
    let mut readable = true;
    loop {
        let path = folder.directory.folder.clone();
        let listing =
            tokio::task::spawn_blocking(move || scan::list(&path)).await.unwrap_or_else(|e| Err(e.into()));
        if readable && let Err(error) = &listing {
            tracing::error!("can't read the agents folder, so the loaded agents stay as they are: {error}");
        }
        readable = listing.is_ok();
        let unsettled = match listing {
            Ok(listing) => folder.compare(listing),
            Err(_) => false,
        };
        folder.note_if_ready();
        sleep(SETTLE).await;
        if !unsettled {
            tokio::select! {
                () = hint.notified() => {}
                () = sleep(POLL_INTERVAL) => {}
                () = folder.next_load() => {}
            }
        }
    }
}

fn listen(folder: &Path, hint: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Scanning the folder is an access too.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            hint.notify_one();
        }
    })?;
    watcher.watch(folder, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}

struct Folder {
    directory: Arc<Directory>,
    sandbox: Arc<Sandbox>,
    names: HashMap<String, Tracked>,
    /// Files with an extension in the wrong case that have already been warned about.
    miscased: BTreeSet<String>,
    /// The loads in progress. Each returns its agent's name, and when to retry.
    loads: JoinSet<(String, Retry)>,
    /// The names from the first scan that have not loaded or failed yet.
    at_start: Option<HashSet<String>>,
}

impl Folder {
    /// Starts a load for each name whose files have changed and settled. Says whether to look
    /// again soon.
    fn compare(&mut self, Listing { agents: listing, miscased }: Listing) -> bool {
        for file in miscased.difference(&self.miscased) {
            tracing::warn!("{} is ignored; write its extension in lower case", quoted(file));
        }
        self.miscased = miscased;
        while let Some(done) = self.loads.try_join_next() {
            self.finish(done.ok());
        }
        let now = Instant::now();
        let is_first_scan = self.at_start.is_none();
        if is_first_scan {
            self.at_start = Some(listing.keys().cloned().collect());
        }
        for name in listing.keys() {
            self.names.entry(name.clone()).or_insert_with(|| Tracked::new(now));
        }
        for (name, hint) in self.directory.hints.lock().drain(..) {
            self.names.entry(name).or_insert_with(|| Tracked::new(now)).take_hint(hint, now);
        }
        let mut unsettled = false;
        for (name, tracked) in &mut self.names {
            let seen = listing.get(name).copied().unwrap_or_default();
            match tracked.observe(seen, now) {
                Due::No => continue,
                Due::Soon if !is_first_scan => {
                    unsettled = true;
                    continue;
                }
                Due::Soon | Due::Now => tracked.begin_load(now),
            }
            let directory = self.directory.clone();
            let sandbox = self.sandbox.clone();
            let name = name.clone();
            self.loads.spawn(async move {
                let retry = reload::apply(&directory, &sandbox, &name, seen).await;
                (name, retry)
            });
        }

        let count = self.names.len();
        self.names.retain(|_, tracked| !tracked.is_gone());
        if self.names.len() < count {
            // A call may be waiting for a file that went away before it loaded.
            self.directory.change(|_| ());
        }
        unsettled
    }

    async fn next_load(&mut self) {
        match self.loads.join_next().await {
            Some(done) => self.finish(done.ok()),
            None => std::future::pending().await,
        }
    }

    fn finish(&mut self, load: Option<(String, Retry)>) {
        let Some((name, retry)) = load else { return };
        if let Some(tracked) = self.names.get_mut(&name) {
            tracked.end_load(retry, Instant::now());
        }
        if let Some(at_start) = &mut self.at_start {
            at_start.remove(&name);
        }
    }

    fn note_if_ready(&self) {
        if self.at_start.as_ref().is_none_or(HashSet::is_empty) && !self.directory.table.read().ready {
            self.directory.declare_ready();
        }
    }
}
