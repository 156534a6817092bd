//! Starts agents' scheduled tasks.
//!
//! Every node that has a schedule works out the same next time from the stored last one, and that time
//! is the task's idempotency key. So each time makes one task, whichever nodes try.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::Shared;
use crate::config::Schedule;
use crate::error::{Error, Result};
use crate::executor::Agent;
use crate::model::{Caller, TaskId, now_millis};
use crate::store::Metadata;
use crate::tasks::{NewTask, Submission, Target};

/// The wall clock may be set, or the machine suspended, so no wait is longer than this.
const LONGEST_WAIT: u64 = 30_000;
const RETRY: u64 = 1000;

pub struct Schedules(pub(super) Arc<Shared>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Progress {
    /// The schedule's times as they were. If they change, it begins anew, with nothing missed.
    times: String,
    /// Its latest time that has been dealt with.
    last: u64,
    task: Option<TaskId>,
}

/// A schedule, as an operator is shown it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleStatus {
    agent: Arc<str>,
    name: String,
    times: String,
    skill: Option<String>,
    next_run: Option<u64>,
    last_task_id: Option<TaskId>,
}

fn key(agent: &Agent, schedule: &Schedule) -> String {
    format!("{}/{}", agent.name(), schedule.name)
}

impl Schedules {
    fn stored(&self) -> Metadata<'_, Progress> {
        Metadata::new(&*self.0.services.store, "schedules")
    }

    /// Runs until it is dropped.
    pub async fn run(&self) {
        let directory = &self.0.services.directory;
        directory.ready().await;
        let mut changes = directory.changes();
        // When each schedule is next looked at.
        let mut due = HashMap::new();
        loop {
            let mut wake_at = now_millis() + LONGEST_WAIT;
            for agent in directory.all() {
                for schedule in &agent.settings().schedules {
                    let due = due.entry(key(&agent, schedule)).or_insert(0);
                    if *due <= now_millis() {
                        *due = self.advance(&agent, schedule).await.unwrap_or_else(|error| {
                            tracing::debug!(
                                agent = &**agent.name(),
                                "the schedule {} must wait: {error}",
                                schedule.name
                            );
                            now_millis() + RETRY
                        });
                    }
                    wake_at = wake_at.min(*due);
                }
            }
            let wait = Duration::from_millis(wake_at.saturating_sub(now_millis()));
            if tokio::time::timeout(wait, changes.changed()).await.is_ok() {
                due.clear();
            }
        }
    }

    /// Starts its task if that is due. Gives the time at which to look again.
    async fn advance(&self, agent: &Agent, schedule: &Schedule) -> Result<u64> {
        let key = key(agent, schedule);
        let stored = self.stored().get(&key).await?;
        let now = now_millis();
        let next = match stored.clone() {
            Some(progress) if progress.times == schedule.description => {
                let due = schedule.next_after(progress.last).unwrap_or(u64::MAX);
                if due > now {
                    return Ok(due);
                }
                let task = self.start(agent, schedule, due, progress.task).await?;
                Progress { last: schedule.caught_up(due, now), task, ..progress }
            }
            earlier => Progress {
                times: schedule.description.clone(),
                last: now,
                task: earlier.and_then(|it| it.task),
            },
        };
        // If another node was first, the next look goes by what that stored.
        self.stored().swap(&key, stored.as_ref(), Some(&next)).await?;
        Ok(now)
    }

    /// Gives the schedule's latest task, which is still the `previous` one if this time is passed over.
    async fn start(
        &self,
        agent: &Agent,
        schedule: &Schedule,
        due: u64,
        previous: Option<TaskId>,
    ) -> Result<Option<TaskId>> {
        let tasks = &self.0.tasks;
        let name = &**agent.name();
        if let Some(id) = previous
            && tasks.record(id).await?.is_some_and(|task| !task.summary.state.is_final())
        {
            tracing::info!(agent = name, task = %id, "the schedule {} skips a run, since its last has not ended", schedule.name);
            return Ok(previous);
        }
        let caller =
            Caller { agents: vec![WildMatch::new(name)], ..Caller::named(format!("agent:{name}").into()) };
        let task =
            NewTask { skill: schedule.skill.clone(), scheduled: true, ..NewTask::message_to(name.into()) };
        let mut submission = Submission::new(Target::New(task), vec![schedule.message.clone()]);
        submission.returns_id_early = true;
        submission.idempotency_key = Some(format!("\nschedule/{}/{due}", schedule.name));
        submission.add_extra("schedule", crate::model::Json::of(&schedule.name));
        match tasks.submit(&caller, submission).await {
            Ok(watch) => Ok(Some(watch.id())),
            Err(error @ (Error::Busy(_) | Error::Stopping | Error::Store(_))) => Err(error),
            Err(error) => {
                tracing::warn!(agent = name, "the schedule {} can't start its task: {error}", schedule.name);
                Ok(previous)
            }
        }
    }

    pub async fn of(&self, agent: &Agent) -> Result<Vec<ScheduleStatus>> {
        let mut all = Vec::new();
        for schedule in &agent.settings().schedules {
            let stored = self.stored().get(&key(agent, schedule)).await?;
            let last = stored.as_ref().filter(|it| it.times == schedule.description).map(|it| it.last);
            all.push(ScheduleStatus {
                agent: agent.name().clone(),
                name: schedule.name.clone(),
                times: schedule.description.clone(),
                skill: schedule.skill.clone(),
                next_run: schedule.next_after(last.unwrap_or_else(now_millis)),
                last_task_id: stored.and_then(|it| it.task),
            });
        }
        Ok(all)
    }
}
