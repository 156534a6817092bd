//! What only an agent's owners may do: read its settings, replace it and remove it.

use super::{Gateway, Listed};
use crate::directory;
use crate::error::{Error, Result};
use crate::model::Caller;
use crate::model::text::{printable, quoted, shorten};

/// An agent's file on its way in. Dropping it leaves nothing behind.
pub struct Upload(directory::Upload);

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
        let deployment = async move { Ok(upload.finish(&owner, &*coordinator).await?) };
        self.change_agent(caller, &name, "deployed", deployment).await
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
