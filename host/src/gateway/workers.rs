//! What a remote agent's workers may do: register its card, take its tasks, and report on them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::Gateway;
use crate::error::{CardError, Error, Result};
use crate::executor::Agent;
use crate::executor::worker::{Assignment, Remote};
use crate::model::text::{quoted, shorten};
use crate::model::{Caller, Failure, Identity, Json, Outcome, Registration, Report};
use crate::wire;
use crate::wire::worker::Answer;

/// What a worker asks of its inbox.
pub struct Poll {
    pub wait: Duration,
    /// Whether it acknowledges a task before it starts, so that one whose reply is lost can go to another.
    pub acks: bool,
    /// Counts against the worker's own concurrency, and is let go with the task.
    pub permit: Option<OwnedSemaphorePermit>,
}

impl Gateway {
    pub async fn register(&self, caller: &Caller, card: Registration) -> Result<()> {
        check_serves(caller, &card.identity)?;
        let card = Registration { founder: Some(caller.id.clone()), ..card };
        let directory = self.services.directory.clone();
        self.change_card(async move { directory.register(card).await }).await
    }

    pub async fn deregister(&self, caller: &Caller, identity: Identity) -> Result<()> {
        check_serves(caller, &identity)?;
        let directory = self.services.directory.clone();
        self.change_card(async move { directory.deregister(&identity).await }).await
    }

    /// The change goes on if its caller hangs up, so that the store and the directory agree.
    async fn change_card(
        &self,
        change: impl Future<Output = Result<(), CardError>> + Send + 'static,
    ) -> Result<()> {
        tokio::spawn(change).await.map_err(|_| Error::Stopping)??;
        self.services.coordinator.share_agents().await;
        Ok(())
    }

    pub async fn publish_methods(&self, caller: &Caller, agent: &str, methods: Vec<Json>) -> Result<()> {
        let (remote, _) = self.served(caller, agent)?;
        let card = wire::with_skills(&remote.registration, methods).map_err(CardError::Unusable)?;
        self.register(caller, card).await
    }

    pub fn heartbeat(&self, caller: &Caller, identity: &Identity) -> Result<()> {
        check_serves(caller, identity)?;
        Ok(self.services.directory.heartbeat(identity)?)
    }

    /// Gives the agent's full id. A worker that goes on by that never serves the name's next holder.
    pub fn record_poll(&self, caller: &Caller, agent: &str) -> Result<String> {
        let current_permissions = self.services.permissions.of(&caller.principal())?;
        self.served(caller, agent)?;
        let (remote, _) = self.served(&current_permissions, agent)?;
        if remote.record_poll() {
            self.services.directory.notify_changed();
        }
        Ok(remote.registration.identity.to_string())
    }

    /// Waits for a task.
    pub async fn take_task(&self, caller: &Caller, agent: &str, poll: Poll) -> Result<Option<Assignment>> {
        let id = self.record_poll(caller, agent)?;
        let may_serve = |caller: &Caller| self.served(caller, &id).map(drop);
        let waiting = self.wait_for_task(caller, &id, poll.wait, poll.permit);
        let taken = self.services.permissions.guard(caller).allowing(may_serve, waiting).await??;
        match &taken {
            // This worker may start without a word, so the task counts as begun from here on.
            Some(assignment) if !poll.acks => match self.progress(caller, &assignment.id, Vec::new()).await {
                Err(Error::TooLate) => Ok(None),
                acknowledged => acknowledged.map(|()| taken),
            },
            _ => Ok(taken),
        }
    }

    async fn wait_for_task(
        &self,
        caller: &Caller,
        id: &str,
        wait: Duration,
        mut permit: Option<OwnedSemaphorePermit>,
    ) -> Result<Option<Assignment>> {
        let services = &self.services;
        let deadline = Instant::now() + wait;
        loop {
            let (_, agent) = self.served(caller, id)?;
            self.record_poll(caller, id)?;
            // A stored task is safer waiting for the next start than starting now.
            if self.is_stopping() && (services.store.is_durable() || self.tasks.count() == 0) {
                return Err(Error::Stopping);
            }
            let inbox = services.directory.inboxes().of(agent.name());
            let mut changed = std::pin::pin!(inbox.changed());
            changed.as_mut().enable();
            let concurrency = agent.settings().limits.concurrency;
            if let Some(node) = inbox.take_node_to_ask(concurrency) {
                match services.coordinator.take_task_from(node, agent.name(), &mut permit).await {
                    Some(assignment) => return Ok(Some(assignment)),
                    None => continue,
                }
            }
            if let Some(assignment) = inbox.assign(concurrency, &mut permit).await {
                return Ok(Some(assignment));
            }
            services.coordinator.check_connected()?;
            if Instant::now() >= deadline {
                return Ok(None);
            }
            // An open poll is a heartbeat for as long as it lasts.
            let next_heartbeat = Instant::now() + services.directory.card_ttl() / 3;
            let pause = timeout_at(deadline.min(next_heartbeat), changed);
            if self.unless_halted(pause).await.is_none() {
                return Err(Error::Stopping);
            }
        }
    }

    /// Adds to a task's log, as `output.status` and `output.chunk` do.
    pub async fn progress(&self, caller: &Caller, id: &str, reports: Vec<Report>) -> Result<()> {
        self.report(caller, id, reports, None).await
    }

    /// Returns once the outcome is stored.
    pub async fn complete(&self, caller: &Caller, id: &str, answer: Answer) -> Result<()> {
        let artifacts = answer.artifacts.into_iter().map(Report::Artifact).collect();
        self.report(caller, id, artifacts, Some(answer.outcome)).await
    }

    async fn report(
        &self,
        caller: &Caller,
        id: &str,
        reports: Vec<Report>,
        outcome: Option<Result<Outcome, Failure>>,
    ) -> Result<()> {
        if let Some(open) = self.services.directory.inboxes().assignment(id) {
            self.hear_report(caller, open.agent())?;
            return open.report(reports, outcome).await;
        }
        let task = Assignment::task_of(id).ok_or(Error::NoSuchTask)?;
        let record = self.tasks.record(task).await?.ok_or(Error::NoSuchTask)?;
        self.hear_report(caller, &record.summary.agent)?;
        self.services.coordinator.forward_report(&record, id, reports, outcome).await
    }

    /// To a caller that may not serve the agent, its tasks don't exist.
    fn hear_report(&self, caller: &Caller, agent: &str) -> Result<()> {
        let (remote, _) = self.served(caller, agent).map_err(|_| Error::NoSuchTask)?;
        remote.hear();
        Ok(())
    }

    /// The remote agent that `target` names, if the caller may serve it.
    fn served(&self, caller: &Caller, target: &str) -> Result<(Arc<Remote>, Agent)> {
        let directory = &self.services.directory;
        let Some(agent) = directory.known_as(target).or_else(|| directory.named(&target.replace('.', "-")))
        else {
            let name = Identity::parse(target).map_or_else(|| target.to_owned(), |identity| identity.name());
            check_serves_name(caller, &name, target)?;
            return Err(CardError::Unknown(quoted(target)).into());
        };
        check_serves_name(caller, agent.name(), target)?;
        // The name may have changed hands between the two look-ups.
        let remote =
            directory.remote(agent.name()).filter(|remote| remote.registration.holder() == agent.holder());
        match remote {
            Some(remote) => Ok((remote, agent)),
            None if agent.registration().is_some() => Err(CardError::Unknown(quoted(target)).into()),
            None => Err(CardError::IsWasm(agent.name().to_string()).into()),
        }
    }
}

fn check_serves(caller: &Caller, identity: &Identity) -> Result<()> {
    identity.check().map_err(Error::Invalid)?;
    check_serves_name(caller, &identity.name(), &identity.name())
}

/// The refusal repeats only what the caller `typed`, which may be a card's name.
fn check_serves_name(caller: &Caller, name: &str, typed: &str) -> Result<()> {
    if caller.may_serve(name) {
        return Ok(());
    }
    let name = shorten(typed, 200);
    Err(Error::Forbidden(format!(
        "{} may not serve {name}; that takes the role `worker`, and {name} among its `agents`",
        caller.id
    )))
}
