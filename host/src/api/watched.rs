//! Notices when a file of the gateway's has changed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::config::Stamp;

pub const POLL: Duration = Duration::from_millis(200);

/// Files, as they were when they were last read.
pub struct Watched {
    paths: Vec<PathBuf>,
    read: Vec<Option<Stamp>>,
    hangups: Signal,
}

impl Watched {
    /// Call this before first reading the files, so that no change is missed.
    pub fn new(paths: &[&Path]) -> std::io::Result<Self> {
        let paths = paths.iter().map(PathBuf::from).collect();
        let mut watched = Self { paths, read: Vec::new(), hangups: signal(SignalKind::hangup())? };
        watched.read = watched.stamps();
        Ok(watched)
    }

    pub(super) fn path(&self) -> &Path {
        &self.paths[0]
    }

    /// Whether the first file was there when it was last read.
    pub(super) fn was_present(&self) -> bool {
        self.read[0].is_some()
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.paths.iter().map(|path| Stamp::of(path)).collect()
    }

    /// Waits for SIGHUP, or for a change that has held for one poll, so that a half-saved file is not read.
    pub(super) async fn changed(&mut self) {
        let mut seen = self.read.clone();
        loop {
            let got_sighup = tokio::time::timeout(POLL, self.hangups.recv()).await.is_ok();
            let before = std::mem::replace(&mut seen, self.stamps());
            if got_sighup || (seen == before && seen != self.read) {
                self.read = seen;
                return;
            }
        }
    }
}
