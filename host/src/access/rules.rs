//! Matches a task against `[[routes]]`, and chooses among a route's agents.

use std::cell::LazyCell;

use crate::config::Route;
use crate::model::{Attributes, Digest, Json, Requester, attribute_text};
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

pub fn first_match<'a>(routes: &'a [Route], name: &str, task: &Addressed<'_>) -> Option<&'a Route> {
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
    /// The attributes that routes match on. A native CloudEvent keeps its own. A JSON-RPC request gets
    /// those that the mapping gives it, whichever transport carried it.
    fn translated(&self, name: &str) -> Attributes {
        let mut attributes = self.attributes.cloned().unwrap_or_default();
        if attributes.get("type").is_none_or(|kind| kind != self.method) {
            let id = self.requester.map(|requester| requester.id.clone());
            let routing = Routing {
                agent: Some(name.into()),
                seq: self.seq.map(|seq| Json::of(&seq)),
                reply_to: self.requester.and_then(|requester| requester.reply_to.clone()),
                ..Routing::default()
            };
            let mapped = mapping::event_of_request(
                &Request { id, method: self.method.into(), params: None },
                &routing,
            );
            // Prefer the sender's own `source` and `id` to the generated ones.
            let is_kept = |name: &str| matches!(name, "source" | "id") && self.attributes.is_some();
            attributes.extend(mapped.attributes.into_iter().filter(|(name, _)| !is_kept(name)));
        }
        attributes
    }
}

/// Weighted rendezvous hashing: a context keeps its agent with nothing stored, and a change of
/// weights moves as few contexts as it can.
pub fn choose<'a>(weights: &'a [(String, f64)], context: &str) -> Option<&'a str> {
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
        let before = split(10.0);
        let after = split(50.0);
        let count = |chosen: &[String], name| chosen.iter().filter(|it| *it == name).count();
        assert!((160..240).contains(&count(&before, "new")) && (930..1070).contains(&count(&after, "new")));
        assert_eq!(count(&before, "off"), 0);
        assert!(before.iter().zip(&after).all(|(before, after)| before == after || after == "new"));
    }
}
