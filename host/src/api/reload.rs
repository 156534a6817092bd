//! Applies changed keys and certificates while the gateway runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Api, Tls};
use crate::config::{Settings, Stamp};

const POLL: Duration = Duration::from_millis(200);

/// Runs until it is dropped. `settings_file` need not exist yet.
pub async fn follow_files(api: Arc<Api>, settings_file: Watched) {
    let tend = async {
        loop {
            api.auth.tend().await;
            tokio::time::sleep(POLL * 5).await;
        }
    };
    tokio::join!(tend, follow_auth(&api, settings_file), follow_certificate(api.tls.as_ref()));
}

async fn follow_auth(api: &Api, mut file: Watched) {
    loop {
        file.changed().await;
        // Without its file the gateway knows no keys, and so lets nobody in.
        let path = &file.paths[0];
        let settings = if path.exists() { Settings::load(path) } else { Ok(Settings::default()) };
        match settings.and_then(|settings| {
            api.auth.reload(&settings.auth)?;
            api.gateway.reload(&settings);
            Ok(settings.auth)
        }) {
            Ok(auth) if auth.is_empty() && api.auth.is_on() => {
                tracing::warn!("{} has no keys left, so every request is refused", path.display());
            }
            Ok(_) => tracing::info!(
                "reloaded keys, models, routes, sinks, webhooks and delivery retries from {}; the rest takes a restart",
                path.display()
            ),
            Err(error) => tracing::error!("{error}\n  The previous keys are still in use."),
        }
    }
}

async fn follow_certificate(tls: Option<&Tls>) {
    let Some(tls) = tls else { return };
    let mut files = Watched::new(&[&tls.files.cert, &tls.files.key]);
    loop {
        files.changed().await;
        match tls.reload() {
            Ok(()) => tracing::info!("reloaded the TLS certificate"),
            Err(error) => tracing::error!("{error}\n  The previous certificate is still in use."),
        }
    }
}

/// Files, as they were when they were last read.
pub struct Watched {
    paths: Vec<PathBuf>,
    read: Vec<Option<Stamp>>,
}

impl Watched {
    /// Make it before the first read, so that no change falls between the two.
    pub fn new(paths: &[&Path]) -> Self {
        let mut watched = Self { paths: paths.iter().map(PathBuf::from).collect(), read: Vec::new() };
        watched.read = watched.stamps();
        watched
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.paths.iter().map(|path| Stamp::of(path)).collect()
    }

    /// Waits for a change that has held for one poll, so that a half-saved file is not read.
    async fn changed(&mut self) {
        let mut seen = self.read.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let before = std::mem::replace(&mut seen, self.stamps());
            if seen == before && seen != self.read {
                self.read = seen;
                return;
            }
        }
    }
}
