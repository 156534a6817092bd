//! Picks up a turn that another driver began: after a restart, on another node, or after a pause.

use futures_util::FutureExt;
use tokio::time::sleep;

use super::{Driver, Stop};
use crate::executor::Agent;
use crate::model::{ErrorCode, Failure, Record, TurnStart};
use crate::store::STORE_RETRY;
use crate::tasks::Storing;
use crate::tasks::context::not_replayable;

/// A turn under which the gateway dies this many times in a row, with no progress, may be the cause.
const MAX_CRASHES: u32 = 5;

impl Driver {
    pub(super) async fn recover(&mut self) -> Result<(), Stop> {
        let record = self.task.record();
        if record.work.child && self.queued(self.is_orphan(&record)).await? {
            return Err(Stop::Cancelled);
        }
        if !record.work.running {
            return Ok(());
        }
        let mut again = self.interrupted()?;
        match &mut again.work.turn {
            Some(turn) => count_crash(turn, record.work.journal.len())?,
            // A turn that starts over has new children.
            None => self.cancel_earlier_children().await,
        }
        Ok(self.commit(again, Storing::Now).await?)
    }

    async fn is_orphan(&self, child: &Record) -> bool {
        loop {
            match self.tasks.is_orphan(child).await {
                Ok(is_orphan) => return is_orphan,
                Err(_) => sleep(STORE_RETRY).await,
            }
        }
    }

    /// Cancels the children that were started before a restart or a pause, which only the store knows of.
    pub(super) async fn cancel_earlier_children(&self) {
        let record = self.task.record();
        // A turn that can't be replayed stores its journal only when it ends.
        let may_have_any = record.work.journal.has_children()
            || record.work.journal.is_full()
            || self.tasks.services.directory.named(&record.summary.agent).is_none_or(|agent| {
                agent.replayable_code().is_none() && !agent.settings().allow.agents.is_empty()
            });
        if may_have_any && let Err(error) = self.tasks.cancel_children(record.summary.id).await {
            tracing::warn!(task = %record.summary.id, "can't cancel its children: {error}");
        }
    }

    /// The agent to run the task's turn on, and what it takes to replay that turn later.
    pub(super) async fn version_for_turn(
        &self,
        agent: Agent,
    ) -> Result<(Agent, Option<Box<TurnStart>>), Stop> {
        let (record, entries, is_full) = {
            let shared = self.task.lock();
            (shared.record.clone(), shared.journal.kept().len(), shared.journal.kept().is_full())
        };
        let code = agent.replayable_code().filter(|_| !is_full);
        let Some(turn) = record.work.turn.clone().filter(|turn| turn.from < entries) else {
            // Nothing of the turn is recorded, so any version may run it.
            return Ok((agent, code.map(|code| TurnStart::of(&record, code, entries).into())));
        };
        if is_full {
            return Err(not_replayable("its journal has passed `limits.journal`").into());
        }
        if code == Some(turn.code) {
            return Ok((agent, Some(turn)));
        }
        let earlier = agent.with_code(turn.code, self.tasks.versions.file(turn.code).boxed());
        let earlier = Box::pin(self.queued(earlier)).await?.map_err(not_replayable)?;
        Ok((earlier, Some(turn)))
    }
}

fn count_crash(turn: &mut TurnStart, entries: usize) -> Result<(), Failure> {
    turn.crashes = if entries > turn.entries_at_crash { 1 } else { turn.crashes + 1 };
    turn.entries_at_crash = entries;
    if turn.crashes < MAX_CRASHES {
        return Ok(());
    }
    let text = format!(
        "the gateway died {MAX_CRASHES} times while this turn ran and made no progress, so it is given up"
    );
    Err(Failure::new(ErrorCode::Interrupted, text))
}
