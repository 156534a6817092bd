//! Admission: every task, and every answer to a task's question, comes in here.

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::task::Poll;

use futures_util::TryFutureExt;
use tokio::sync::{Mutex, MutexGuard};

use super::context::Children;
use super::{Launch, NewTask, Storing, Submission, Target, Tasks, Watch, approvals, arguments};
use crate::access::{Addressed, check_publishes};
use crate::error::{Error, Result};
use crate::executor::Agent;
use crate::large::lane;
use crate::model::text::quoted;
use crate::model::{
    Caller, Idempotency, Message, Principal, Record, State, Summary, TaskId, Work, now_millis,
};
use crate::outbound::traces;

const MAX_MESSAGES: usize = 1000;
const MAX_HISTORY: usize = 64 << 20;

/// Repeats that arrive together share a lock, so that only the first makes a task.
pub struct KeyLocks {
    locks: Vec<Mutex<()>>,
    hasher: RandomState,
}

impl Default for KeyLocks {
    fn default() -> Self {
        Self { locks: (0..1024).map(|_| Mutex::new(())).collect(), hasher: RandomState::new() }
    }
}

impl KeyLocks {
    async fn lock(&self, caller: &str, key: &str) -> MutexGuard<'_, ()> {
        self.locks[self.hasher.hash_one((caller, key)) as usize % self.locks.len()].lock().await
    }
}

impl Tasks {
    /// Starts or continues a task. The watch is attached before the agent can answer.
    pub fn submit(
        self: &Arc<Self>,
        caller: &Caller,
        submission: Submission,
    ) -> impl Future<Output = Result<Watch>> {
        self.admit(caller, submission, None).inspect_err(|error| self.observer.refused(error))
    }

    /// With `siblings`, the task is a child of the turn that has them.
    pub(super) async fn admit(
        self: &Arc<Self>,
        caller: &Caller,
        mut submission: Submission,
        siblings: Option<&Children>,
    ) -> Result<Watch> {
        submission.check()?;
        if let Target::New(task @ NewTask { sequence: Some(_), .. }) = &mut submission.target {
            // A stream is stored before its first task is routed, so a name that leads nowhere stops here.
            let router = &self.services.router;
            if router.permitted(caller, &task.agent).await?.is_none() && !router.may_be_routed(&task.agent) {
                return Err(router.unknown(caller, &task.agent));
            }
            submission.idempotency_key = Box::pin(self.streams.join(self, caller, task)).await?;
        }
        let storing = if submission.returns_id_early { Storing::Now } else { Storing::IfStored };
        let is_watched = submission.returns_id_early || submission.wants_updates;
        let (target, message) = submission.into_message();
        let (key_lock, first) = match &message.idempotency {
            Some(idempotency) => {
                let key_lock = self.key_locks.lock(&caller.id, &idempotency.key).await;
                (Some(key_lock), Box::pin(self.repeated(caller, &target, idempotency)).await?)
            }
            None => (None, None),
        };
        let watch = match first {
            Some(first) if storing == Storing::Now => self.ensure_stored(&first).await.map(|()| first)?,
            Some(first) => first,
            None if self.is_stopping() && siblings.is_none() => return Err(Error::Stopping),
            None => {
                behind_other_work().await;
                lane::enter_for(message.size()).await;
                match target {
                    Target::New(task) => {
                        let (agent, record) = self.accept(caller, task, message, siblings.is_some()).await?;
                        let launch = Launch { agent, storing, is_watched, caller: Some(caller), siblings };
                        self.services.coordinator.place(self, record, launch).await?
                    }
                    Target::Answer(id) => Box::pin(self.answer(caller, id, message)).await?,
                }
            }
        };
        drop(key_lock);
        // The wait for a commit has the same effect.
        if !self.services.store.is_durable() {
            behind_other_work().await;
        }
        if storing == Storing::Now {
            watch.task().until_stored().await?;
        }
        Ok(watch)
    }

    /// The task that an earlier copy of this request made or answered.
    async fn repeated(
        self: &Arc<Self>,
        caller: &Caller,
        target: &Target,
        request: &Idempotency,
    ) -> Result<Option<Watch>> {
        let Idempotency { key, fingerprint } = request;
        let task = match target {
            Target::Answer(id) => Some(self.find(caller, *id).await?),
            Target::New(_) => self.by_key(&caller.id, key).await?,
        };
        let Some(task) = task else { return Ok(None) };
        let record = task.record();
        let mut earlier = record.work.messages.iter().filter_map(|message| message.idempotency.as_ref());
        match earlier.find(|earlier| earlier.key == *key) {
            Some(earlier) if earlier.fingerprint == *fingerprint => Ok(Some(Watch::new(&task))),
            Some(_) => Err(match &record.work.sequence {
                Some(sequence) => Error::Invalid(format!(
                    "number {} of this stream came before with another body",
                    sequence.number
                )),
                None => Error::KeyReused,
            }),
            None => Ok(None),
        }
    }

    /// Chooses the new task's agent, and makes its first record.
    async fn accept(
        self: &Arc<Self>,
        caller: &Caller,
        new: NewTask,
        mut message: Message,
        child: bool,
    ) -> Result<(Agent, Record)> {
        let NewTask {
            agent: target,
            principal,
            method,
            skill,
            context_id,
            parent_id,
            depth,
            attributes,
            requester,
            sequence,
            scheduled,
            allowances,
            trace,
        } = new;
        let id = TaskId::generate();
        let context: &(dyn Display + Sync) = match &context_id {
            Some(context) => context,
            None => &id,
        };
        let addressed = Addressed {
            target: &target,
            method: &method,
            attributes: attributes.as_ref(),
            requester: requester.as_deref(),
            seq: sequence.as_ref().map(|it| it.number),
            context,
        };
        let agent = self.services.router.route(caller, addressed).await?;
        if let Some(topic) = requester.as_ref().and_then(|requester| requester.reply_to.as_ref()) {
            check_publishes(caller, topic)?;
        }
        if skill.is_some() || !agent.card().schemas.is_empty() {
            Box::pin(arguments::fit(agent.card(), &method, skill.as_deref(), &mut message.parts)).await?;
        }
        let parent_id = match parent_id {
            Some(parent_id) if !child => Box::pin(self.unless_foreign(caller, parent_id)).await?,
            own => own,
        };
        let asked_for = if target == **agent.name() { target } else { self.services.router.name_of(&target) };
        let principal = principal.map_or_else(|| caller.principal().without_key_fingerprint(), |it| *it);
        let now = now_millis();
        let summary = Summary {
            id,
            agent: agent.name().clone(),
            routed_from: (asked_for != **agent.name()).then(|| asked_for.into()),
            caller: caller.id.clone(),
            context_id: context_id.map(Into::into),
            parent_id: parent_id.map(Into::into),
            state: State::Submitted,
            failure: None,
            created_at: now,
            updated_at: now,
        };
        let messages = vec![Arc::new(message)];
        let traced = traces::begin(trace.map(|trace| *trace).or_else(|| caller.trace.clone())).map(Arc::new);
        let work = Work {
            method,
            skill,
            holder: Some(agent.holder()),
            principal: (principal != Principal::named(caller.id.clone())).then(|| principal.into()),
            depth,
            child,
            requester,
            sequence,
            traced,
            scheduled,
            allowances: allowances.into(),
            messages,
            ..Work::default()
        };
        let mut record = Record { summary, revision: 0, work };
        if approvals::is_needed(&agent, &record) {
            Box::pin(self.request_approval(&mut record)).await?;
        }
        Ok((agent, record))
    }

    /// A parent may be any text, such as an id from another system, but not another caller's task.
    async fn unless_foreign(&self, caller: &Caller, parent_id: String) -> Result<Option<String>> {
        let parent = match TaskId::parse(&parent_id) {
            Some(id) if !caller.is_admin() => self.record(id).await?,
            _ => None,
        };
        Ok(parent.is_none_or(|parent| caller.may_change(&parent.summary)).then_some(parent_id))
    }

    async fn answer(self: &Arc<Self>, caller: &Caller, id: TaskId, mut message: Message) -> Result<Watch> {
        let task = self.find_to_change(caller, id).await?;
        let record = task.record();
        if record.summary.state != State::InputRequired {
            return Err(Error::NotWaiting(record.summary.state));
        }
        self.check_answer(caller, &record).await?;
        if record.work.messages.len() >= MAX_MESSAGES
            || record.size() - record.work.journal.size() + message.size() > MAX_HISTORY
        {
            let text =
                format!("a task's history may hold {MAX_MESSAGES} messages and 64MiB; start a new task");
            return Err(Error::TooLarge(text));
        }
        message.by = Some(caller.id.clone());
        task.hand_answer(&record, message.into()).await
    }

    /// An answer needs the permission that its task did, and goes only to the agent that asked.
    async fn check_answer(&self, caller: &Caller, asking: &Record) -> Result<()> {
        let name = &asking.summary.agent;
        let asked_for = asking.summary.addressed_to();
        let names = match asking.work.route_is_unknown || asking.work.holder.is_none() {
            true => self.services.router.names_for(&asking.summary),
            false => vec![asked_for.to_owned()],
        };
        if !names.iter().any(|name| caller.may_call(name)) {
            return Err(Error::Forbidden(format!("{} may not call {}", caller.id, quoted(asked_for))));
        }
        match self.services.directory.resolve(name).await {
            Some(agent) if agent.is_for(asking) => Ok(()),
            Some(_) => Err(Error::UnknownAgent(format!(
                "the agent that asked is gone, and another has the name {}; start a new task",
                quoted(name)
            ))),
            None => Err(self.services.router.unknown(caller, name)),
        }
    }
}

/// Goes to the back of this thread's queue. Under load that makes a thread parse many requests,
/// then run many guests, then write many replies, each while its code is in the processor's caches,
/// which is worth a third of the throughput. `yield_now` would also wait for a poll of the sockets.
async fn behind_other_work() {
    let mut queued = false;
    std::future::poll_fn(|cx| {
        if std::mem::replace(&mut queued, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
