//! Checks arguments against skills' JSON Schemas.
//!
//! Both the schema and the data are untrusted, and a validator can't be interrupted. So the cost of a
//! check is estimated first, and arguments that are too expensive to check are refused.

mod cost;
mod links;
mod nulls;
mod reference;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jsonschema::{PatternOptions, Validator};
use serde::de::IgnoredAny;
use serde_json::Value;

use self::cost::{is_affordable, weigh};
use self::nulls::Ambiguous;
pub use self::reference::target;
use super::text::{quoted, shorten};
use super::{Json, Skill};

/// A check's estimated cost is the schema's weight times the bytes of data. Up to this, it is quick.
const QUICK_COST: usize = 1 << 20;
/// Above this estimate, the real cost is counted by walking the data.
const MAX_COST: usize = 1 << 32;
/// Above this estimate, a failed check gives no detail: to explain why no alternative fits, the
/// validator would keep every error from each of them.
const MAX_EXPLAINED_COST: usize = 1 << 22;
const MAX_BACKTRACKING: usize = 10_000;
/// The most bytes that an error quotes of the validator's message, and of the path to the value.
const MAX_MESSAGE: usize = 300;
const MAX_PATH: usize = 100;

#[derive(Debug)]
pub struct Schema {
    source: Value,
    validator: Validator,
    /// Absent if it grows with the depth of the data.
    fixed_weight: Option<usize>,
    has_alternatives: bool,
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
        if reference::has_cycle(&source) || weigh(&source, 1).is_none() {
            return Err("its references are circular, or expand too far".into());
        }
        let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING);
        let built = jsonschema::options().offline().with_pattern_options(patterns).build(&source);
        let validator = built.map_err(|error| shorten(&error.to_string(), MAX_MESSAGE).into_owned())?;
        let has_alternatives = ["anyOf", "oneOf"].iter().any(|name| json.as_str().contains(name));
        Ok(Self { fixed_weight: weigh(&source, usize::MAX), has_alternatives, source, validator })
    }

    /// Whether the check is quick enough to run on an async worker thread.
    pub fn is_quick_for(&self, data: &Json) -> bool {
        self.fixed_weight.is_some_and(|weight| weight * data.as_str().len() <= QUICK_COST)
    }

    fn parameters(&self) -> Option<&serde_json::Map<String, Value>> {
        self.source.get("properties")?.as_object()
    }

    pub fn sole_parameter(&self) -> Option<&str> {
        self.parameters().filter(|all| all.len() == 1)?.keys().next().map(String::as_str)
    }

    /// Whether `data` is an object with a field that the schema names, or might be one.
    pub fn has_parameter_in(&self, data: &Json) -> bool {
        let fields: Option<BTreeMap<String, IgnoredAny>> = data.read();
        match self.parameters().zip(fields) {
            Some((all, fields)) => all.keys().any(|name| fields.contains_key(name)),
            None => data.is_object(),
        }
    }

    /// Checks arguments. If they had stray nulls, returns a copy without those.
    pub fn fit(&self, data: &Json) -> Result<Option<Json>, String> {
        let count_nulls = |json: &Json| json.as_str().matches("null").count();
        let as_sent = self.check(data);
        // A stray null passes the check only under an alternative that doesn't name its field.
        if (as_sent.is_ok() && !self.has_alternatives) || count_nulls(data) == 0 {
            return as_sent.map(|()| None);
        }
        let cleaned = nulls::without_stray_nulls(&self.source, data, Ambiguous::Keep);
        if as_sent.is_ok() {
            let is_better = count_nulls(&cleaned) < count_nulls(data) && self.check(&cleaned).is_ok();
            return Ok(is_better.then_some(cleaned));
        }
        let Err(why) = self.check(&cleaned) else { return Ok(Some(cleaned)) };
        let stripped = nulls::without_stray_nulls(&self.source, &cleaned, Ambiguous::Drop);
        if stripped != cleaned && self.check(&stripped).is_ok() { Ok(Some(stripped)) } else { Err(why) }
    }

    fn check(&self, data: &Json) -> Result<(), String> {
        let value: Value =
            data.read().ok_or("they are nested too deeply, or hold a number that is too large")?;
        let weight = self.fixed_weight.or_else(|| weigh(&self.source, depth_of(&value)));
        let is_surely_cheap = weight.is_some_and(|weight| weight * data.as_str().len() <= MAX_COST);
        if !is_surely_cheap && !is_affordable(&self.source, &value) {
            return Err("checking them would take too long; send less, or nest it less deeply".into());
        }
        let cost = weight.map_or(usize::MAX, |weight| weight * data.as_str().len());
        if self.has_alternatives && cost > MAX_EXPLAINED_COST {
            let why = "they are too large to say where; try a part of them";
            return if self.validator.is_valid(&value) { Ok(()) } else { Err(why.into()) };
        }
        self.validator.validate(&value).map_err(|error| {
            let why = shorten(&error.masked().to_string(), MAX_MESSAGE).into_owned();
            match error.instance_path().as_str() {
                "" => why,
                path => format!("at {}, {why}", shorten(path, MAX_PATH)),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(schema: &Value, data: Value) -> Result<(), String> {
        Schema::compile(&Json::of(schema))?.check(&Json::of(&data))
    }

    #[test]
    fn an_error_names_its_location_even_in_a_recursive_schema() {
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
        let looping = json!({ "x": { "anyOf": [{ "$ref": "#/$defs/x" }, { "type": "string" }] } });
        let hidden = json!({ "items": { "items": { "$ref": "#/$defs/x" } }, "$defs": looping });
        for schema in
            [outside, hidden, json!({ "$ref": "#" }), json!({ "$ref": "#/$defs/0", "$defs": definitions })]
        {
            assert!(Schema::compile(&Json::of(&schema)).is_err(), "{schema}");
        }
        let branch = json!({ "items": { "$ref": "#" }, "type": "array" });
        let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
        assert!(check(&json!({ "anyOf": [branch, branch] }), deep).unwrap_err().contains("too long"));
    }

    #[test]
    fn no_spelling_of_a_reference_hides_its_cost() {
        // Each gives a definition's own names, and a reference to it.
        let spellings: [fn(usize) -> (Value, String); 5] = [
            |n| (json!({ "$anchor": format!("a{n}") }), format!("#a{n}")),
            |n| (json!({ "$dynamicAnchor": format!("a{n}") }), format!("#a{n}")),
            |n| (json!({}), format!("#/%24defs/{n}")),
            |n| (json!({ "$id": format!("https://example.com/x/{n}") }), format!("../x/{n}")),
            |n| (json!({ "$id": format!("urn:part:{n}") }), format!("urn:part:{n}#")),
        ];
        for spell in spellings {
            let doubling = |levels: usize| {
                let mut definitions = json!({ levels.to_string(): spell(levels).0 });
                definitions[levels.to_string()]["type"] = "integer".into();
                for n in 0..levels {
                    let next = json!({ "$ref": spell(n + 1).1 });
                    definitions[n.to_string()] = spell(n).0;
                    definitions[n.to_string()]["allOf"] = json!([next, next]);
                }
                let start = json!({ "default": { "properties": { "n": { "$ref": spell(0).1 } } } });
                json!({ "$id": "https://example.com/x/root", "dependentSchemas": start, "$defs": definitions })
            };
            let data = json!({ "default": 1, "n": "text" });
            assert!(check(&doubling(3), data.clone()).unwrap_err().contains("integer"), "{}", doubling(3));
            assert!(check(&doubling(60), data).unwrap_err().contains("expand too far"), "{}", doubling(3));
        }
    }

    #[test]
    fn a_null_counts_as_left_out_however_its_field_is_declared() {
        let number = json!({ "type": "integer" });
        let tagged = |tag, n| json!({ "properties": { "k": { "const": tag }, "n": n } });
        for inner in [
            json!({ "oneOf": [tagged("a", number.clone()), tagged("b", json!({ "type": ["integer", "null"] }))] }),
            json!({ "properties": { "n": { "$ref": "#number" } } }),
            json!({ "anyOf": [{ "required": ["k"] }, { "properties": { "n": number } }] }),
        ] {
            let definitions = json!({ "x": { "$anchor": "number", "type": "integer" } });
            let schema = json!({ "patternProperties": { "^p": inner }, "$defs": definitions });
            let sent = Json::of(&json!({ "p": { "k": "a", "n": null } }));
            let fitted = Schema::compile(&Json::of(&schema)).unwrap().fit(&sent);
            assert_eq!(fitted.unwrap().unwrap().as_str(), r#"{"p":{"k":"a"}}"#);
        }
    }

    #[test]
    fn deep_data_switches_no_check_off() {
        let filter = json!({ "properties": { "amount": { "maximum": 100 }, "and": { "$ref": "#" }, "or": { "$ref": "#" } } });
        let padding = (0..40).fold(json!(1), |inner, _| json!([inner]));
        let nested =
            |amount: u32| (0..40).fold(json!({ "amount": amount }), |inner, _| json!({ "and": inner }));
        for (amount, fits) in [(100, true), (999_999, false)] {
            assert_eq!(check(&filter, json!({ "amount": amount, "padding": padding })).is_ok(), fits);
            assert_eq!(check(&filter, nested(amount)).is_ok(), fits);
        }
    }
}
