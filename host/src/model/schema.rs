//! Checks arguments against skills' JSON Schemas.
//!
//! Both the schema and the data come from strangers, and a validator can't be interrupted. So the
//! cost of a check is estimated first, and one that is too dear is left to the agent.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use super::text::{quoted, shorten};
use super::{Json, Skill};

/// Values in a schema, with its references followed as deep as the data goes.
const MAX_WEIGHT: usize = 100_000;
/// Weight times bytes of data. Up to the first a check is quick, and past the second it is skipped.
const QUICK_COST: usize = 1 << 20;
const MAX_COST: usize = 1 << 32;
const MAX_NESTING: usize = 200;
const MAX_BACKTRACKING: usize = 10_000;

#[derive(Debug)]
pub struct Schema {
    source: Value,
    validator: Validator,
    /// Absent if it grows with the depth of the data.
    fixed_weight: Option<usize>,
}

/// By skill id.
pub type Schemas = HashMap<String, Arc<Schema>>;

pub fn compile_all(skills: &[Skill]) -> Result<Schemas, String> {
    let compile = |skill: &Skill, json| match Schema::compile(json) {
        Ok(schema) => Ok((skill.id.clone(), Arc::new(schema))),
        Err(why) => Err(format!("the input schema of the skill {} is unusable: {why}", quoted(&skill.id))),
    };
    // Nothing is checked against these, but a broken one makes MCP clients refuse the whole list.
    for (skill, json) in skills.iter().filter_map(|skill| Some((skill, skill.output_schema.as_ref()?))) {
        Schema::compile(json).map_err(|why| {
            format!("the output schema of the skill {} is unusable: {why}", quoted(&skill.id))
        })?;
    }
    skills.iter().filter_map(|skill| Some(compile(skill, skill.input_schema.as_ref()?))).collect()
}

impl Schema {
    fn compile(json: &Json) -> Result<Self, String> {
        let source: Value = json.read().ok_or("it is nested too deeply")?;
        weigh(&source, 1).ok_or("its references are circular, or expand too far")?;
        let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING);
        let built = jsonschema::options().offline().with_pattern_options(patterns).build(&source);
        let validator = built.map_err(|error| shorten(&error.to_string(), 300).into_owned())?;
        Ok(Self { fixed_weight: weigh(&source, usize::MAX), source, validator })
    }

    /// Whether the check may run on a thread that serves.
    pub fn is_quick_for(&self, data: &Json) -> bool {
        self.fixed_weight.is_some_and(|weight| weight * data.as_str().len() <= QUICK_COST)
    }

    pub fn check(&self, data: &Json) -> Result<(), String> {
        let value: Value =
            data.read().ok_or("they are nested too deeply, or hold a number that is too large")?;
        let weight = self.fixed_weight.or_else(|| weigh(&self.source, depth_of(&value)));
        if weight.is_none_or(|weight| weight * data.as_str().len() > MAX_COST) {
            return Ok(());
        }
        self.validator.validate(&value).map_err(|error| {
            let why = shorten(&error.masked().to_string(), 300).into_owned();
            match error.instance_path().as_str() {
                "" => why,
                path => format!("at {}, {why}", shorten(path, 100)),
            }
        })
    }
}

fn depth_of(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}

/// The weight of `root` against data that is `depth` deep, unless that is past the limit.
fn weigh(root: &Value, depth: usize) -> Option<usize> {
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
                ("$defs" | "definitions" | "default" | "examples", _) => {}
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                    // What is not a plain pointer may lead anywhere, so it is weighed as the root.
                    let pointed = target.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
                    pointed
                        .or(target.starts_with('#').then_some(root))
                        .into_iter()
                        .for_each(|it| visit(it, depth));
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(schema: &Value, data: Value) -> Result<(), String> {
        Schema::compile(&Json::of(schema))?.check(&Json::of(&data))
    }

    #[test]
    fn a_fault_is_named_with_its_place_even_in_a_recursive_schema() {
        let tree =
            json!({ "properties": { "n": { "type": "integer" }, "kids": { "items": { "$ref": "#" } } } });
        assert_eq!(check(&tree, json!({ "n": u64::MAX, "kids": [{ "n": 2 }] })), Ok(()));
        assert_eq!(
            check(&tree, json!({ "kids": [{ "n": "2" }] })).unwrap_err(),
            r#"at /kids/0/n, value is not of type "integer""#
        );
    }

    #[test]
    fn a_schema_cannot_reach_outside_or_hold_the_host_for_ever() {
        let doubling = (0..60).map(|n| {
            let next = json!({ "$ref": format!("#/$defs/{}", n + 1) });
            (n.to_string(), json!({ "allOf": [next, next] }))
        });
        let definitions: Value = doubling.chain([("60".into(), json!({}))]).collect();
        let outside = json!({ "$ref": "file:///schema.json" });
        for schema in [outside, json!({ "$ref": "#" }), json!({ "$ref": "#/$defs/0", "$defs": definitions })]
        {
            assert!(Schema::compile(&Json::of(&schema)).is_err(), "{schema}");
        }
        let branch = json!({ "items": { "$ref": "#" }, "type": "array" });
        let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
        assert_eq!(check(&json!({ "anyOf": [branch, branch] }), deep), Ok(()));
    }
}
