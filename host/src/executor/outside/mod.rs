//! What the kinds of agent have in common that are servers outside the gateway. Such an agent is offline
//! while its server is away, and its tasks wait in the queue.

mod link;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

pub use link::Link;

use self::link::State;
use super::{Agent, Executor, Needs, OnChange, Status, TurnError};
use crate::config::{AgentSettings, Size, Span};
use crate::model::{Card, Failure, Outcome, Record};
use crate::turn::{Claim, Turn};

/// How often a server is asked whether it is still there.
pub const CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// A server that takes longer to say so is offline.
pub const CHECK_TIME: Span = Span::secs(10);
/// For any one message from a server.
pub const MAX_MESSAGE: Size = Size::mib(64);
pub const MAX_CARD: Size = Size::mib(4);
pub const UNREACHABLE: &str = "it can't be reached";
pub const REFUSES_CREDENTIALS: &str =
    "it refuses the gateway's credentials; see its key and `headers` in skep.toml";
/// How long a server may be away and still be told that a task was cancelled.
const ABANDON_TIME: Duration = Duration::from_secs(600);

/// How to reach one server.
#[async_trait]
pub trait Server: Send + Sync + 'static {
    fn kind(&self) -> &'static str;

    /// As [`Executor::version`].
    fn version(&self) -> String;

    /// As [`Executor::resumes_from_bookmark`].
    fn resumes_from_bookmark(&self) -> bool {
        false
    }

    /// Connects, and keeps `link` up to date until the connection is lost. Gives the reason.
    async fn stay_connected(&self, link: &Link) -> String;
}

#[async_trait]
pub trait Connection: Send + Sync {
    /// [`TurnError::NotDelivered`] says that the connection is broken.
    async fn run(&self, agent: &dyn Executor, turn: Turn) -> Result<Outcome, TurnError>;

    /// As [`Executor::abandon`].
    async fn abandon(&self, task: &Record);
}

/// The agent as it was at one moment.
pub struct OutsideAgent {
    shared: Arc<Shared>,
    state: Arc<State>,
    settings: Arc<AgentSettings>,
}

/// The connection lasts as long as this does, so a replaced agent keeps it for its running turns.
struct Shared {
    server: Arc<dyn Server>,
    link: Arc<Link>,
    connecting: OnceLock<AbortOnDropHandle<()>>,
    /// The `limits.concurrency` that was last in force, and its permits.
    turns: Mutex<(usize, Arc<Semaphore>)>,
}

pub fn agent(name: &str, server: impl Server) -> Agent {
    let link = Arc::new(Link::new(name));
    let state = link.state();
    let turns = Mutex::new((0, Arc::new(Semaphore::new(0))));
    let shared = Shared { server: Arc::new(server), link, connecting: OnceLock::new(), turns };
    Arc::new(OutsideAgent { shared: shared.into(), state, settings: Arc::default() })
}

impl OutsideAgent {
    async fn permit(&self) -> Option<OwnedSemaphorePermit> {
        let concurrency = self.settings.limits.concurrency;
        let permits = {
            let mut turns = self.shared.turns.lock();
            if turns.0 != concurrency {
                *turns = (concurrency, Arc::new(Semaphore::new(concurrency.min(Semaphore::MAX_PERMITS))));
            }
            turns.1.clone()
        };
        permits.acquire_owned().await.ok()
    }
}

#[async_trait]
impl Executor for OutsideAgent {
    fn kind(&self) -> &'static str {
        self.shared.server.kind()
    }

    fn name(&self) -> &Arc<str> {
        &self.shared.link.name
    }

    fn card(&self) -> &Arc<Card> {
        &self.state.card
    }

    fn settings(&self) -> &AgentSettings {
        &self.settings
    }

    fn needs(&self) -> Needs {
        Needs::Nothing
    }

    async fn claim(&self, _: &Record) -> Result<Option<Claim>, Failure> {
        if self.state.connection.is_err() {
            // It is no longer current after this, so the task claims again.
            self.shared.link.until_online().await;
            return Ok(None);
        }
        Ok(Some(Box::new(self.permit().await)))
    }

    async fn run(&self, mut turn: Turn) -> Result<Outcome, TurnError> {
        let _permit = turn.claim.take();
        let connection = self.state.connection.as_ref().map_err(|_| TurnError::NotDelivered)?;
        let eviction = turn.lease.eviction();
        let outcome = tokio::select! {
            outcome = connection.run(self, turn) => outcome,
            failure = eviction => Err(failure.into()),
        };
        if let Err(TurnError::NotDelivered) = outcome {
            self.shared.link.report_broken(connection);
        }
        outcome
    }

    fn has_unseen_effects(&self) -> bool {
        // A bookmark is stored before the first effect, and the turn with it.
        !self.resumes_from_bookmark()
    }

    fn version(&self) -> String {
        self.shared.server.version()
    }

    fn start(&self, on_change: OnChange) {
        let (link, server) = (self.shared.link.clone(), self.shared.server.clone());
        let connecting = async move { link.keep_connected(&*server, on_change).await };
        self.shared.connecting.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(connecting)));
    }

    fn retire(&self) {
        self.shared.link.retire();
    }

    fn now(&self, settings: Option<&Arc<AgentSettings>>) -> Option<Agent> {
        let settings = settings.unwrap_or(&self.settings).clone();
        Some(Arc::new(Self { shared: self.shared.clone(), state: self.shared.link.state(), settings }))
    }

    fn is_current(&self) -> bool {
        Arc::ptr_eq(&self.state, &self.shared.link.state())
    }

    fn is_starting(&self) -> bool {
        self.state.is_starting
    }

    fn resumes_from_bookmark(&self) -> bool {
        self.shared.server.resumes_from_bookmark()
    }

    fn abandon(&self, task: Arc<Record>) {
        let link = self.shared.link.clone();
        tokio::spawn(tokio::time::timeout(ABANDON_TIME, async move {
            if let Some(connection) = link.until_online().await {
                connection.abandon(&task).await;
            }
        }));
    }

    fn status(&self) -> Status {
        if self.state.connection.is_ok() { Status::Online } else { Status::Offline }
    }

    fn offline_reason(&self) -> Option<&str> {
        self.state.connection.as_ref().err().map(String::as_str)
    }

    fn takes_tasks(&self) -> bool {
        self.state.has_card
    }
}

/// A card in which a skill whose schema can't be compiled is still offered. Its server checks the arguments.
pub async fn compile_card(mut card: Card) -> Result<Arc<Card>, String> {
    let compile = move || {
        for skill in &card.skills {
            match crate::model::schema::compile_all(std::slice::from_ref(skill)) {
                Ok(schema) => card.schemas.extend(schema),
                Err(why) => tracing::warn!(?why, "an outside server's schema is not checked here"),
            }
        }
        Arc::new(card)
    };
    tokio::task::spawn_blocking(compile).await.map_err(|error| error.to_string())
}
