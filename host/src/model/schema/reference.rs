//! `$ref`s within one schema.

use std::collections::HashMap;

use serde_json::Value;

/// What the `$ref` of `schema` points to, if that is a location in `root` or the anchor of a definition.
pub fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    let fragment = schema["$ref"].as_str()?.strip_prefix('#')?;
    let pointed = root.pointer(&percent_encoding::percent_decode_str(fragment).decode_utf8_lossy());
    pointed.or_else(|| root["$defs"].as_object()?.values().find(|it| it["$anchor"] == fragment))
}

/// The schemas that apply to the very value that `schema` does.
fn applied_with<'a>(root: &'a Value, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
    let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|name| schema[name].as_array());
    let single = ["not", "if", "then", "else"].into_iter().filter_map(|name| schema.get(name));
    lists.flatten().chain(single).chain(target(root, schema))
}

/// In the depth-first search, each schema is visited before and after those that it applies.
enum Visit {
    Enter,
    Leave,
}

/// Whether some part of `root` applies itself again, without first going deeper into the data.
pub fn has_cycle(root: &Value) -> bool {
    let mut parts = vec![root];
    // For each schema seen so far, whether it is on the current search path.
    let mut is_on_path: HashMap<*const Value, bool> = HashMap::new();
    while let Some(part) = parts.pop() {
        parts.extend(part.as_array().into_iter().flatten());
        parts.extend(part.as_object().into_iter().flat_map(|fields| fields.values()));
        if !part.is_object() {
            continue;
        }
        let mut pending = vec![(part, Visit::Enter)];
        while let Some((schema, visit)) = pending.pop() {
            let address = std::ptr::from_ref(schema);
            match (visit, is_on_path.get(&address).copied()) {
                (Visit::Enter, Some(true)) => return true,
                (Visit::Enter, Some(false)) => {}
                (Visit::Enter, None) => {
                    is_on_path.insert(address, true);
                    pending.push((schema, Visit::Leave));
                    pending.extend(applied_with(root, schema).map(|inner| (inner, Visit::Enter)));
                }
                (Visit::Leave, _) => {
                    is_on_path.insert(address, false);
                }
            }
        }
    }
    false
}
