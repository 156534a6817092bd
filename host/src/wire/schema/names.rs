//! Aliases for the names of parameters that clients refuse.
//!
//! Anthropic's API takes 64 letters, digits and `_.-`. Clients that are built on Pydantic take no
//! name that begins with `_`.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::model::{Digest, Json};

const MAX_NAME: usize = 64;
/// Comes before the hash in every alias.
const HASH_SEPARATOR: &str = "__";
const HASH_LENGTH: usize = 4;
/// Deeper than this, the gateway refuses arguments anyway.
const MAX_DEPTH: usize = 128;

fn alias(name: &str) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(is_plain) && !name.starts_with('_') {
        return None;
    }
    let cleaned = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let start = Some(cleaned.trim_matches('_')).filter(|start| !start.is_empty()).unwrap_or("argument");
    let hash = Digest::of(name.as_bytes()).to_string();
    let room = MAX_NAME - HASH_SEPARATOR.len() - HASH_LENGTH;
    Some(format!("{start:.room$}{HASH_SEPARATOR}{hash:.HASH_LENGTH$}"))
}

/// Renames the properties of a schema that [`super::for_arguments`] wrote. Returns the real name
/// of each alias.
pub fn replace(schema: &mut Value) -> HashMap<String, String> {
    let mut real_names = HashMap::new();
    let mut pending = vec![schema];
    while let Some(schema) = pending.pop() {
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("required", Value::Array(names)) => {
                    for name in names {
                        if let Some(new) = name.as_str().and_then(alias) {
                            *name = new.into();
                        }
                    }
                }
                ("properties", Value::Object(properties)) => {
                    let renames: Vec<_> =
                        properties.keys().filter_map(|name| Some((alias(name)?, name.clone()))).collect();
                    for (new, real) in renames {
                        let mut inner = properties.remove(&real).unwrap_or_default();
                        if let Value::Object(keywords) = &mut inner {
                            super::add_note(keywords, &format!("Stands for `{real}`."));
                        }
                        properties.insert(new.clone(), inner);
                        real_names.insert(new, real);
                    }
                    pending.extend(properties.values_mut());
                }
                ("$defs", Value::Object(definitions)) => pending.extend(definitions.values_mut()),
                ("anyOf" | "allOf", Value::Array(parts)) => pending.extend(parts),
                ("items" | "additionalProperties", inner) => pending.push(inner),
                _ => {}
            }
        }
    }
    real_names
}

/// `arguments` under their real names, if any has an alias.
pub fn restore(arguments: &Json, real_names: impl FnOnce() -> HashMap<String, String>) -> Option<Json> {
    if !arguments.as_str().contains(HASH_SEPARATOR) {
        return None;
    }
    let real_names = real_names();
    (!real_names.is_empty()).then(|| renamed(arguments, &real_names, 0))
}

/// Works on the JSON's text, so that no number loses a digit.
fn renamed(json: &Json, real_names: &HashMap<String, String>, depth: usize) -> Json {
    let inner = |json: &Json| renamed(json, real_names, depth + 1);
    if depth > MAX_DEPTH || !json.as_str().contains(HASH_SEPARATOR) {
        json.clone()
    } else if json.is_object() {
        let rename = |(name, value)| (real_names.get(&name).cloned().unwrap_or(name), inner(&value));
        Json::of(&json.fields().into_iter().map(rename).collect::<BTreeMap<_, _>>())
    } else if let Some(items) = json.read::<Vec<Json>>() {
        Json::of(&items.iter().map(inner).collect::<Vec<_>>())
    } else {
        json.clone()
    }
}
