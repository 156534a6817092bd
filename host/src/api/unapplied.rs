//! The files whose latest contents are not in force, for health and the console.

use std::collections::BTreeMap;
use std::path::Path;

use parking_lot::Mutex;
use serde::Serialize;

use super::Api;
use crate::model::Caller;

/// The gateway's own files, by name, each with the reason.
#[derive(Default)]
pub struct Unapplied(Mutex<BTreeMap<String, String>>);

#[derive(Serialize)]
pub struct UnappliedFile {
    file: String,
    /// Whose file it is, unless it is the gateway's.
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Unapplied {
    /// With no `error`, the file is in force again.
    pub fn set(&self, path: &Path, error: Option<String>) {
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match error {
            Some(error) => self.0.lock().insert(file, error),
            None => self.0.lock().remove(&file),
        };
    }
}

impl Api {
    /// Only admins see the errors in the gateway's own files. Only an agent's owners see that agent's.
    pub(super) async fn unapplied_files(&self, caller: &Caller) -> Vec<UnappliedFile> {
        let jwks = self.auth.jwks_error().map(|error| ("JWKS".to_owned(), error));
        let own = self.unapplied.0.lock().clone().into_iter().chain(jwks).map(|(file, error)| {
            UnappliedFile { file, agent: None, error: caller.is_admin().then_some(error) }
        });
        let of_agents = self.gateway.load_errors(caller).await.into_iter().map(|(agent, failure)| {
            UnappliedFile { file: failure.file, agent: Some(agent), error: Some(failure.error) }
        });
        own.chain(of_agents).collect()
    }
}
