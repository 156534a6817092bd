//! How much work a schema can make for the validator.

use serde_json::Value;

/// Values in a schema, with its references followed as deep as the data goes.
const MAX_WEIGHT: usize = 100_000;
const MAX_NESTING: usize = 200;
/// Pairs of a rule and a value that one check may compare.
const MAX_STEPS: usize = 10_000_000;
/// The bytes of text that count as one step.
const STEP_BYTES: usize = 64;

const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
const NOT_RULES: [&str; 4] = ["$defs", "definitions", "default", "examples"];

/// What is not a plain pointer may lead anywhere, so it counts as the root.
fn referred<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    let pointer = reference.as_str()?.strip_prefix('#')?;
    Some(root.pointer(pointer).unwrap_or(root))
}

/// The weight of `root` against any data that is `depth` deep, unless that is past the limit.
pub fn weigh(root: &Value, depth: usize) -> Option<usize> {
    let (mut weight, mut pending) = (0, vec![(root, depth, 0)]);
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
                (keyword, Value::String(_)) if REFERENCES.contains(&keyword) => {
                    referred(root, inner).into_iter().for_each(|target| visit(target, depth));
                }
                ("properties" | "patternProperties", Value::Object(each)) => {
                    each.values().filter(|_| depth > 0).for_each(|inner| visit(inner, depth - 1));
                }
                ("items" | "prefixItems" | "contains" | "additionalProperties" | "additionalItems", _) => {
                    depth.checked_sub(1).into_iter().for_each(|depth| visit(inner, depth));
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
    let (mut steps, mut pending) = (0, vec![(root, data, 0)]);
    while let Some((rule, value, nesting)) = pending.pop() {
        steps += 1;
        if steps + pending.len() > MAX_STEPS || nesting > 4 * MAX_NESTING {
            return false;
        }
        let mut visit = |rule, value| pending.push((rule, value, nesting + 1));
        rule.as_array().into_iter().flatten().for_each(|inner| visit(inner, value));
        for (keyword, inner) in rule.as_object().into_iter().flatten() {
            let items = value.as_array().into_iter().flatten();
            let fields = value.as_object().into_iter().flatten();
            steps += 1;
            match (keyword.as_str(), inner) {
                (keyword, _) if NOT_RULES.contains(&keyword) => {}
                (keyword, Value::String(_)) if REFERENCES.contains(&keyword) => {
                    referred(root, inner).into_iter().for_each(|target| visit(target, value));
                }
                ("properties", Value::Object(rules)) => {
                    steps += rules.len();
                    let named = rules.iter().filter_map(|(name, rule)| Some((rule, value.get(name)?)));
                    named.for_each(|(rule, field)| visit(rule, field));
                }
                ("patternProperties", Value::Object(rules)) => {
                    if rules.len() * value.as_object().map_or(0, |all| all.len())
                        > MAX_STEPS - steps.min(MAX_STEPS)
                    {
                        return false;
                    }
                    fields.for_each(|(_, field)| rules.values().for_each(|rule| visit(rule, field)));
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
