//! Applies changed settings and certificates while the gateway runs.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::watched::POLL;
use super::{Api, Watched};
use crate::config::{self, Auth, MISSING_FILE_GRACE, Settings, SettingsError, Stamp};

/// How long keys stay valid after the settings file goes missing or empty. With the delay of polling,
/// they stop working within 2 s.
const KEYS_GRACE: Duration = Duration::from_millis(1100);

/// Runs until it is dropped. `settings_file` need not exist yet, and `started` is what it held.
pub async fn follow_files(api: Arc<Api>, settings_file: Watched, started: Settings) {
    let maintain_auth = async {
        loop {
            api.gateway.set_signers(api.auth.maintain().await);
            sleep(POLL * 2).await;
        }
    };
    tokio::join!(maintain_auth, follow_settings(&api, settings_file, &started), follow_certificate(&api));
}

async fn follow_settings(api: &Api, mut file: Watched, started: &Settings) {
    let path = file.path().to_owned();
    let mut has_existed = file.was_present();
    loop {
        file.changed().await;
        // Tools such as rsync and git take a file away, or empty it, before they write it.
        while has_existed && Stamp::of(&path).is_none_or(|stamp| stamp.length() == 0) {
            if timeout(KEYS_GRACE, file.changed()).await.is_ok() {
                continue;
            }
            lock_out(api, &path);
            if !file.was_present() {
                file.changed().await;
            } else if timeout(MISSING_FILE_GRACE, file.changed()).await.is_err() {
                break;
            }
        }
        has_existed |= file.was_present();
        if has_existed {
            let problem =
                apply(api, &path, started).unwrap_or_else(|error| Some(salvage(api, &path, &error)));
            api.unapplied.set(&path, problem);
        }
    }
}

/// Applies the settings file. Returns a warning if some of its changes need a restart.
fn apply(api: &Api, path: &Path, started: &Settings) -> Result<Option<String>, SettingsError> {
    let settings = Settings::load(path)?;
    api.gateway.reload(&settings);
    set_auth(api, &settings.auth)?;
    if settings.auth.is_empty() && api.auth.is_on() {
        tracing::warn!("{} has no keys left, so every request is refused", path.display());
    } else {
        tracing::info!(
            "reloaded keys, models, servers, brokers, routes, sinks, webhooks and delivery retries from {}",
            path.display()
        );
    }
    let waiting = Vec::from_iter(settings.awaiting_restart(started)).join("`, `");
    if waiting.is_empty() {
        return Ok(None);
    }
    let problem = format!("{}: the changes to `{waiting}` take a restart of the gateway", path.display());
    tracing::warn!("{problem}");
    Ok(Some(problem))
}

/// Applies only the revocations in a file that doesn't load. Returns the error to report.
fn salvage(api: &Api, path: &Path, error: &SettingsError) -> String {
    let text = config::read_lossy(path);
    let left = api.auth.settings().map_or_else(|| Auth::first_keys(&text), |auth| auth.salvaged(&text));
    // This fails only if the issuer's keys can't be read, and then no token is accepted.
    let _ = set_auth(api, &left);
    let problem = format!(
        "{error}\n  The previous keys are still in use, less what the file withdraws. Nothing else in it is applied."
    );
    tracing::error!("{problem}");
    problem
}

/// Revokes all keys, since the settings file is gone. The routes stay, since one may deny something.
fn lock_out(api: &Api, path: &Path) {
    let _ = set_auth(api, &Auth::default());
    let consequence = if api.auth.is_on() { "every request is refused, and " } else { "" };
    let problem = format!(
        "{} is missing or empty, so {consequence}its other settings stay as they were",
        path.display()
    );
    tracing::warn!("{problem}");
    api.unapplied.set(path, Some(problem));
}

/// Updates the gateway before the authenticator, so that it knows every key that can authenticate.
fn set_auth(api: &Api, auth: &Auth) -> Result<(), SettingsError> {
    api.gateway.set_auth(auth);
    api.auth.reload(auth)
}

async fn follow_certificate(api: &Api) {
    let Some(tls) = &api.tls else { return };
    let mut files = match Watched::new(&[&tls.files.cert, &tls.files.key]) {
        Ok(files) => files,
        Err(error) => return tracing::error!("can't follow changes to the TLS certificate: {error}"),
    };
    loop {
        files.changed().await;
        let problem =
            tls.reload().err().map(|error| format!("{error}\n  The previous certificate is still in use."));
        match &problem {
            None => tracing::info!("reloaded the TLS certificate"),
            Some(problem) => tracing::error!("{problem}"),
        }
        api.unapplied.set(&tls.files.cert, problem);
    }
}
