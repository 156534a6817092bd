//! The gateway's side of a test.

use std::mem;

use super::world::World;
use super::{Turn, files};
use crate::http::{Request, Response};
use crate::part::with_field;
use crate::{Agent, AgentCard, HostError, Message, Part, Role, Stop, Task, Value, json};

/// A fake gateway with one agent in it.
///
/// Like the real one, it denies HTTP, models, peers, topics and directories until they are set up,
/// and keeps `state` and files from task to task. [`sleep`](crate::sleep) moves its clock on and
/// returns at once.
pub struct Host {
    agent: Agent,
    world: World,
    tasks_sent: u64,
    /// The task that asked a question, and its result so far.
    waiting: Option<(Task, Vec<Part>)>,
}

impl Host {
    /// Takes the `AGENT` that [`agent!`](crate::agent) defines.
    pub fn new(agent: &Agent) -> Self {
        Self { agent: *agent, world: World::default(), tasks_sent: 0, waiting: None }
    }

    /// Adds an entry to the agent's `[config]`.
    #[must_use]
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.world.config.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Answers the agent's HTTP requests.
    #[must_use]
    pub fn http(mut self, reply: impl FnMut(&Request) -> Result<Response, HostError> + 'static) -> Self {
        self.world.server = Some(Box::new(reply));
        self
    }

    /// Adds a model, which gets a request body and returns the reply's message.
    #[must_use]
    pub fn llm(
        mut self,
        model: &str,
        reply: impl FnMut(&Value) -> Result<Value, HostError> + 'static,
    ) -> Self {
        self.world.models.insert(model.to_owned(), Box::new(reply));
        self
    }

    /// Adds an agent to call, which gets the skill that was named and the parts.
    #[must_use]
    pub fn peer(
        mut self,
        name: &str,
        card: AgentCard,
        reply: impl FnMut(Option<&str>, &[Part]) -> Result<Vec<Part>, HostError> + 'static,
    ) -> Self {
        self.world.peers.insert(name.to_owned(), (card, Box::new(reply)));
        self
    }

    /// Adds what the caller answers to the next [`Task::ask`], or to the next question of a model's tool.
    #[must_use]
    pub fn will_answer(mut self, answer: impl Into<Part>) -> Self {
        self.world.answers.push_back(answer.into());
        self
    }

    /// Lets the agent publish to exactly this topic.
    #[must_use]
    pub fn topic(mut self, topic: &str) -> Self {
        self.world.topics.insert(topic.to_owned());
        self
    }

    /// Grants a directory, such as `/docs`, for reading. It is kept in memory.
    #[must_use]
    pub fn dir(mut self, path: &str) -> Self {
        self.world.directories.insert(files::key(path), false);
        self
    }

    /// Grants a directory for reading and writing.
    #[must_use]
    pub fn writable_dir(mut self, path: &str) -> Self {
        self.world.directories.insert(files::key(path), true);
        self
    }

    /// Adds a file, which the agent can reach if it is in a granted directory.
    #[must_use]
    pub fn file(mut self, path: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.world.files.insert(files::key(path), contents.into());
        self
    }

    /// Runs code as the agent, outside any task: to prepare its state, or to read what it wrote.
    pub fn enter<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let result = self.world.enter(run);
        self.world.turn = Turn::default();
        result
    }

    /// Sends a message that names no skill.
    pub fn send(&mut self, message: impl Into<Part>) -> Turn {
        let task = self.task(message);
        self.run(task)
    }

    /// Calls a skill, with text or with a `json!` object of arguments.
    pub fn call(&mut self, skill: &str, arguments: impl Into<Part>) -> Turn {
        let task = Task { skill: Some(skill.to_owned()), ..self.task(arguments) };
        self.run(task)
    }

    /// Reads a resource, as an MCP client would.
    pub fn read(&mut self, uri: &str) -> Turn {
        let task = Task { method: "resources/read".to_owned(), ..self.task(json!({ "uri": uri })) };
        self.run(task)
    }

    /// Gets a prompt, with a `json!` object of arguments. Each part of the result is one message.
    pub fn prompt(&mut self, name: &str, arguments: Value) -> Turn {
        let params = json!({ "name": name, "arguments": arguments });
        let task = Task { method: "prompts/get".to_owned(), ..self.task(params) };
        self.run(task)
    }

    /// Answers the question that ended the last turn.
    ///
    /// # Panics
    ///
    /// If there was none.
    #[track_caller]
    pub fn answer(&mut self, answer: impl Into<Part>) -> Turn {
        self.resume(vec![answer.into()], None)
    }

    /// Answers an `{inputRequests}` question with MCP's `inputResponses`.
    ///
    /// # Panics
    ///
    /// If there was no question.
    #[track_caller]
    pub fn respond(&mut self, responses: Value) -> Turn {
        self.resume(Vec::new(), Some(responses))
    }

    #[track_caller]
    fn resume(&mut self, parts: Vec<Part>, responses: Option<Value>) -> Turn {
        let Some((task, result)) = self.waiting.take() else { panic!("the agent has not asked a question") };
        let extra = Some(with_field(task.extra.as_deref(), "inputResponses", responses));
        self.run_turn(Task { parts, extra, ..task }, result)
    }

    /// The task that [`send`](Self::send) would run, to change and pass to [`run`](Self::run).
    pub fn task(&mut self, message: impl Into<Part>) -> Task {
        self.tasks_sent += 1;
        Task {
            id: format!("task-{}", self.tasks_sent),
            context_id: "context".to_owned(),
            method: "message/send".to_owned(),
            skill: None,
            parts: vec![message.into()],
            history: Vec::new(),
            extra: Some(r#"{"caller":"anonymous"}"#.to_owned()),
        }
    }

    /// Runs any task.
    pub fn run(&mut self, task: Task) -> Turn {
        self.run_turn(task, Vec::new())
    }

    fn run_turn(&mut self, mut task: Task, earlier_result: Vec<Part>) -> Turn {
        let outcome = self.world.enter(|| self.agent.handle(task.clone()));
        self.world.children.clear();
        self.waiting = None;

        let mut turn = mem::take(&mut self.world.turn);
        turn.result = [earlier_result, turn.chunks.clone()].concat();
        match outcome {
            Ok(parts) => turn.result.extend(parts),
            Err(stop) => turn.stop = Some(stop),
        }
        if let Some(Stop::Ask(question)) = &turn.stop {
            task.history.push(Message { role: Role::User, parts: mem::take(&mut task.parts), extra: None });
            task.history.push(Message { role: Role::Agent, parts: question.clone(), extra: None });
            self.waiting = Some((task, turn.result.clone()));
        }
        turn
    }
}
