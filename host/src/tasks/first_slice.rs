//! Begins a task on the time of the caller that waits for it. Most tasks end in that first slice, and
//! then need no entry in the table, no driver and no watcher. Any other gets those when it must wait.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::context::TurnContext;
use super::driver::Driver;
use super::lazy::LazyTask;
use super::live::Spent;
use super::running::RunningTurn;
use super::scheduler::Ticket;
use super::{Launch, Storing, Tasks, Watch};
use crate::error::Result;
use crate::executor::Agent;
use crate::large::lane;
use crate::model::{Outcome, Part, Record, State, Step, TaskWrite, TurnStart};
use crate::turn::Lease;
use crate::wire::mapping;

impl Tasks {
    /// Whether nobody can learn of the task before its outcome.
    pub(super) fn is_unseen(&self, record: &Record, launch: &Launch<'_>) -> bool {
        !launch.is_watched
            && !launch.agent.has_unseen_effects()
            && record.idempotency_key().is_none()
            && !self.services.publisher.has_audience()
    }

    pub(super) async fn run_first_slice(
        self: &Arc<Self>,
        mut record: Record,
        agent: &Agent,
        ticket: Ticket,
        lease: Lease,
    ) -> Result<Watch> {
        let since = Instant::now();
        record.take_step(Step::Started);
        record.work.turn = agent.replayable_code().map(|code| TurnStart::of(&record, code, 0).into());
        let context = TurnContext::new(self.clone(), LazyTask::new(record.into()), agent.clone(), None);
        let RunningTurn { mut context, mut run } = RunningTurn::new(context, lease, None);
        match (&mut run).now_or_never() {
            Some(Ok(Outcome::Completed(parts))) if needs_no_driver(&context, &parts) => {
                drop(run);
                // Whatever else still has the context could yet act for the task.
                match Arc::try_unwrap(context) {
                    Ok(context) => return self.complete(completed(context.task, parts), ticket, since).await,
                    Err(shared) => context = shared,
                }
                run = Box::pin(std::future::ready(Ok(Outcome::Completed(parts))));
            }
            Some(ending) => run = Box::pin(std::future::ready(ending)),
            None => {}
        }
        let task = context.task.tracked(self).clone();
        let watch = Watch::new(&task);
        let mut driver = Driver::new(self, task, ticket, Storing::IfStored);
        driver.take_over(RunningTurn { context, run }, since);
        lane::spawn(driver.drive());
        Ok(watch)
    }

    async fn complete(self: &Arc<Self>, record: Record, mut ticket: Ticket, since: Instant) -> Result<Watch> {
        // It gives up its slot, but counts as queued until it is stored.
        ticket.requeue(None, 0);
        let tasks = self.clone();
        let stored = Uncancellable::new(async move {
            lane::enter_for(record.size()).await;
            let write = TaskWrite::new(record, None);
            let record = write.record.clone();
            // If this fails, nobody knows of the task and it has done nothing, so its caller is refused.
            tasks.services.store.put_task(write).await?;
            drop(ticket);
            tasks.observer.settled(&record, since.elapsed());
            tasks.services.publisher.announce(&record, mapping::response_event);
            Ok(Watch::of_ended(record))
        });
        stored.await
    }
}

/// Whether all that is left of a turn that ended with `parts` is to store it.
fn needs_no_driver(context: &TurnContext, parts: &[Part]) -> bool {
    let mut spent = context.task.if_live().map_or_else(Spent::default, |task| task.lock().spent);
    spent.add_parts(parts, context.agent.settings().limits.output).is_ok()
        && !context.task.is_tracked()
        && !context.is_interrupted()
        && context.task.record().reply_topic().is_none()
}

fn completed(task: LazyTask, mut parts: Vec<Part>) -> Record {
    let live = task.if_live().cloned();
    let mut record = task.into_record();
    record.move_to(State::Completed);
    if let Some(live) = live {
        let mut shared = live.lock();
        record = shared.with_journal(record);
        record.work.agent_log = shared.agent_log.take();
        record.work.output = std::mem::take(&mut shared.output);
    }
    record.work.output.parts.append(&mut parts);
    record
}

/// Work that its caller runs, and that goes on by itself if the caller goes away.
struct Uncancellable<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send> Uncancellable<T> {
    fn new(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(Box::pin(work)))
    }
}

impl<T: Send> Future for Uncancellable<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let Some(work) = &mut self.0 else { return Poll::Pending };
        let output = ready!(work.poll_unpin(cx));
        self.0 = None;
        Poll::Ready(output)
    }
}

impl<T: Send> Drop for Uncancellable<T> {
    fn drop(&mut self) {
        if let Some(work) = self.0.take()
            && Handle::try_current().is_ok()
        {
            lane::spawn(work);
        }
    }
}
