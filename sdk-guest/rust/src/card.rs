//! The `extra` fields of a card and of its skills.

use serde_json::Map;

use crate::Value;
use crate::prompt::PromptDefinition;
use crate::resource::ResourceDefinition;

pub(crate) fn of_agent(
    extra: Option<fn() -> Value>,
    resources: &[ResourceDefinition],
    prompts: &[PromptDefinition],
) -> String {
    let mut fields = object(extra.map_or(Value::Null, |extra| extra()));
    let listed = |templates| {
        resources
            .iter()
            .filter(|each| each.is_template() == templates)
            .map(ResourceDefinition::describe)
            .collect()
    };
    let lists: [(_, Vec<Value>); 3] = [
        ("resources", listed(false)),
        ("resourceTemplates", listed(true)),
        ("prompts", prompts.iter().map(PromptDefinition::describe).collect()),
    ];
    for (key, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        fields.insert(key.to_owned(), list.into());
    }
    Value::from(fields).to_string()
}

pub fn skill_extra(extra: Value, hints: &[(&str, bool)]) -> String {
    let mut extra = Value::from(object(extra));
    for &(hint, holds) in hints {
        extra["annotations"][hint] = holds.into();
    }
    extra.to_string()
}

pub(crate) fn without_blanks(entry: Value) -> Value {
    object(entry).into_iter().filter(|(_, value)| value != "").collect()
}

fn object(extra: Value) -> Map<String, Value> {
    match extra {
        Value::Object(fields) => fields,
        Value::Null => Map::new(),
        other => panic!("`extra` must be a JSON object, not {other}"),
    }
}
