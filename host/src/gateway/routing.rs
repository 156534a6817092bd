//! Which agent a task goes to: the one that it names, unless a rule in `[[routes]]` says otherwise.

use std::cell::LazyCell;

use wildmatch::WildMatch;

use super::{Error, Gateway, Result};
use crate::config::Route;
use crate::directory::Agent;
use crate::model::text::quoted;
use crate::model::{Attributes, Caller, Digest, Json, Requester, Summary, attribute_text};
use crate::wire::jsonrpc::Request;
use crate::wire::mapping::{self, Routing};

/// What the rules see of a task.
pub struct Addressed<'a> {
    pub target: &'a str,
    pub method: &'a str,
    /// Of the event that brought it, if one did.
    pub attributes: Option<&'a Attributes>,
    pub requester: Option<&'a Requester>,
    pub seq: Option<u64>,
    pub context: &'a (dyn std::fmt::Display + Sync),
}

impl Gateway {
    /// The names under which a caller may have sent this task.
    pub(super) fn names_for(&self, task: &Summary) -> Vec<String> {
        let mut names = vec![task.addressed_to().to_owned(), task.agent.to_string()];
        // A task that was stored without that name may have come by any route that leads to its agent.
        if task.routed_from.is_none() {
            let rules = self.rules.load();
            let leads_there = |route: &&Route| {
                route.to.iter().map(|(name, _)| name).chain(&route.fallback).any(|name| **name == *task.agent)
            };
            let conditions = rules.routes.iter().filter(leads_there).flat_map(|route| &route.conditions);
            let patterns =
                conditions.filter(|(attribute, _)| attribute == "targetagent").flat_map(|it| &it.1);
            names.extend(patterns.map(ToString::to_string));
        }
        names
    }
    /// Whether some route could send a task for `name` to an agent.
    pub(super) fn may_be_routed(&self, name: &str) -> bool {
        let fits = |(attribute, patterns): &(String, Vec<WildMatch>)| {
            attribute != "targetagent" || patterns.iter().any(|pattern| pattern.matches(name))
        };
        self.rules.load().routes.iter().any(|route| route.conditions.iter().all(fits))
    }

    pub(super) async fn route(&self, caller: &Caller, task: Addressed<'_>) -> Result<Agent> {
        if self.rules.load().routes.is_empty() {
            return self.resolve(caller, task.target).await;
        }
        Box::pin(self.route_by_rules(caller, task)).await
    }

    async fn route_by_rules(&self, caller: &Caller, task: Addressed<'_>) -> Result<Agent> {
        let (named, rules) = (self.permitted(caller, task.target).await?, self.rules.load_full());
        // By its one name, so that an id or a card's name is no way round a rule.
        let name = named.as_ref().map_or(task.target, |agent| agent.name());
        let Some(route) = first_match(&rules.routes, name, &task) else {
            return named.ok_or_else(|| self.unknown(caller, task.target));
        };
        if route.deny {
            return Err(Error::Forbidden(format!(
                "a route denies {} to {}",
                quoted(task.method),
                quoted(name)
            )));
        }
        let chosen = choose(&route.to, &format!("{}\n{}", caller.id, task.context)).unwrap_or(name);
        let agent = self.directory.resolve(chosen).await;
        let fallback = match &route.fallback {
            Some(other) if !agent.as_ref().is_some_and(|it| self.directory.is_online(it)) => {
                self.directory.resolve(other).await
            }
            _ => None,
        };
        fallback.or(agent).ok_or_else(|| match chosen == name {
            true => self.unknown(caller, task.target),
            false if !caller.may_call(chosen) => {
                let problem = format!("the agent that a route sends {} to", quoted(name));
                match self.directory.is_loading(chosen) {
                    true => Error::Busy(format!("{problem} is still compiling")),
                    false => Error::UnknownAgent(format!("{problem} is unknown")),
                }
            }
            false if self.directory.is_loading(chosen) => self.unknown(caller, chosen),
            false => Error::UnknownAgent(format!(
                "a route sends {} to the unknown agent {}",
                quoted(name),
                quoted(chosen)
            )),
        })
    }
}

fn first_match<'a>(routes: &'a [Route], name: &str, task: &Addressed<'_>) -> Option<&'a Route> {
    let translated = LazyCell::new(|| task.translated(name));
    routes.iter().find(|route| {
        route.conditions.iter().all(|(attribute, patterns)| {
            let value = match attribute.as_str() {
                "targetagent" => Some(name.into()),
                "a2amethod" => Some(task.method.into()),
                other => translated.get(other).map(attribute_text),
            };
            value.is_some_and(|value| patterns.iter().any(|pattern| pattern.matches(&value)))
        })
    })
}

impl Addressed<'_> {
    /// A native event's attributes are its own. A request's are the mapping's, whatever carried it.
    fn translated(&self, name: &str) -> Attributes {
        let mut attributes = self.attributes.cloned().unwrap_or_default();
        if attributes.get("type").is_none_or(|kind| kind != self.method) {
            let (id, reply_to) = self.requester.map(|it| (it.id.clone(), it.reply_to.clone())).unzip();
            let routing = Routing {
                agent: Some(name.into()),
                seq: self.seq.map(|seq| Json::of(&seq)),
                reply_to: reply_to.flatten(),
                ..Routing::default()
            };
            let mapped = mapping::event_of_request(
                &Request { id, method: self.method.into(), params: None },
                &routing,
            );
            // The sender's own source and id say more than made-up ones.
            let is_kept = |name: &str| matches!(name, "source" | "id") && self.attributes.is_some();
            attributes.extend(mapped.attributes.into_iter().filter(|(name, _)| !is_kept(name)));
        }
        attributes
    }
}

/// Weighted rendezvous hashing: a context keeps its agent with nothing stored, and a change of
/// weights moves as few contexts as it can.
fn choose<'a>(weights: &'a [(String, f64)], context: &str) -> Option<&'a str> {
    let score = |(name, weight): &(String, f64)| {
        let hash = Digest::of(format!("{name}\n{context}").as_bytes()).0;
        let uniform =
            (f64::from(u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]])) + 0.5) / 2f64.powi(32);
        -weight / uniform.ln()
    };
    weights.iter().max_by(|a, b| score(a).total_cmp(&score(b))).map(|(name, _)| name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contexts_split_by_weight_and_only_move_towards_a_raised_one() {
        let split = |new: f64| {
            let weights = [("old".into(), 100.0 - new), ("new".into(), new), ("off".into(), 0.0)];
            (0..2000).map(|n| choose(&weights, &n.to_string()).unwrap().to_owned()).collect::<Vec<_>>()
        };
        let (before, after) = (split(10.0), split(50.0));
        let count = |chosen: &[String], name| chosen.iter().filter(|it| *it == name).count();
        assert!((160..240).contains(&count(&before, "new")) && (930..1070).contains(&count(&after, "new")));
        assert_eq!(count(&before, "off"), 0);
        assert!(before.iter().zip(&after).all(|(before, after)| before == after || after == "new"));
    }
}
