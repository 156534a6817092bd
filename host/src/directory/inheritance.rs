//! What stays under a name when its file goes, and so passes to the next file: grants and state.

use futures_util::future::try_join_all;
use serde::Serialize;

use super::Directory;
use super::deploy::{Distribution, check_name};
use crate::config::AgentSettings;
use crate::error::DeployError;
use crate::model::{Change, State, TaskQuery};

const MAX_COUNTED_KEYS: usize = 10_000;
const KEYS_ERASED_AT_ONCE: usize = 256;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inheritance {
    grants: Vec<String>,
    state_keys: usize,
}

impl Directory {
    pub async fn inheritance(&self, name: &str) -> Result<Inheritance, DeployError> {
        check_name(name)?;
        let grants = self.settings_file(name)?.grants();
        let state_keys = self.store.keys(&name.into(), String::new(), MAX_COUNTED_KEYS).await?.len();
        Ok(Inheritance { grants, state_keys })
    }

    pub(super) fn settings_file(&self, name: &str) -> Result<AgentSettings, DeployError> {
        let path = self.wasm_path(name).with_extension("toml");
        AgentSettings::load(&path).map_err(|error| DeployError::Unusable(error.to_string()))
    }

    /// Removes the agent if it is still there, and erases its state and its versions.
    pub async fn purge(&self, name: &str, nodes: &dyn Distribution) -> Result<(), DeployError> {
        check_name(name)?;
        self.ready().await;
        let _guard = self.deploys.changing.lock().await;
        self.check_idle(name).await?;
        let agent = name.into();
        let some_keys = || self.store.keys(&agent, String::new(), KEYS_ERASED_AT_ONCE);
        let has_remains = !some_keys().await?.is_empty() || !self.history.versions(name).await?.is_empty();
        match self.remove_file(name, nodes).await {
            Err(DeployError::Unknown(_)) if has_remains => {}
            other => other?,
        }
        // A task may have begun before the agent was gone.
        self.check_idle(name).await?;
        loop {
            let keys = some_keys().await?;
            if keys.is_empty() {
                return self.erase_versions(name).await;
            }
            let erase = |key| self.store.change_value(&agent, Change::to(key, None), usize::MAX);
            try_join_all(keys.into_iter().map(erase)).await?;
        }
    }

    /// An unfinished task could write state again after the purge.
    async fn check_idle(&self, name: &str) -> Result<(), DeployError> {
        let states = State::ALL.into_iter().filter(|state| !state.is_final()).collect();
        let query = TaskQuery { agent: Some(name.into()), states, limit: 1, ..TaskQuery::default() };
        match self.store.list_tasks(query).await?.total {
            0 => Ok(()),
            count => Err(DeployError::Conflict(format!(
                "{name} has unfinished tasks ({count}), so its state stays; wait for them or cancel them, and purge again"
            ))),
        }
    }
}
