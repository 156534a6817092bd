//! How much work a schema can make for the validator.

use serde_json::Value;

use super::links::{Links, REFERENCES};

/// Values in a schema, with its references followed as deep as the data goes.
const MAX_WEIGHT: usize = 100_000;
const MAX_NESTING: usize = 200;
/// Pairs of a rule and a value that one check may compare.
const MAX_STEPS: usize = 10_000_000;
/// The bytes of text that count as one step.
const STEP_BYTES: usize = 64;

const NOT_RULES: [&str; 4] = ["$defs", "definitions", "default", "examples"];

/// The weight of `root` against any data that is `depth` deep, unless that is past the limit.
pub fn weigh(root: &Value, depth: usize) -> Option<usize> {
    let links = Links::of(root)?;
    let mut weight: usize = 0;
    let mut pending = vec![(root, depth, 0)];
    while let Some((value, depth, nesting)) = pending.pop() {
        weight += 1;
        if weight + pending.len() > MAX_WEIGHT || nesting > MAX_NESTING {
            return None;
        }
        pending.extend(value.as_array().into_iter().flatten().map(|item| (item, depth, nesting + 1)));
        for (keyword, inner) in value.as_object().into_iter().flatten() {
            let mut visit = |inner, depth| pending.push((inner, depth, nesting + 1));
            match (keyword.as_str(), inner) {
                (keyword, _) if NOT_RULES.contains(&keyword) => {}
                (keyword, Value::String(reference)) if REFERENCES.contains(&keyword) => {
                    for target in links.targets(reference) {
                        visit(target, depth);
                    }
                }
                ("properties" | "patternProperties", Value::Object(each)) => {
                    if let Some(depth) = depth.checked_sub(1) {
                        each.values().for_each(|inner| visit(inner, depth));
                    }
                }
                ("items" | "prefixItems" | "contains" | "additionalProperties" | "additionalItems", _) => {
                    if let Some(depth) = depth.checked_sub(1) {
                        visit(inner, depth);
                    }
                }
                ("dependentSchemas" | "dependencies", Value::Object(each)) => {
                    each.values().for_each(|inner| visit(inner, depth));
                }
                _ => visit(inner, depth),
            }
        }
    }
    Some(weight)
}

/// Whether checking this very data stays within the limit. A recursive schema has a huge weight
/// against deep data, though most such data leads down only one of its branches.
pub fn is_affordable(root: &Value, data: &Value) -> bool {
    let Some(links) = Links::of(root) else { return false };
    let mut steps: usize = 0;
    let mut pending = vec![(root, data, 0)];
    while let Some((rule, value, nesting)) = pending.pop() {
        steps += 1;
        if steps + pending.len() > MAX_STEPS || nesting > 4 * MAX_NESTING {
            return false;
        }
        let mut visit = |rule, value| pending.push((rule, value, nesting + 1));
        for inner in rule.as_array().into_iter().flatten() {
            visit(inner, value);
        }
        for (keyword, inner) in rule.as_object().into_iter().flatten() {
            let items = value.as_array().into_iter().flatten();
            let fields = value.as_object().into_iter().flatten();
            steps += 1;
            match (keyword.as_str(), inner) {
                (keyword, _) if NOT_RULES.contains(&keyword) => {}
                (keyword, Value::String(reference)) if REFERENCES.contains(&keyword) => {
                    for target in links.targets(reference) {
                        visit(target, value);
                    }
                }
                ("properties", Value::Object(rules)) => {
                    steps += rules.len();
                    let named = rules.iter().filter_map(|(name, rule)| Some((rule, value.get(name)?)));
                    named.for_each(|(rule, field)| visit(rule, field));
                }
                ("patternProperties", Value::Object(rules)) => {
                    let pairs = rules.len() * value.as_object().map_or(0, |all| all.len());
                    if pairs > MAX_STEPS.saturating_sub(steps) {
                        return false;
                    }
                    for (_, field) in fields {
                        for rule in rules.values() {
                            visit(rule, field);
                        }
                    }
                }
                ("additionalProperties" | "unevaluatedProperties" | "propertyNames", _) => {
                    fields.for_each(|(_, field)| visit(inner, field));
                }
                ("items" | "prefixItems", Value::Array(rules)) => {
                    rules.iter().zip(items).for_each(|(rule, item)| visit(rule, item));
                }
                ("items" | "contains" | "additionalItems" | "unevaluatedItems", _) => {
                    items.for_each(|item| visit(inner, item));
                }
                ("uniqueItems" | "pattern" | "format" | "minLength" | "maxLength", _) => steps += size(value),
                ("dependentSchemas" | "dependencies", Value::Object(rules)) => {
                    rules.values().for_each(|rule| visit(rule, value));
                }
                _ => visit(inner, value),
            }
        }
    }
    true
}

/// The steps that it takes to read all of `value`.
fn size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / STEP_BYTES,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        _ => 0,
    }
}
