//! What only an agent's owners may do: read its settings and versions, replace it and remove it.

use super::{Gateway, Listed};
use crate::directory::{self, Arrival, Inheritance};
use crate::error::{Error, Result};
use crate::model::text::{printable, quoted, shorten};
use crate::model::{Caller, Digest, Version};

/// An agent's file on its way in. Dropping it leaves nothing behind.
pub struct Upload(directory::Upload);

/// An agent's kept versions, oldest first.
pub struct Versions {
    pub kept: Vec<Version>,
    /// The file that serves now.
    pub live: Option<Digest>,
}

impl Upload {
    /// Refuses at once a file that is announced as too large.
    pub fn expect(&self, size: usize) -> Result<()> {
        Ok(self.0.expect(size)?)
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.0.write(bytes).await?)
    }
}

fn check_owns(caller: &Caller, name: &str) -> Result<()> {
    if caller.may_deploy(name) {
        return Ok(());
    }
    Err(Error::Forbidden(format!(
        "{} does not own {}; that takes the role `admin`, or `deploy = true` and the name among its `agents`",
        caller.id,
        quoted(name)
    )))
}

impl Gateway {
    pub async fn owned(&self, caller: &Caller, name: &str) -> Result<Listed> {
        check_owns(caller, name)?;
        self.services.router.resolve(caller, name).await.map(Listed::new)
    }

    pub async fn begin_upload(&self, caller: &Caller, name: &str) -> Result<Upload> {
        let beginning = async {
            check_owns(caller, name)?;
            Ok(Upload(self.services.directory.begin_upload(name).await?))
        };
        beginning.await.inspect_err(|error| note_refusal(&caller.id, name, error))
    }

    pub async fn deploy(&self, caller: &Caller, Upload(upload): Upload) -> Result<()> {
        let name = upload.name.clone();
        // An upload can take minutes.
        let guard = self.services.permissions.guard_of(caller.principal(), None);
        guard.check(|caller| check_owns(caller, &name))?;
        let owner = caller.clone();
        let coordinator = self.services.coordinator.clone();
        let deployment =
            async move { Ok(upload.finish(&owner, Arrival::DeployedBy(&owner.id), &*coordinator).await?) };
        self.change_agent(caller, &name, "deployed", deployment).await
    }

    /// What a file that is deployed under `name` would get.
    pub async fn inheritance(&self, caller: &Caller, name: &str) -> Result<Inheritance> {
        check_owns(caller, name)?;
        Ok(self.services.directory.inheritance(name).await?)
    }

    pub async fn versions(&self, caller: &Caller, name: &str) -> Result<Versions> {
        check_owns(caller, name)?;
        let directory = &self.services.directory;
        Ok(Versions { kept: directory.versions(name).await?, live: directory.live_digest(name) })
    }

    /// Goes back to the version with this number, or else to the one before. Returns it once it is live.
    pub async fn roll_back(&self, caller: &Caller, name: &str, number: Option<u64>) -> Result<Version> {
        let Upload(mut upload) = self.begin_upload(caller, name).await?;
        let directory = &self.services.directory;
        let (version, file) = directory.earlier_version(name, number).await?;
        upload.write(&file).await?;
        let owner = caller.clone();
        let coordinator = self.services.coordinator.clone();
        let rollback =
            async move { Ok(upload.finish(&owner, Arrival::RestoredBy(&owner.id), &*coordinator).await?) };
        self.change_agent(caller, name, "rolled back", rollback).await?;
        let updated = directory.versions(name).await.unwrap_or_default();
        Ok(updated.into_iter().find(|it| it.digest == version.digest).unwrap_or(version))
    }

    /// Removes the agent, with its state and its versions.
    pub async fn purge(&self, caller: &Caller, name: &str) -> Result<()> {
        check_owns(caller, name).inspect_err(|error| note_refusal(&caller.id, name, error))?;
        let services = self.services.clone();
        let agent = name.to_owned();
        let purge = async move { Ok(services.directory.purge(&agent, &*services.coordinator).await?) };
        self.change_agent(caller, name, "purged", purge).await
    }

    pub async fn undeploy(&self, caller: &Caller, name: &str) -> Result<()> {
        check_owns(caller, name).inspect_err(|error| note_refusal(&caller.id, name, error))?;
        let services = self.services.clone();
        let agent = name.to_owned();
        let removal = async move { Ok(services.directory.undeploy(&agent, &*services.coordinator).await?) };
        self.change_agent(caller, name, "undeployed", removal).await
    }

    /// It goes on if its caller hangs up, so that the log always says who changed an agent.
    async fn change_agent(
        &self,
        caller: &Caller,
        name: &str,
        done: &'static str,
        change: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        let caller = caller.id.clone();
        let agent = name.to_owned();
        let coordinator = self.services.coordinator.clone();
        let changing = tokio::spawn(async move {
            change.await.inspect_err(|error| note_refusal(&caller, &agent, error))?;
            tracing::info!(agent, caller = &*caller, "{done}");
            coordinator.share_agents().await;
            Ok(())
        });
        changing.await.map_err(|_| Error::Stopping)?
    }
}

fn note_refusal(caller: &str, name: &str, error: &Error) {
    tracing::warn!(agent = &*shorten(name, 100), caller, "not changed: {}", printable(&error.to_string()));
}
