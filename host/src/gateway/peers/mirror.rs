//! A mirror stands in for a task that another node owns, so that it is watched, answered and
//! cancelled like one of this node's. It lasts while anyone here holds it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::follow::HOLD;
use super::{ASK, Peers, TAKEOVER_WAIT};
use crate::cluster::{News, Place, Refusal, Request, Unanswered};
use crate::gateway::live::{Answering, Live, Order};
use crate::gateway::{Error, Gateway, Result, Watch};
use crate::model::{Message, Record};
use crate::store::StoreError;

/// Between looks at a task that has no owner who answers.
const RETRY: Duration = Duration::from_millis(250);
/// How long a new watcher waits for the output so far, rather than get it as chunks.
const FIRST_NEWS: Duration = Duration::from_secs(1);

impl Peers {
    /// For an unfinished task that was just read from the store.
    pub async fn mirror(self: &Arc<Self>, record: Arc<Record>) -> Result<Arc<Live>> {
        let open = self.mirrors.get(&record.summary.id).and_then(|mirror| mirror.upgrade());
        if let Some(mirror) = open
            && mirror.reaching(record.revision).await.revision >= record.revision
            && !mirror.lock().closed
        {
            return Ok(mirror);
        }
        let mirror = Live::new(record);
        let _ = timeout(FIRST_NEWS, self.reflect(&mirror)?).await;
        Ok(mirror)
    }

    /// Keeps `task` in step with its owner from now on. The result stirs once it has caught up.
    pub fn reflect(self: &Arc<Self>, task: &Arc<Live>) -> Result<oneshot::Receiver<()>> {
        let (peers, gateway, task, id) =
            (self.clone(), self.gateway()?, task.clone(), task.record().summary.id);
        let (catching_up, caught_up) = oneshot::channel();
        task.lock().stored = true;
        self.mirrors.insert(id, Arc::downgrade(&task));
        tokio::spawn(async move {
            let work = async {
                tokio::select! {
                    () = async {
                        peers.copy(&gateway, &task, catching_up).await;
                        task.until(|shared| (!matches!(shared.answer, Answering::BeingStored)).then_some(())).await;
                    } => {}
                    () = peers.pass_on_cancel(&task) => {}
                    () = peers.pass_on_answers(&task) => {}
                }
            };
            gateway.unless_halted(work).await;
            peers.mirrors.remove_if(&id, |_, listed| listed.as_ptr() == Arc::as_ptr(&task));
            task.close();
        });
        Ok(caught_up)
    }

    async fn copy(&self, gateway: &Gateway, task: &Arc<Live>, catching_up: oneshot::Sender<()>) {
        let (mut place, mut catching_up) = (None::<Place>, Some(catching_up));
        loop {
            let record = task.record();
            if record.summary.state.is_final() || self.is_abandoned(task) {
                return;
            }
            let (id, revision, messages) = (record.summary.id, record.revision, record.work.messages.len());
            let request = Request::Follow { task: id, revision, messages, place };
            let news = match record.work.owner {
                Some(owner) => {
                    self.cluster.ask::<Option<News>>(owner, &request, HOLD + RETRY * 4).await.ok().flatten()
                }
                None => None,
            };
            if let Some(news) = news {
                let (is_cut, is_new_log) =
                    (news.is_cut, place.replace(news.place).is_none_or(|old| old.log != news.place.log));
                task.update(|shared| shared.take_news(news, is_new_log));
                catching_up.take_if(|_| !is_cut);
                continue;
            }
            match gateway.store.task(id).await {
                Ok(Some(stored)) if stored.revision > revision => {
                    if stored.work.owner != record.work.owner || stored.summary.state.is_settled() {
                        place = None;
                    }
                    task.update(|shared| shared.take_record(stored));
                }
                Ok(None) => return task.lock().trouble = Some(StoreError::Conflict),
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
        let (began, messages) = (Instant::now(), asking.work.messages.len());
        let request =
            Request::Answer { task: asking.summary.id, revision: asking.revision, messages, message };
        loop {
            self.cluster.store.link.check()?;
            let Record { summary, work, .. } = &*task.record();
            let answered = match work.owner {
                _ if summary.state.is_final() => return Err(Error::NotWaiting(summary.state)),
                Some(owner) => self.cluster.ask::<Arc<Record>>(owner, &request, ASK).await,
                None => Err(Unanswered::Absent),
            };
            match answered {
                Err(Unanswered::Absent | Unanswered::Refused(Refusal::Moving))
                    if began.elapsed() < TAKEOVER_WAIT =>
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
