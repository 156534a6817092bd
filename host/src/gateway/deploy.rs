//! What only an agent's owners may do: read its settings, replace it and remove it.

use std::sync::Arc;

use super::{Error, Gateway, Result};
use crate::directory::{Agent, Upload};
use crate::model::Caller;
use crate::model::text::{printable, quoted, shorten};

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
    pub async fn owned(&self, caller: &Caller, name: &str) -> Result<Agent> {
        check_owns(caller, name)?;
        self.resolve(caller, name).await
    }

    pub async fn begin_upload(&self, caller: &Caller, name: &str) -> Result<Upload> {
        let begun =
            async { Ok(check_owns(caller, name).map(|()| self.directory.begin_upload(name))?.await?) };
        begun.await.inspect_err(|error| note_refusal(&caller.id, name, error))
    }

    pub async fn deploy(self: &Arc<Self>, caller: &Caller, upload: Upload) -> Result<()> {
        let (name, owner) = (upload.name.clone(), caller.clone());
        // An upload can take minutes.
        self.permissions.guard_of(caller.principal(), None).check(|caller| check_owns(caller, &name))?;
        self.change_agent(caller, &name, "deployed", async move { Ok(upload.finish(&owner).await?) }).await
    }

    pub async fn undeploy(self: &Arc<Self>, caller: &Caller, name: &str) -> Result<()> {
        let (allowed, directory, agent) = (check_owns(caller, name), self.directory.clone(), name.to_owned());
        let removal = async move { Ok(allowed.map(|()| directory.remove_file(&agent))?.await?) };
        self.change_agent(caller, name, "undeployed", removal).await
    }

    /// It goes on if its caller hangs up, so that the log always says who changed an agent.
    async fn change_agent(
        self: &Arc<Self>,
        caller: &Caller,
        name: &str,
        done: &'static str,
        change: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        let (gateway, caller, agent) = (self.clone(), caller.id.clone(), name.to_owned());
        let changing = tokio::spawn(async move {
            change.await.inspect_err(|error| note_refusal(&caller, &agent, error))?;
            tracing::info!(agent, caller = &*caller, "{done}");
            gateway.spread().await;
            Ok(())
        });
        changing.await.map_err(|_| Error::Stopping)?
    }
}

fn note_refusal(caller: &str, name: &str, error: &Error) {
    tracing::warn!(agent = &*shorten(name, 100), caller, "not changed: {}", printable(&error.to_string()));
}
