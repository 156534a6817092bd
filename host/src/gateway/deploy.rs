//! What only an agent's owners may do: read its settings, replace it and remove it.

use super::{Error, Gateway, Result};
use crate::directory::{Agent, Upload};
use crate::model::Caller;
use crate::model::text::quoted;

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
        check_owns(caller, name)?;
        Ok(self.directory.begin_upload(name).await?)
    }

    pub async fn deploy(&self, caller: &Caller, upload: Upload) -> Result<()> {
        let agent = upload.name.clone();
        upload.finish().await?;
        self.spread().await;
        tracing::info!(agent, caller = &*caller.id, "deployed");
        Ok(())
    }

    pub async fn undeploy(&self, caller: &Caller, agent: &str) -> Result<()> {
        check_owns(caller, agent)?;
        self.directory.remove_file(agent).await?;
        self.spread().await;
        tracing::info!(agent, caller = &*caller.id, "undeployed");
        Ok(())
    }
}
