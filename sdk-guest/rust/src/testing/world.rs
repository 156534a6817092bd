//! What the fake host knows, and how the agent's calls find it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::Turn;
use super::files::Files;
use crate::bindings::calls::Event;
use crate::http::{Request, Response};
use crate::{AgentCard, HostError, Part, Value};

type Reply<T> = Result<T, HostError>;
type Server = Box<dyn FnMut(&Request) -> Reply<Response>>;
type Model = Box<dyn FnMut(&Value) -> Reply<Value>>;
type Peer = Box<dyn FnMut(Option<&str>, &[Part]) -> Reply<Vec<Part>>>;

#[derive(Default)]
pub(super) struct World {
    pub config: BTreeMap<String, String>,
    pub state: BTreeMap<String, Vec<u8>>,
    /// Whether each may be written to.
    pub directories: BTreeMap<String, bool>,
    pub files: Files,
    pub server: Option<Server>,
    pub models: BTreeMap<String, Model>,
    pub peers: BTreeMap<String, (AgentCard, Peer)>,
    pub topics: BTreeSet<String>,
    pub children: BTreeMap<String, Reply<Vec<Part>>>,
    /// The events that each call has left. A call is made whole when it starts.
    pub calls: Vec<VecDeque<Event>>,
    pub answers: VecDeque<Part>,
    pub slept: Duration,
    pub turn: Turn,
}

thread_local! {
    /// Outside any `Host` this is an empty world, so a test can call a skill as a plain function.
    static CURRENT: RefCell<World> = RefCell::default();
}

impl World {
    /// The world is taken out meanwhile, because a test's closure may itself run a `Host`.
    pub fn with<T>(use_world: impl FnOnce(&mut Self) -> T) -> T {
        let mut world = CURRENT.take();
        let result = use_world(&mut world);
        CURRENT.set(world);
        result
    }

    /// Makes this the world that the agent's calls reach while `run` runs.
    pub fn enter<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(std::mem::take(self));
        let result = run();
        *self = CURRENT.replace(outer);
        result
    }
}
