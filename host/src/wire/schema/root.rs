//! The top of a schema, where model APIs take no references and no alternatives.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{list, target, types_of};

/// References and alternatives inside one another.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub struct Flat<'a> {
    /// Each property, with what each part of the schema says of it.
    pub properties: BTreeMap<&'a str, Vec<&'a Value>>,
    /// Those that every alternative requires.
    pub required: Vec<&'a str>,
    /// What each alternative requires beside those, in words.
    pub choices: Vec<String>,
    /// Whether the schema was one plain object already.
    pub is_single: bool,
}

struct Walk<'a> {
    root: &'a Value,
    flat: Flat<'a>,
    /// The references that were followed. Each is followed once.
    followed: HashSet<&'a str>,
    visited: usize,
}

/// The schema that `root` stands for, if it is no more than a reference, and else `root`.
pub fn top(root: &Value) -> &Value {
    let has_own_rules =
        ["properties", "required", "anyOf", "oneOf", "allOf"].iter().any(|it| root.get(it).is_some());
    target(root, root).filter(|_| !has_own_rules).unwrap_or(root)
}

pub fn flatten<'a>(root: &'a Value, top: &'a Value) -> Flat<'a> {
    let mut walk = Walk { root, flat: Flat::default(), followed: HashSet::new(), visited: 0 };
    let mut required = walk.visit(top, 0);
    let mut seen = HashSet::new();
    required.retain(|name| seen.insert(*name));
    for name in &required {
        walk.flat.properties.entry(name).or_insert_with(|| vec![&Value::Null]);
    }
    Flat { required, is_single: walk.visited == 1, ..walk.flat }
}

impl<'a> Walk<'a> {
    /// Gathers the properties of `schema`, and returns those that it requires.
    fn visit(&mut self, schema: &'a Value, depth: usize) -> Vec<&'a str> {
        self.visited += 1;
        if depth > MAX_DEPTH {
            return Vec::new();
        }
        for (name, inner) in
            schema["properties"].as_object().into_iter().flatten().filter(|(_, it)| **it != false)
        {
            self.flat.properties.entry(name).or_default().push(inner);
        }
        let mut required: Vec<_> = list(&schema["required"]).iter().filter_map(Value::as_str).collect();
        let is_new = schema["$ref"].as_str().is_some_and(|reference| self.followed.insert(reference));
        for part in target(self.root, schema).filter(|_| is_new).into_iter().chain(list(&schema["allOf"])) {
            required.extend(self.visit(part, depth + 1));
        }
        for branch in ["then", "else"].into_iter().filter_map(|name| schema.get(name)) {
            self.visit(branch, depth + 1);
        }
        for choices in [&schema["anyOf"], &schema["oneOf"]] {
            required.extend(self.visit_choices(list(choices), depth + 1));
        }
        required
    }

    fn visit_choices(&mut self, choices: &'a [Value], depth: usize) -> Vec<&'a str> {
        let each: Vec<HashSet<_>> =
            choices.iter().map(|it| self.visit(it, depth).into_iter().collect()).collect();
        let sorted = |names: Vec<&&'a str>| {
            let mut names: Vec<&'a str> = names.into_iter().copied().collect();
            names.sort_unstable();
            names
        };
        let is_shared = |name: &&&str| each.iter().all(|names| names.contains(**name));
        for names in &each {
            let own = sorted(names.iter().filter(|name| !is_shared(name)).collect());
            if !own.is_empty() {
                self.flat.choices.push(own.join(", "));
            }
        }
        sorted(each.iter().take(1).flatten().filter(is_shared).collect())
    }
}

/// Whether any object can fit the schema, as far as its types tell.
pub fn may_be_object(root: &Value) -> bool {
    allows_object(root, root, &mut HashSet::new(), 0)
}

fn allows_object<'a>(
    root: &'a Value,
    schema: &'a Value,
    followed: &mut HashSet<&'a str>,
    depth: usize,
) -> bool {
    let types = types_of(schema);
    if !types.is_empty() || depth > MAX_DEPTH {
        return types.is_empty() || types.contains(&"object");
    }
    if let Some(values) = schema["enum"].as_array() {
        return values.iter().any(Value::is_object);
    }
    let is_new = schema["$ref"].as_str().is_some_and(|reference| followed.insert(reference));
    let mut allows = |inner| allows_object(root, inner, followed, depth + 1);
    let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
    target(root, schema).filter(|_| is_new).into_iter().chain(list(&schema["allOf"])).all(&mut allows)
        && choices.is_none_or(|choices| choices.iter().any(allows))
}
