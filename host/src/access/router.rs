//! Which agent a task goes to: the one that it names, unless a rule in `[[routes]]` says otherwise.

use std::sync::Arc;

use arc_swap::ArcSwap;
use wildmatch::WildMatch;

use super::rules::{Addressed, choose, first_match};
use crate::config::Route;
use crate::directory::Directory;
use crate::error::{Error, Result};
use crate::executor::Agent;
use crate::model::text::quoted;
use crate::model::{Caller, Summary, name};

pub struct Router {
    directory: Arc<Directory>,
    routes: ArcSwap<Vec<Route>>,
}

impl Router {
    pub fn new(directory: Arc<Directory>, routes: Vec<Route>) -> Arc<Self> {
        Arc::new(Self { directory, routes: ArcSwap::from_pointee(routes) })
    }

    pub fn set_routes(&self, routes: Vec<Route>) {
        self.routes.store(routes.into());
    }

    /// The listed agents that the caller may call.
    pub fn agents_of(&self, caller: &Caller) -> impl Iterator<Item = Agent> {
        self.directory.all().into_iter().filter(|agent| caller.may_call(agent.name()))
    }

    /// The canonical name of the agent that `target` refers to. A name that only a route knows is
    /// returned unchanged.
    pub fn name_of(&self, target: &str) -> String {
        self.directory.known_as(target).map_or_else(|| target.to_owned(), |agent| agent.name().to_string())
    }

    /// The agent that `target` names, if the caller may call it. No route applies.
    pub async fn resolve(&self, caller: &Caller, target: &str) -> Result<Agent> {
        self.permitted(caller, target).await?.ok_or_else(|| self.unknown(caller, target))
    }

    /// Refuses in the same way whether or not the agent exists.
    pub async fn permitted(&self, caller: &Caller, target: &str) -> Result<Option<Agent>> {
        let agent = match self.directory.named(target) {
            Some(agent) => Some(agent),
            None => Box::pin(self.directory.resolve(target)).await,
        };
        if !caller.may_call(agent.as_ref().map_or(target, |agent| agent.name())) {
            return Err(Error::Forbidden(format!("{} may not call {}", caller.id, quoted(target))));
        }
        Ok(agent)
    }

    /// The error for an unknown agent. Its hint names only agents that the caller may call.
    pub fn unknown(&self, caller: &Caller, target: &str) -> Error {
        if self.directory.is_loading(target) {
            return Error::Busy(format!("the agent {target} is still compiling"));
        }
        let known: Vec<_> = self.agents_of(caller).collect();
        let hint = match name::nearest(target, known.iter().map(|agent| &**agent.name())) {
            _ if self.directory.is_broken(target) => {
                "its file failed to load, and the gateway's log says why".into()
            }
            Some(nearest) => format!("did you mean \"{nearest}\"?"),
            None if known.is_empty() => "there are no agents yet".into(),
            None => "`skep agents` and /a2a/agents list the agents".into(),
        };
        Error::UnknownAgent(format!("unknown agent {}; {hint}", quoted(target)))
    }

    /// The names under which a caller may have sent this task.
    pub fn names_for(&self, task: &Summary) -> Vec<String> {
        let mut names = vec![task.addressed_to().to_owned(), task.agent.to_string()];
        // A task stored without `routed_from` may have come by any route that leads to its agent.
        if task.routed_from.is_none() {
            let routes = self.routes.load();
            let leads_there = |route: &&Route| {
                route.to.iter().map(|(name, _)| name).chain(&route.fallback).any(|name| **name == *task.agent)
            };
            let conditions = routes.iter().filter(leads_there).flat_map(|route| &route.conditions);
            for (_, patterns) in conditions.filter(|(attribute, _)| attribute == "targetagent") {
                names.extend(patterns.iter().map(ToString::to_string));
            }
        }
        names
    }

    /// Whether some route could send a task for `name` to an agent.
    pub fn may_be_routed(&self, name: &str) -> bool {
        let fits = |(attribute, patterns): &(String, Vec<WildMatch>)| {
            attribute != "targetagent" || patterns.iter().any(|pattern| pattern.matches(name))
        };
        self.routes.load().iter().any(|route| route.conditions.iter().all(fits))
    }

    pub async fn route(&self, caller: &Caller, task: Addressed<'_>) -> Result<Agent> {
        if self.routes.load().is_empty() {
            return self.resolve(caller, task.target).await;
        }
        Box::pin(self.route_by_rules(caller, task)).await
    }

    async fn route_by_rules(&self, caller: &Caller, task: Addressed<'_>) -> Result<Agent> {
        let named = self.permitted(caller, task.target).await?;
        let routes = self.routes.load_full();
        // Match on the canonical name, so that a caller can't bypass a rule with an id or a card's name.
        let name = named.as_ref().map_or(task.target, |agent| agent.name());
        let Some(route) = first_match(&routes, name, &task) else {
            return named.ok_or_else(|| self.unknown(caller, task.target));
        };
        if route.deny {
            let text = format!("a route denies {} to {}", quoted(task.method), quoted(name));
            return Err(Error::Forbidden(text));
        }
        let chosen = choose(&route.to, &format!("{}\n{}", caller.id, task.context)).unwrap_or(name);
        let agent = self.directory.resolve(chosen).await;
        let is_online = agent.as_ref().is_some_and(|agent| agent.is_online());
        let fallback = match &route.fallback {
            Some(other) if !is_online => self.directory.resolve(other).await,
            _ => None,
        };
        match fallback.or(agent) {
            Some(agent) => Ok(agent),
            None if chosen == name => Err(self.unknown(caller, task.target)),
            None => Err(self.broken_route(caller, name, chosen)),
        }
    }

    /// For a route from `name` to the missing agent `chosen`, whose name not every caller may learn.
    fn broken_route(&self, caller: &Caller, name: &str, chosen: &str) -> Error {
        let unnamed = format!("the agent that a route sends {} to", quoted(name));
        match (caller.may_call(chosen), self.directory.is_loading(chosen)) {
            (false, true) => Error::Busy(format!("{unnamed} is still compiling")),
            (false, false) => Error::UnknownAgent(format!("{unnamed} is unknown")),
            (true, true) => self.unknown(caller, chosen),
            (true, false) => Error::UnknownAgent(format!(
                "a route sends {} to the unknown agent {}",
                quoted(name),
                quoted(chosen)
            )),
        }
    }
}
