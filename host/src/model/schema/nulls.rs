//! Models often send `null` for an argument that they mean to leave out.

use std::collections::BTreeMap;

use serde_json::Value;

use super::target;
use crate::model::Json;

/// Steps through the schema for one set of arguments. Past this, the nulls that are left stay.
const MAX_STEPS: usize = 1 << 20;

/// Limits the depth of the data, since each level is parsed again, and the length of a chain of references.
const MAX_DEPTH: usize = 16;

/// What becomes of a null that only some of a schema's alternatives take.
#[derive(Clone, Copy, PartialEq)]
pub enum Ambiguous {
    Keep,
    Drop,
}

/// `data` without each null that stands for a field which takes none.
pub fn without_stray_nulls(schema: &Value, data: &Json, ambiguous: Ambiguous) -> Json {
    Walk { root: schema, ambiguous, steps: 0 }.clean(&[schema], data, 0)
}

struct Walk<'a> {
    root: &'a Value,
    ambiguous: Ambiguous,
    steps: usize,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl<'a> Walk<'a> {
    /// Counts one step. Returns false once the budget is spent.
    fn take_step(&mut self) -> bool {
        self.steps += 1;
        self.steps < MAX_STEPS
    }

    /// `schemas`, with all that they refer to and all their alternatives.
    fn unfold(&mut self, schemas: &[&'a Value]) -> Vec<&'a Value> {
        let mut all = Vec::new();
        let mut pending = schemas.to_vec();
        while let Some(schema) = pending.pop() {
            if !self.take_step() {
                break;
            }
            pending.extend(["anyOf", "oneOf", "allOf"].into_iter().flat_map(|name| list(&schema[name])));
            pending.extend(target(self.root, schema));
            all.push(schema);
        }
        all
    }

    fn takes_null(&mut self, schema: &'a Value, depth: usize) -> bool {
        if !self.take_step() || depth > MAX_DEPTH {
            return true;
        }
        let kind = &schema["type"];
        let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        (kind.is_null() || kind == "null" || list(kind).iter().any(|kind| kind == "null"))
            && schema["enum"].as_array().is_none_or(|values| values.contains(&Value::Null))
            && schema.get("const").is_none_or(Value::is_null)
            && (target(self.root, schema).into_iter().chain(list(&schema["allOf"])))
                .all(|part| self.takes_null(part, depth + 1))
            && choices.is_none_or(|choices| choices.iter().any(|choice| self.takes_null(choice, depth + 1)))
    }

    /// Works on the JSON's text, so that no number loses a digit. `schemas` are those that may apply.
    fn clean(&mut self, schemas: &[&'a Value], data: &Json, depth: usize) -> Json {
        if schemas.is_empty() || depth >= MAX_DEPTH || !self.take_step() || !data.as_str().contains("null") {
            return data.clone();
        }
        let schemas = self.unfold(schemas);
        if data.is_object() {
            let kept = data.fields().into_iter().filter_map(|(name, value)| {
                let value = self.clean_field(&schemas, &name, &value, depth + 1)?;
                Some((name, value))
            });
            return Json::of(&kept.collect::<BTreeMap<_, _>>());
        }
        let Some(items) = data.read::<Vec<Json>>() else { return data.clone() };
        let clean_item = |(index, item): (usize, &Json)| {
            let of_item = |schema: &&'a Value| schema["prefixItems"].get(index).or(schema.get("items"));
            if !item.as_str().contains("null") || !self.take_step() {
                return item.clone();
            }
            self.steps += schemas.len();
            self.clean(&schemas.iter().filter_map(of_item).collect::<Vec<_>>(), item, depth + 1)
        };
        Json::of(&items.iter().enumerate().map(clean_item).collect::<Vec<_>>())
    }

    /// `None` if the field is to be left out. If it is required, validation then reports it missing.
    fn clean_field(&mut self, schemas: &[&'a Value], name: &str, value: &Json, depth: usize) -> Option<Json> {
        if !value.as_str().contains("null") || !self.take_step() {
            return Some(value.clone());
        }
        self.steps += schemas.len();
        let mut declared: Vec<_> =
            schemas.iter().filter_map(|schema| schema["properties"].get(name)).collect();
        if value.as_str() == "null" {
            let refusing = declared.iter().filter(|schema| !self.takes_null(schema, 0)).count();
            let is_stray = refusing > 0 && (refusing == declared.len() || self.ambiguous == Ambiguous::Drop);
            return (!is_stray).then(|| value.clone());
        }
        if declared.is_empty() {
            declared = schemas.iter().filter_map(|schema| schema.get("additionalProperties")).collect();
        }
        let patterned = schemas.iter().filter_map(|schema| schema["patternProperties"].as_object());
        declared.extend(patterned.flat_map(|each| each.values()));
        Some(self.clean(&declared, value, depth))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_null_that_its_field_cannot_take_is_dropped() {
        let book = json!({ "properties": { "n": { "type": "integer" }, "note": { "type": ["string", "null"] }, "any": {} } });
        let schema = json!({
            "properties": { "n": { "enum": [1] }, "books": { "items": { "anyOf": [{ "$ref": "#/$defs/book" }, { "type": "null" }] } } },
            "$defs": { "book": book },
        });
        let sent =
            r#"{"books":[{"any":null,"n":null,"note":null},null],"n":null,"x":[null,123456789012345678901]}"#;
        let cleaned = without_stray_nulls(&schema, &Json::parse(sent.into()).unwrap(), Ambiguous::Keep);
        assert_eq!(
            cleaned.as_str(),
            r#"{"books":[{"any":null,"note":null},null],"x":[null,123456789012345678901]}"#
        );
    }
}
