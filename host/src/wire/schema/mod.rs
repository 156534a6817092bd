//! JSON Schemas in a form that tool-calling clients and model APIs all take.
//!
//! One schema that a client can't read costs it the whole list of tools. So what many can't read is
//! rewritten, or left out. The gateway still checks arguments against the schema as it was written.

pub mod names;
mod root;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde_json::{Map, Value, json};

pub use root::may_be_object;

use crate::model::schema::target;

type Keywords = Map<String, Value>;

/// Deeper than this, a reference is not followed.
const MAX_DEPTH: usize = 64;

const COMBINERS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// The keywords that every client takes as they are.
const KEPT: [&str; 20] = [
    "type",
    "title",
    "description",
    "default",
    "examples",
    "deprecated",
    "enum",
    "required",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "contentEncoding",
    "contentMediaType",
];

/// For a schema that names no type: those that its keywords imply.
const IMPLIED_TYPES: [(&str, &[&str]); 4] = [
    ("object", &["properties", "required", "additionalProperties"]),
    ("array", &["items", "minItems", "maxItems", "uniqueItems"]),
    ("string", &["minLength", "maxLength", "pattern", "format"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
];

/// The schema of an object of arguments.
pub fn for_arguments(schema: &Value) -> Value {
    let mut writer = Writer::new(schema, Side::Input);
    let object = writer.object();
    writer.finish(object)
}

/// The schema of the one argument `value`.
pub fn for_argument_value(schema: &Value) -> Value {
    Writer::new(schema, Side::Input).finish_as_value()
}

/// The schema of a result that is an object, to which fields may be added.
pub fn for_result(schema: &Value) -> Value {
    let mut writer = Writer::new(schema, Side::Output);
    let mut object = writer.object();
    object.remove("additionalProperties");
    writer.finish(object)
}

/// The schema of a result that is wrapped as `{value}`.
pub fn for_result_value(schema: &Value) -> Value {
    Writer::new(schema, Side::Output).finish_as_value()
}

/// Whether model APIs refuse it as a function's parameters.
pub fn is_often_refused(schema: &Value) -> bool {
    let is_composed = COMBINERS.iter().chain(&["not", "enum", "$ref"]).any(|name| schema.get(name).is_some());
    is_composed || schema["type"] != "object" || !schema["properties"].is_object() || has_bare_array(schema)
}

fn has_bare_array(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().any(has_bare_array),
        Value::Object(fields) => {
            let is_array = types_of(schema).contains(&"array");
            (is_array && !schema["items"].is_object()) || fields.values().any(has_bare_array)
        }
        _ => false,
    }
}

fn types_of(schema: &Value) -> Vec<&str> {
    list(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn type_of_value(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn deduplicated(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut seen = std::collections::HashSet::new();
    values.into_iter().filter(|value| seen.insert(value.clone())).collect()
}

/// A schema that takes what any of `choices` does.
fn either(choices: impl IntoIterator<Item = Value>) -> Value {
    match <[Value; 1]>::try_from(deduplicated(choices)) {
        Ok([only]) => only,
        Err(several) => json!({ "anyOf": several }),
    }
}

/// Appends to the description, to state in words a constraint whose keyword was removed.
fn add_note(keywords: &mut Keywords, note: &str) {
    let description = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
    keywords.insert("description".into(), format!("{description} {note}").trim_start().into());
}

/// Clients build types from an input schema, and check results against an output schema. So the
/// first must name a type everywhere, and the second must never be narrower than the original.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

struct Writer<'a> {
    root: &'a Value,
    side: Side,
    /// The name in `$defs` of each reference so far.
    names: HashMap<&'a str, String>,
    /// The finished `$defs`. A name that is in `names` but not here is still being written.
    definitions: Keywords,
    depth: usize,
}

impl<'a> Writer<'a> {
    fn new(root: &'a Value, side: Side) -> Self {
        Self { root, side, names: HashMap::new(), definitions: Map::new(), depth: 0 }
    }

    fn finish(self, mut top: Keywords) -> Value {
        if !self.definitions.is_empty() {
            top.insert("$defs".into(), self.definitions.into());
        }
        top.into()
    }

    fn finish_as_value(mut self) -> Value {
        let properties = json!({ "value": self.write(self.root) });
        let fields = [("type", json!("object")), ("properties", properties), ("required", json!(["value"]))];
        self.finish(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// The whole schema as that of one plain object.
    fn object(&mut self) -> Keywords {
        let top = root::top(self.root);
        let flat = root::flatten(self.root, top);
        let mut keywords = kept_keywords(top);
        keywords.extend(kept_keywords(self.root));
        keywords.retain(|name, _| !matches!(name.as_str(), "required" | "enum"));
        keywords.insert("type".into(), "object".into());
        let mut write = |(name, choices): (&str, Vec<&'a Value>)| {
            (name.to_owned(), either(choices.into_iter().map(|choice| self.write(choice))))
        };
        let mut properties: Keywords = flat.properties.into_iter().map(&mut write).collect();
        if self.side == Side::Output {
            // What one alternative says of a field doesn't hold for results that fit another.
            let own = top["properties"].as_object().into_iter().flatten();
            properties = own.map(|(name, inner)| (name.clone(), self.write(inner))).collect();
        }
        keywords.insert("properties".into(), properties.into());
        if !flat.required.is_empty() {
            keywords.insert("required".into(), flat.required.into());
        }
        if flat.is_single {
            self.write_additional_properties(top, &mut keywords);
        }
        if self.side == Side::Input && !flat.choices.is_empty() {
            add_note(
                &mut keywords,
                &format!("Give one of these sets of arguments: {}.", flat.choices.join("; ")),
            );
        }
        keywords
    }

    fn write(&mut self, schema: &'a Value) -> Value {
        self.depth += 1;
        let mut keywords = kept_keywords(schema);
        if let Some(only) = schema.get("const") {
            keywords.insert("enum".into(), json!([only]));
        }
        self.write_reference(schema, &mut keywords);
        if let Some(properties) = schema["properties"].as_object() {
            let allowed = properties.iter().filter(|(_, inner)| **inner != false);
            let written: Keywords = allowed.map(|(name, inner)| (name.clone(), self.write(inner))).collect();
            keywords.insert("properties".into(), written.into());
        }
        self.write_additional_properties(schema, &mut keywords);
        self.write_items(schema, &mut keywords);
        self.write_combined(schema, &mut keywords);
        self.write_text_rules(schema, &mut keywords);
        self.depth -= 1;
        self.with_one_type(keywords)
    }

    /// References may point anywhere, and anything may have moved, so each target goes to `$defs`.
    fn write_reference(&mut self, schema: &'a Value, keywords: &mut Keywords) {
        let Some((reference, target)) = schema["$ref"].as_str().zip(target(self.root, schema)) else {
            return;
        };
        if !self.names.contains_key(reference) && self.depth < MAX_DEPTH {
            let is_plain =
                |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let own = reference.strip_prefix("#/$defs/").filter(is_plain);
            let name = own.map_or_else(|| format!("Schema-{}", self.names.len() + 1), str::to_owned);
            self.names.insert(reference, name.clone());
            let written = self.write(target);
            self.definitions.insert(name, written);
        }
        match self.names.get(reference).filter(|name| self.definitions.contains_key(*name)) {
            Some(name) => {
                keywords.insert("$ref".into(), format!("#/$defs/{name}").into());
            }
            // LlamaIndex follows a cycle of references forever.
            None => {
                if let Some(kind) = target.get("type") {
                    keywords.insert("type".to_owned(), kind.clone());
                }
                if types_of(target).contains(&"array") {
                    keywords.insert("items".into(), json!({}));
                }
                add_note(keywords, "It nests: its form is that of a value that it is in.");
            }
        }
    }

    fn write_additional_properties(&mut self, schema: &'a Value, keywords: &mut Keywords) {
        let additional = match &schema["additionalProperties"] {
            // Without the patterns, a rule for the remaining names would cover theirs too.
            _ if schema.get("patternProperties").is_some() => true.into(),
            Value::Null => return,
            Value::Bool(allows) => (*allows).into(),
            inner => self.write(inner),
        };
        keywords.insert("additionalProperties".into(), additional);
    }

    /// A tuple becomes a list whose items are of any of its types.
    fn write_items(&mut self, schema: &'a Value, keywords: &mut Keywords) {
        let (fixed, rest) = match &schema["items"] {
            Value::Array(fixed) => (fixed.as_slice(), &schema["additionalItems"]),
            rest => (list(&schema["prefixItems"]), rest),
        };
        if fixed.is_empty() {
            if !rest.is_null() || types_of(schema).contains(&"array") {
                keywords.insert("items".into(), self.write(rest));
            }
            return;
        }
        let is_closed =
            *rest == false || schema["maxItems"].as_u64().is_some_and(|most| most <= fixed.len() as u64);
        if *rest == false {
            keywords.entry("maxItems").or_insert(fixed.len().into());
        }
        let written: Vec<_> =
            fixed.iter().chain((!is_closed).then_some(rest)).map(|it| self.write(it)).collect();
        if written.iter().any(|item| *item != written[0]) {
            let kinds: Vec<_> = fixed.iter().map(|item| item["type"].as_str().unwrap_or("a value")).collect();
            add_note(keywords, &format!("In this order: {}.", kinds.join(", ")));
        }
        keywords.insert("items".into(), either(written));
    }

    fn write_combined(&mut self, schema: &'a Value, keywords: &mut Keywords) {
        // Choices that were exclusive may overlap once they are rewritten.
        if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let written = deduplicated(choices.iter().map(|choice| self.write(choice)));
            keywords.insert("anyOf".into(), written.into());
        }
        match list(&schema["allOf"]) {
            [] => {}
            // This is how older drafts put a description beside a reference.
            [only] if !keywords.contains_key("type") && !keywords.contains_key("additionalProperties") => {
                for (name, value) in self.write(only).as_object().into_iter().flatten() {
                    keywords.entry(name).or_insert_with(|| value.clone());
                }
            }
            all => {
                keywords.insert("allOf".into(), all.iter().map(|each| self.write(each)).collect());
            }
        }
    }

    /// Clients differ in the formats and the regular expressions that they know.
    fn write_text_rules(&self, schema: &Value, keywords: &mut Keywords) {
        let is_input = self.side == Side::Input;
        match schema["format"].as_str() {
            Some(format @ ("date" | "time" | "date-time")) if is_input => {
                keywords.insert("format".into(), format.into());
            }
            Some(format) if types_of(schema).contains(&"string") => {
                add_note(keywords, &format!("Format: {format}."))
            }
            _ => {}
        }
        match schema["pattern"].as_str() {
            Some(pattern) if is_input && !pattern.contains("(?") && !pattern.contains('\\') => {
                keywords.insert("pattern".into(), pattern.into());
            }
            Some(pattern) => add_note(keywords, &format!("Pattern: {pattern}")),
            None => {}
        }
    }

    /// Turns a list of types, or the lack of any, into alternatives that have one each.
    fn with_one_type(&self, mut keywords: Keywords) -> Value {
        let is_defined_elsewhere = ["$ref", "anyOf", "allOf"].iter().any(|name| keywords.contains_key(*name));
        let types = match keywords.get("type") {
            _ if self.side == Side::Output => return keywords.into(),
            Some(Value::Array(types)) => types.clone(),
            None if !is_defined_elsewhere => implied_types(&keywords),
            _ => return keywords.into(),
        };
        keywords.remove("type");
        if is_defined_elsewhere {
            return keywords.into();
        }
        let values = keywords.remove("enum");
        let choices: Vec<_> =
            types.iter().filter_map(|kind| choice_of(kind, values.as_ref(), &mut keywords)).collect();
        if let Value::Object(choices) = either(choices) {
            keywords.extend(choices);
        }
        keywords.into()
    }
}

fn kept_keywords(schema: &Value) -> Keywords {
    let is_kept = |(name, value): &(&String, &Value)| {
        // Draft 4 wrote these as flags, which later drafts refuse.
        let is_flag = name.starts_with("exclusive") && value.is_boolean();
        (KEPT.contains(&name.as_str()) && !is_flag) || name.starts_with("x-")
    };
    let kept = schema.as_object().into_iter().flatten().filter(is_kept);
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn implied_types(keywords: &Keywords) -> Vec<Value> {
    let values = keywords.get("enum").map(list).unwrap_or_default();
    let of_values = values.iter().map(type_of_value);
    let of_keywords =
        IMPLIED_TYPES.iter().filter(|(_, names)| names.iter().any(|it| keywords.contains_key(*it)));
    let implied = deduplicated(of_values.chain(of_keywords.map(|(kind, _)| *kind)).map(Value::from));
    if implied.is_empty() {
        return ["string", "number", "boolean", "object", "array", "null"].map(Value::from).into();
    }
    implied
}

/// The alternative for one type. It takes the keywords that speak of that type out of `keywords`.
fn choice_of(kind: &Value, values: Option<&Value>, keywords: &mut Keywords) -> Option<Value> {
    let family = |kind: &str| if kind == "integer" { "number".to_owned() } else { kind.to_owned() };
    let own_family = family(kind.as_str()?);
    let mut choice = json!({ "type": kind });
    if let Some(values) = values.filter(|_| kind != "null") {
        let own: Vec<_> =
            list(values).iter().filter(|value| family(type_of_value(value)) == own_family).collect();
        if own.is_empty() {
            return None;
        }
        choice["enum"] = json!(own);
    }
    for name in IMPLIED_TYPES.iter().filter(|(kind, _)| *kind == own_family).flat_map(|(_, names)| *names) {
        if let Some(value) = keywords.remove(*name) {
            choice[name] = value;
        }
    }
    if kind == "array" && choice.get("items").is_none() {
        choice["items"] = json!({});
    }
    Some(choice)
}
