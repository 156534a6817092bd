//! A mirror stands in for a task that another node owns, so that it is watched, answered and
//! cancelled like one of this node's. It lasts while anyone here holds it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::message::{Refusal, Request};
use super::transport::Unanswered;
use super::{Cluster, REQUEST_TIMEOUT, TAKEOVER_TIMEOUT};
use crate::error::{Error, Result, StoreError};
use crate::model::{Message, Record};
use crate::store::TaskStore;
use crate::tasks::{Answering, Live, LogUpdate, MAX_HOLD, Order, Watch};

/// Between looks at a task that has no owner who answers.
const RETRY: Duration = Duration::from_millis(250);
/// How long a new watcher waits for the output so far, rather than get it as chunks.
const CATCH_UP_TIME: Duration = Duration::from_secs(1);

impl Cluster {
    /// For an unfinished task that was just read from the store.
    pub(super) async fn mirror(&self, record: Arc<Record>) -> Arc<Live> {
        let open = self.mirrors.get(&record.summary.id).and_then(|mirror| mirror.upgrade());
        if let Some(mirror) = open
            && mirror.reaching(record.revision).await.revision >= record.revision
            && !mirror.lock().closed
        {
            return mirror;
        }
        let mirror = Live::new(record);
        let _ = timeout(CATCH_UP_TIME, self.start_mirroring(&mirror)).await;
        mirror
    }

    /// Keeps `task` in step with its owner from now on. The result resolves once it has caught up.
    pub(super) fn start_mirroring(&self, task: &Arc<Live>) -> oneshot::Receiver<()> {
        let (catching_up, caught_up) = oneshot::channel();
        let Some(cluster) = self.this.upgrade() else {
            task.close();
            return caught_up;
        };
        let task = task.clone();
        let id = task.record().summary.id;
        task.lock().stored = true;
        self.mirrors.insert(id, Arc::downgrade(&task));
        tokio::spawn(async move {
            let copying = async {
                cluster.copy(&task, catching_up).await;
                task.until(|shared| (!matches!(shared.answer, Answering::BeingStored)).then_some(())).await;
            };
            tokio::select! {
                () = copying => {}
                () = cluster.pass_on_cancel(&task) => {}
                () = cluster.pass_on_answers(&task) => {}
                () = cluster.left.cancelled() => {}
            }
            cluster.mirrors.remove_if(&id, |_, listed| listed.as_ptr() == Arc::as_ptr(&task));
            task.close();
        });
        caught_up
    }

    async fn copy(&self, task: &Arc<Live>, catching_up: oneshot::Sender<()>) {
        let mut catching_up = Some(catching_up);
        let mut position = None;
        loop {
            let record = task.record();
            if record.summary.state.is_final() || self.is_abandoned(task) {
                return;
            }
            let Record { summary, revision, work } = &*record;
            let request = Request::Follow {
                task: summary.id,
                revision: *revision,
                messages: work.messages.len(),
                position,
            };
            let update: Option<LogUpdate> = match work.owner {
                Some(owner) => {
                    self.transport.ask(owner, &request, MAX_HOLD + RETRY * 4).await.unwrap_or(None)
                }
                None => None,
            };
            if let Some(update) = update {
                let before = position.replace(update.position);
                let has_more = update.has_more;
                task.update(|shared| shared.apply_update(update, before));
                catching_up.take_if(|_| !has_more);
                continue;
            }
            match self.store.task(summary.id).await {
                Ok(Some(stored)) if stored.revision > *revision => {
                    if stored.work.owner != work.owner || stored.summary.state.is_settled() {
                        position = None;
                    }
                    task.update(|shared| shared.apply_record(stored));
                }
                Ok(None) => {
                    task.lock().last_error = Some(StoreError::Conflict);
                    return;
                }
                _ => {
                    catching_up = None;
                    sleep(RETRY).await;
                }
            }
        }
    }

    /// Under the table's lock, so that nobody picks it up meanwhile.
    fn is_abandoned(&self, task: &Arc<Live>) -> bool {
        let id = task.record().summary.id;
        let _listed = self.mirrors.get_mut(&id);
        let is_idle = Arc::strong_count(task) == 1 && task.lock().order != Some(Order::Cancel);
        task.lock().closed |= is_idle;
        is_idle
    }

    /// The order is repeated until the task ends, since its owner may change.
    async fn pass_on_cancel(&self, task: &Live) {
        while task.lock().order != Some(Order::Cancel) {
            task.ordered.notified().await;
        }
        loop {
            let record = task.record();
            let _ = self.ask::<()>(record.work.owner, &Request::Cancel { task: record.summary.id }).await;
            sleep(RETRY).await;
        }
    }

    async fn pass_on_answers(&self, task: &Arc<Live>) {
        loop {
            let (message, reply) = task.offered_answer().await;
            let watch = Watch::new(task);
            let answered = self.pass_on_answer(task, watch.opening(), message).await;
            // The answer stands even if its sender has hung up.
            let _ = reply.send(answered.map(|answered| watch.past_answer(answered)));
            task.update(|shared| shared.answer = Answering::None);
        }
    }

    /// It is sent again only while it has certainly not been taken.
    async fn pass_on_answer(
        &self,
        task: &Live,
        asking: &Record,
        message: Box<Message>,
    ) -> Result<Arc<Record>> {
        let began = Instant::now();
        let messages = asking.work.messages.len();
        let request =
            Request::Answer { task: asking.summary.id, revision: asking.revision, messages, message };
        loop {
            self.store.link.check()?;
            let Record { summary, work, .. } = &*task.record();
            let answered = match work.owner {
                _ if summary.state.is_final() => return Err(Error::NotWaiting(summary.state)),
                Some(owner) => self.transport.ask::<Arc<Record>>(owner, &request, REQUEST_TIMEOUT).await,
                None => Err(Unanswered::Absent),
            };
            match answered {
                Err(Unanswered::Absent | Unanswered::Refused(Refusal::Moving))
                    if began.elapsed() < TAKEOVER_TIMEOUT =>
                {
                    sleep(RETRY).await
                }
                answered => {
                    let answered = answered?;
                    task.reaching(answered.revision).await;
                    return Ok(answered);
                }
            }
        }
    }
}
