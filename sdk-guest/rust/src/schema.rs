//! The JSON Schemas in a card.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Map;

use crate::arguments::when_absent;
use crate::{Value, json};

/// The schema of a skill's arguments, built one parameter at a time.
pub struct InputSchema {
    generator: SchemaGenerator,
    properties: Map<String, Value>,
    required: Vec<&'static str>,
}

impl Default for InputSchema {
    fn default() -> Self {
        let generator = settings().for_deserialize().into_generator();
        Self { generator, properties: Map::new(), required: Vec::new() }
    }
}

impl InputSchema {
    pub fn property<T: JsonSchema + DeserializeOwned>(
        mut self,
        name: &'static str,
        description: &str,
    ) -> Self {
        let mut schema = self.generator.subschema_for::<T>();
        // Some clients refuse the schema `true`, so it becomes `{}`.
        let keywords = schema.ensure_object();
        if !description.is_empty() {
            keywords.insert("description".to_owned(), description.into());
        }
        self.properties.insert(name.to_owned(), schema.to_value());
        if when_absent::<T>().is_none() {
            self.required.push(name);
        }
        self
    }

    pub fn finish(mut self) -> String {
        let mut schema = json!({ "type": "object", "properties": self.properties });
        if !self.required.is_empty() {
            schema["required"] = self.required.into();
        }
        let definitions = self.generator.take_definitions(true);
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        add_bounds(&mut schema);
        schema.to_string()
    }
}

/// schemars gives 32-bit integers only a `format`, which no validator checks.
fn add_bounds(schema: &mut Value) {
    let bounds: Option<[i64; 2]> = match schema["format"].as_str() {
        Some("int32") => Some([i32::MIN.into(), i32::MAX.into()]),
        Some("uint32") => Some([0, u32::MAX.into()]),
        _ => None,
    };
    match schema {
        Value::Object(keywords) => {
            for (name, bound) in ["minimum", "maximum"].into_iter().zip(bounds.into_iter().flatten()) {
                keywords.entry(name).or_insert(bound.into());
            }
            keywords.values_mut().for_each(add_bounds);
        }
        Value::Array(items) => items.iter_mut().for_each(add_bounds),
        _ => {}
    }
}

pub(crate) fn output_schema<T: JsonSchema>() -> String {
    let mut schema = settings().for_serialize().into_generator().into_root_schema_for::<T>();
    // The title is only the name of the Rust type.
    schema.remove("title");
    schema.to_value().to_string()
}

/// Many tool-calling clients don't follow `$ref`, so only recursive types use it.
fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    })
}
