//! The calls that are open on one connection, and which of them each message from the server is about.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ClientRequest, ProgressToken, RequestId, ServerResult};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout};

use crate::model::Json;

/// More notes of progress than this are dropped while a turn catches up.
const MAX_UNREAD: usize = 64;
/// How long a question that could belong to several calls waits for all but one of them to end.
const ATTRIBUTION_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a call has to end by itself once its question is cancelled.
const ENDING_TIME: Duration = Duration::from_secs(2);
/// A server may ignore a cancel, and never says when such a call ends. For this long, it may still ask.
const CANCELLED_CALL_LIFE: Duration = Duration::from_secs(600);

pub enum Event {
    Progress(String),
    /// The params of an `elicitation/create`, and where its result goes.
    Question(Json, oneshot::Sender<Json>),
    Ended(Box<Result<ServerResult, ServiceError>>),
    NotSent,
}

/// To drop it is to cancel the call.
pub type Call = mpsc::Receiver<Event>;

#[derive(Default)]
pub struct Calls {
    open: watch::Sender<BTreeMap<u64, Open>>,
    last_number: AtomicU64,
    /// When a call of each caller was last cancelled.
    cancelled: Mutex<HashMap<Arc<str>, Instant>>,
}

struct Open {
    caller: Arc<str>,
    /// Absent while it is being sent.
    ids: Option<(RequestId, ProgressToken)>,
    events: mpsc::Sender<Event>,
    is_asking: bool,
}

impl Calls {
    pub fn start(self: &Arc<Self>, peer: Peer<RoleClient>, caller: Arc<str>, request: ClientRequest) -> Call {
        let (events, call) = mpsc::channel(MAX_UNREAD);
        let number = self.last_number.fetch_add(1, Ordering::Relaxed);
        // Before it is sent, so that nothing about it can be taken for another call's.
        let entry = Open { caller, ids: None, events: events.clone(), is_asking: false };
        self.open.send_modify(|open| drop(open.insert(number, entry)));
        let calls = self.clone();
        tokio::spawn(async move {
            let last = calls.exchange(number, peer, request, &events).await;
            calls.open.send_modify(|open| drop(open.remove(&number)));
            let _ = events.send(last).await;
        });
        call
    }

    async fn exchange(
        &self,
        number: u64,
        peer: Peer<RoleClient>,
        request: ClientRequest,
        events: &mpsc::Sender<Event>,
    ) -> Event {
        let Ok(mut sent) = peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await
        else {
            return Event::NotSent;
        };
        self.change(number, |call| call.ids = Some((sent.id.clone(), sent.progress_token.clone())));
        tokio::select! {
            result = &mut sent.rx => {
                return Event::Ended(result.unwrap_or(Err(ServiceError::TransportClosed)).into());
            }
            () = events.closed() => {}
        }
        let is_asking = self.open.borrow().get(&number).is_some_and(|call| call.is_asking);
        if !is_asking || timeout(ENDING_TIME, &mut sent.rx).await.is_err() {
            self.change(number, |call| self.note_cancel(&call.caller));
            let _ = timeout(ENDING_TIME, sent.cancel(None)).await;
        }
        Event::Ended(Err(ServiceError::Cancelled { reason: None }).into())
    }

    fn note_cancel(&self, caller: &Arc<str>) {
        let mut cancelled = self.cancelled.lock();
        cancelled.retain(|_, time| time.elapsed() < CANCELLED_CALL_LIFE);
        cancelled.insert(caller.clone(), Instant::now());
    }

    fn may_have_cancelled_call_of_other_than(&self, caller: &Arc<str>) -> bool {
        self.cancelled
            .lock()
            .iter()
            .any(|(other, time)| other != caller && time.elapsed() < CANCELLED_CALL_LIFE)
    }

    pub fn is_idle(&self) -> bool {
        self.open.borrow().is_empty()
    }

    fn change(&self, number: u64, change: impl FnOnce(&mut Open)) {
        self.open.send_modify(|open| open.get_mut(&number).map_or((), change));
    }

    pub async fn report_progress(&self, token: &ProgressToken, note: String) {
        let has_token = |call: &&Open| call.ids.as_ref().is_some_and(|(_, own)| own == token);
        let is_known = |open: &BTreeMap<u64, Open>| {
            open.values().any(|call| has_token(&call)) || open.values().all(|call| call.ids.is_some())
        };
        let mut changes = self.open.subscribe();
        if let Ok(open) = changes.wait_for(is_known).await
            && let Some(call) = open.values().find(has_token)
        {
            let _ = call.events.try_send(Event::Progress(note));
        }
    }

    /// Puts a question to the task whose call it belongs to. Over HTTP, `origin` says which that is.
    /// Gives no answer if the task has ended, or the server has `withdrawn` the question.
    pub async fn ask(
        &self,
        origin: Option<&RequestId>,
        params: Json,
        withdrawn: impl Future<Output = ()>,
    ) -> Result<Option<Json>, Ambiguous> {
        let (number, events) =
            timeout(ATTRIBUTION_TIMEOUT, self.asker(origin)).await.unwrap_or(Err(Ambiguous))?;
        self.change(number, |call| call.is_asking = true);
        let (reply, answer) = oneshot::channel();
        let _ = events.send(Event::Question(params, reply)).await;
        let answer = tokio::select! {
            answer = answer => match answer {
                Ok(answer) => Some(answer),
                Err(_) => return Ok(None),
            },
            () = withdrawn => None,
        };
        self.change(number, |call| call.is_asking = false);
        Ok(answer)
    }

    /// In MCP revisions before 2026, a question doesn't name its call. But that call can't end while it
    /// asks, so it is the one that is left when the others have ended.
    async fn asker(&self, origin: Option<&RequestId>) -> Result<(u64, mpsc::Sender<Event>), Ambiguous> {
        let may_be_asking = |call: &Open| match (origin, &call.ids) {
            (Some(origin), Some((id, _))) => id == origin,
            _ => !call.is_asking,
        };
        let mut changes = self.open.subscribe();
        let mut candidates = Vec::from_iter(changes.borrow().keys().copied());
        loop {
            {
                let open = changes.borrow_and_update();
                candidates.retain(|number| open.get(number).is_some_and(may_be_asking));
                let is_cancelled = |number: &u64| open[number].events.is_closed();
                match candidates[..] {
                    [] => return Err(Ambiguous),
                    _ if candidates.iter().any(is_cancelled) => return Err(Ambiguous),
                    [only]
                        if origin.is_none()
                            && self.may_have_cancelled_call_of_other_than(&open[&only].caller) =>
                    {
                        return Err(Ambiguous);
                    }
                    [only] if open[&only].ids.is_some() => return Ok((only, open[&only].events.clone())),
                    _ => {}
                }
            }
            changes.changed().await.map_err(|_| Ambiguous)?;
        }
    }
}

/// A question that could be for more than one task is put to none, since they may have different callers.
pub struct Ambiguous;
