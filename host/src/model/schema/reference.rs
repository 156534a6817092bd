//! `$ref`s within one schema.

use std::collections::HashMap;

use serde_json::Value;

/// What the `$ref` of `schema` points to, if that is a place in `root` or the anchor of a definition.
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

/// Whether some part of `root` applies itself again, without first going deeper into the data.
pub fn has_circle(root: &Value) -> bool {
    let (mut parts, mut is_open) = (vec![root], HashMap::new());
    while let Some(part) = parts.pop() {
        parts.extend(part.as_array().into_iter().flatten());
        parts.extend(part.as_object().into_iter().flat_map(|fields| fields.values()));
        // A schema comes up twice: to be entered, and to be left.
        let mut pending = Vec::from_iter(part.is_object().then_some((part, true)));
        while let Some((schema, is_entered)) = pending.pop() {
            let address = std::ptr::from_ref(schema);
            match is_open.get(&address) {
                Some(true) if is_entered => return true,
                Some(false) => continue,
                _ => is_open.insert(address, is_entered),
            };
            if is_entered {
                pending.push((schema, false));
                pending.extend(applied_with(root, schema).map(|inner| (inner, true)));
            }
        }
    }
    false
}
