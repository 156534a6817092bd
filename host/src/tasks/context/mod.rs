//! The gateway's side of a turn. Each effect is checked against the agent's grants and limits, and
//! passes through the journal, so that a crash can neither hide it nor have it made twice.

mod children;
mod exchange;
mod http;
mod llm;
mod meter;
mod model_server;
mod pause;
mod publish;
mod read_ahead;
mod recorder;
mod state;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell, RwLock};

pub use children::Children;
pub use recorder::not_replayable;

use self::recorder::{Call, OpenCall, Progress};
use super::journal::Replay;
use super::lazy::LazyTask;
use super::{Live, Tasks, Watch};
use crate::config::AgentSettings;
use crate::error;
use crate::executor::Agent;
use crate::model::{
    CallKind, Caller, Card, Change, Digest, ErrorCode, Failure, JournalEntry, Json, Level, Part, Reading,
    Report, Skill, State, TaskId, Trace, TurnStart, Wait,
};
use crate::outbound::llm::Listener;
use crate::turn::{Account, CallNumber, CallResult, ChildReply, Context, HttpResponse, Lease, Peer};

pub struct TurnContext {
    tasks: Arc<Tasks>,
    pub task: LazyTask,
    pub agent: Agent,
    caller: Option<Arc<Caller>>,
    pub children: Children,
    /// Absent if the turn can't be replayed.
    turn: Option<Box<TurnStart>>,
    progress: Mutex<Progress>,
    caught_up: Notify,
    interruption: Mutex<Option<Interruption>>,
    interrupted: Notify,
    /// Each call that runs beside the agent holds it for reading until its response has ended.
    requests_in_flight: LazyLock<Arc<RwLock<()>>>,
    /// The last in the journal.
    last_model_request: Mutex<String>,
    config: OnceCell<BTreeMap<String, String>>,
}

/// Why the driver must drop a turn before its end.
pub enum Interruption {
    Asks(Vec<Part>),
    Waits(Wait),
    Failed(Failure),
}

impl TurnContext {
    /// For a task whose record says that it has started. If its turn has run before, it is replayed.
    pub fn new(tasks: Arc<Tasks>, task: LazyTask, agent: Agent, caller: Option<Arc<Caller>>) -> Self {
        let mut progress = Progress::default();
        let turn = task.record().work.turn.clone();
        if let Some(live) = task.if_live() {
            let mut shared = live.lock();
            let entries =
                turn.as_ref().map_or_else(Vec::new, |turn| shared.journal.kept().entries_from(turn.from));
            let has_entries = !entries.is_empty();
            progress.replay_began = has_entries.then(Instant::now);
            progress.replay = Replay::of(&entries);
            shared.journal.begin_run(has_entries);
            if progress.replay.rewind() {
                shared.journal.add(JournalEntry::Rewound, usize::MAX);
            }
        }
        let last_model_request = Mutex::new(progress.replay.take_last_model_request());
        Self {
            children: Children::new(tasks.services.memory.clone()),
            tasks,
            task,
            agent,
            caller,
            turn,
            progress: Mutex::new(progress),
            caught_up: Notify::new(),
            interruption: Mutex::default(),
            interrupted: Notify::new(),
            requests_in_flight: LazyLock::default(),
            last_model_request,
            config: OnceCell::new(),
        }
    }

    /// Resolves when the turn must be dropped. [`Self::take_interruption`] then says why.
    pub async fn until_interrupted(&self) {
        tokio::select! {
            biased;
            () = self.interrupted.notified() => {}
            () = self.make_checkpoints() => {}
        }
    }

    /// Call it once the turn has stopped. From then on, no request of the turn's is sent.
    pub fn take_interruption(&self) -> Option<Interruption> {
        let over = Interruption::Failed(Failure::new(ErrorCode::Interrupted, ""));
        self.interruption.lock().replace(over)
    }

    pub fn is_interrupted(&self) -> bool {
        self.interruption.lock().is_some()
    }

    pub fn calls_made(&self) -> u32 {
        self.progress.lock().calls_made
    }

    /// How long this run has slept with its instance, which doesn't count towards its deadline.
    pub fn time_slept(&self) -> Duration {
        self.progress.lock().slept
    }

    /// Only the first counts.
    fn interrupt(&self, interruption: Interruption) {
        self.interruption.lock().get_or_insert(interruption);
        self.interrupted.notify_one();
    }

    /// Whether the turn is replaying what it sent before it last paused, which the task still has.
    fn is_repeating_output(&self) -> bool {
        self.turn
            .as_ref()
            .is_some_and(|turn| turn.calls_with_output > 0 && self.calls_made() < turn.calls_with_output)
    }

    fn tracked(&self) -> &Arc<Live> {
        self.task.tracked(&self.tasks)
    }

    fn new_lease(&self) -> Lease {
        self.tasks.services.memory.lease(0, Some(&Account::of(&self.task.record())))
    }

    fn trace(&self) -> Option<Trace> {
        self.task.record().trace().cloned()
    }

    /// The line that would give the agent this grant.
    fn hint(&self, grant: &str, value: &str) -> String {
        AgentSettings::grant_advice(self.agent.name(), grant, value)
    }

    /// Those that take tasks, of the agents that `caller` may call.
    async fn agents_of(&self, caller: &Caller) -> Vec<Agent> {
        self.tasks.services.directory.until_all_started().await;
        self.tasks.services.router.agents_of(caller).filter(|agent| agent.takes_tasks()).collect()
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
struct RecordedPeer {
    name: Arc<str>,
    description: String,
    version: String,
    skills: Vec<Skill>,
    extra: Option<Json>,
}

impl RecordedPeer {
    fn of(agent: &Agent) -> Self {
        let Card { description, version, skills, extra, .. } = Card::clone(agent.card());
        Self { name: agent.name().clone(), description, version, skills, extra }
    }

    fn into_peer(self) -> Peer {
        let Self { name, description, version, skills, extra } = self;
        Peer { name, card: Card { description, version, skills, extra, ..Card::default() }.into() }
    }
}

fn as_peer(agent: Agent) -> Peer {
    Peer { name: agent.name().clone(), card: agent.card().clone() }
}

#[async_trait]
impl Context for TurnContext {
    fn report(&self, report: Report) -> Result<(), Failure> {
        if self.is_repeating_output() {
            return Ok(());
        }
        self.task.live().report(report, self.agent.settings().limits.output)
    }

    fn retract_output(&self) {
        self.task.live().update(|shared| shared.discard_turn());
    }

    fn log(&self, level: Level, line: &str) {
        if !self.is_repeating_output() {
            self.task.lock().agent_log().logs.push(level, line);
        }
    }

    fn outcome_stored(&self) -> BoxFuture<'static, error::Result<State>> {
        let watch = Watch::new(self.tracked());
        Box::pin(async move { Ok(watch.settled().await?.summary.state) })
    }

    fn set_bookmark(&self, bookmark: Json) {
        let journal = &mut self.task.lock().journal;
        // There are a few to a turn, and to lose one would have work done twice.
        journal.add(JournalEntry::Bookmark(bookmark), usize::MAX);
        journal.keep();
    }

    async fn store_bookmark(&self) -> error::Result<()> {
        self.tracked().save_journal(&self.tasks.services.store).await
    }

    fn lease(&self) -> Lease {
        self.new_lease()
    }

    fn is_replaying(&self) -> bool {
        !self.is_caught_up()
    }

    fn seed(&self) -> Digest {
        self.random_seed()
    }

    fn recorded(&self) -> Option<Reading> {
        self.next_reading()
    }

    fn record(&self, reading: Reading) {
        self.add_reading(reading);
    }

    fn diverge(&self) {
        self.diverged("it read its clocks in another order than before");
    }

    fn next_call(&self) -> CallNumber {
        self.number_call()
    }

    async fn http(
        self: Arc<Self>,
        call: CallNumber,
        request: reqwest::Request,
        first_byte: Option<Duration>,
    ) -> CallResult<HttpResponse> {
        exchange::exchange(self, call, request, first_byte).await
    }

    async fn ask(&self, question: Vec<Part>) -> CallResult<Vec<Part>> {
        self.ask_caller(question).await
    }

    async fn sleep(&self, time: Duration) -> CallResult<()> {
        self.sleep_for(time).await
    }

    async fn config(&self, key: &str) -> Option<String> {
        let read = || async {
            let current = async |_: &mut OpenCall| Ok(self.agent.settings().config.clone());
            self.once(Call::new(CallKind::Lookup, "config", &()), current).await.unwrap_or_default()
        };
        self.config.get_or_init(read).await.get(key).cloned()
    }

    async fn chat(
        &self,
        model: &str,
        request: String,
        relay: bool,
        listener: &mut dyn Listener,
    ) -> CallResult<String> {
        self.call_model(model, request, relay, listener).await
    }

    async fn chat_beside(&self, call: CallNumber, model: &str, request: String) -> CallResult<String> {
        self.call_model_beside(call, model, request).await
    }

    async fn peers(&self) -> Vec<Peer> {
        let look_up = async |_: &mut OpenCall| {
            let allowed = self.agents_of(&self.caller_of_children()).await.into_iter();
            let peers = allowed.filter(|peer| peer.is_online() && peer.name() != self.agent.name());
            Ok(peers.map(|peer| RecordedPeer::of(&peer)).collect::<Vec<_>>())
        };
        let peers = self.once(Call::new(CallKind::Lookup, "peers", &()), look_up).await;
        peers.unwrap_or_default().into_iter().map(RecordedPeer::into_peer).collect()
    }

    async fn agents_of_caller(&self) -> Option<Vec<Peer>> {
        Some(self.agents_of(self.caller.as_ref()?).await.into_iter().map(as_peer).collect())
    }

    async fn start_child(
        &self,
        agent: String,
        skill: Option<String>,
        parts: Vec<Part>,
    ) -> CallResult<TaskId> {
        self.start(agent, skill, parts).await
    }

    async fn wait_for_child(&self, child: &str, takes_questions: bool) -> CallResult<ChildReply> {
        self.reply_of_child(child, takes_questions).await
    }

    async fn answer_child(&self, child: &str, answer: Vec<Part>) -> CallResult<()> {
        self.send_answer(child, answer).await
    }

    async fn publish(&self, topic: String, data: Part) -> CallResult<()> {
        self.publish_once(topic, data).await
    }

    async fn value(&self, key: String) -> CallResult<Option<Vec<u8>>> {
        self.read_value(key).await
    }

    async fn keys(&self, prefix: String) -> CallResult<Vec<String>> {
        self.read_keys(prefix).await
    }

    async fn change_value(&self, change: Change, life: Option<Duration>) -> CallResult<bool> {
        self.change_once(change, life).await
    }
}
