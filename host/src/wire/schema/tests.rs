use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::model::Json;

#[test]
fn a_tuple_has_items() {
    let pair = json!({ "type": "array", "prefixItems": [{ "type": "number" }, { "type": "number" }], "maxItems": 2 });
    let written = for_arguments(&json!({ "properties": { "at": pair } }));
    assert_eq!(
        written["properties"]["at"],
        json!({ "type": "array", "items": { "type": "number" }, "maxItems": 2 })
    );
}

#[test]
fn alternatives_at_the_top_become_one_object() {
    let text = json!({ "type": "string" });
    let schema = json!({
        "anyOf": [{ "$ref": "#/$defs/mail" }, { "properties": { "to": text, "phone": text }, "required": ["to", "phone"] }],
        "$defs": { "mail": { "properties": { "to": text, "mail": text }, "required": ["to", "mail"] } },
    });
    let expected = json!({
        "type": "object",
        "description": "Give one of these sets of arguments: mail; phone.",
        "properties": { "to": text, "mail": text, "phone": text },
        "required": ["to"],
    });
    assert_eq!(for_arguments(&schema), expected);
    assert!(is_often_refused(&schema) && !is_often_refused(&expected));
    assert!(
        may_be_object(&schema) && !may_be_object(&json!({ "anyOf": [text, { "type": ["array", "null"] }] }))
    );
}

#[test]
fn a_reference_at_the_top_keeps_its_shape_and_a_cycle_is_cut() {
    let map = json!({ "type": "object", "description": "Counts", "additionalProperties": { "$ref": "#/$defs/map" } });
    let written = for_arguments(&json!({ "$ref": "#/$defs/map", "$defs": { "map": map } }));
    assert_eq!(
        (&written["description"], &written["additionalProperties"]),
        (&map["description"], &map["additionalProperties"])
    );
    let inner = &written["$defs"]["map"]["additionalProperties"];
    assert_eq!((&inner["type"], inner.get("$ref")), (&json!("object"), None));
}

#[test]
fn one_alternative_does_not_narrow_a_result() {
    let choices = json!([{ "properties": { "v": { "type": "string" } } }, { "required": ["n"] }]);
    let written = for_result(&json!({ "type": "object", "required": ["v"], "anyOf": choices }));
    assert!(jsonschema::is_valid(&written, &json!({ "v": 1, "n": 2 })));
}

#[test]
fn a_name_that_clients_refuse_has_an_alias_at_any_depth() {
    let row = json!({ "properties": { "_id": { "type": "integer" } }, "required": ["_id"] });
    let schema = json!({ "properties": { "$filter": { "type": "array", "items": row }, "a.b-c": { "type": "string" } } });
    let mut written = for_arguments(&schema);
    let real_names = names::replace(&mut written);
    let alias = |real: &str| real_names.iter().find(|(_, name)| *name == real).unwrap().0.clone();
    let filter = alias("$filter");
    let id = alias("_id");
    assert!(filter.starts_with("filter__") && id.starts_with("id__") && real_names.len() == 2);
    assert_eq!(written["properties"][&filter]["items"]["required"], json!([id]));
    let sent =
        Json::parse(format!(r#"{{"{filter}":[{{"{id}":123456789012345678901}}],"a.b-c":"{id}"}}"#)).unwrap();
    let restored = names::restore(&sent, || real_names.clone()).unwrap();
    assert_eq!(
        restored.as_str(),
        format!(r#"{{"$filter":[{{"_id":123456789012345678901}}],"a.b-c":"{id}"}}"#)
    );
}

fn some_schema(random: &mut StdRng, depth: usize) -> Value {
    let leaves = json!([
        true, {}, { "type": "string", "format": "email", "pattern": "^(?!b)" }, { "type": ["integer", "null"], "minimum": 1 },
        { "const": "a" }, { "enum": [1, "a", null] }, { "type": "array" }, { "type": "object" }, { "not": { "type": "null" } },
        { "$ref": "#/$defs/tree" }, { "$ref": "#/$defs/tree/properties/b" },
    ]);
    if depth == 0 {
        return list(&leaves).choose(random).unwrap().clone();
    }
    let one = some_schema(random, depth - 1);
    let other = some_schema(random, depth - 1);
    let shapes = json!([
        one, { "anyOf": [one, other] }, { "oneOf": [one, other] }, { "allOf": [one] }, { "allOf": [one, other] },
        { "type": ["array", "null"], "items": one }, { "type": "array", "prefixItems": [one, other], "items": false },
        { "type": "array", "prefixItems": [one] }, { "type": "object", "properties": { "a": one, "b": other }, "required": ["a"] },
        { "type": "object", "properties": { "b": one }, "additionalProperties": other },
        { "type": "object", "patternProperties": { "^a": one }, "additionalProperties": false },
    ]);
    list(&shapes).choose(random).unwrap().clone()
}

fn some_value(random: &mut StdRng, depth: usize) -> Value {
    let leaves = json!([null, 1, 0.5, "a", "b", true, [], {}]);
    if depth == 0 || random.random_bool(0.3) {
        return list(&leaves).choose(random).unwrap().clone();
    }
    let one = some_value(random, depth - 1);
    let other = some_value(random, depth - 1);
    list(&json!([[one], [one, other], { "a": one }, { "b": one }, { "a": one, "b": other }]))
        .choose(random)
        .unwrap()
        .clone()
}

#[test]
fn a_rewritten_schema_is_one_that_clients_take_and_refuses_nothing_that_the_original_takes() {
    let mut random = StdRng::seed_from_u64(14);
    let mut compared = 0;
    for _ in 0..500 {
        let mut schema = json!({ "allOf": [some_schema(&mut random, 3)] });
        schema["$defs"] = json!({ "tree": { "type": "object", "properties": { "a": { "$ref": "#/$defs/tree" }, "b": { "type": "integer" } } } });
        let original = jsonschema::validator_for(&schema).unwrap();
        let forms = [
            for_arguments(&schema),
            for_result(&schema),
            for_argument_value(&schema),
            for_result_value(&schema),
        ];
        let validators = forms.each_ref().map(|form| {
            assert!(!is_often_refused(form), "{form}");
            // VS Code and the TypeScript client read every schema as draft 7.
            jsonschema::draft7::options().should_validate_formats(true).build(form).unwrap()
        });
        for value in (0..40).map(|_| some_value(&mut random, 3)).filter(|value| original.is_valid(value)) {
            compared += 1;
            assert!(!value.is_object() || validators[1].is_valid(&value), "{value} {schema} {}", forms[1]);
            for index in [2, 3] {
                assert!(
                    validators[index].is_valid(&json!({ "value": value })),
                    "{value} {schema} {}",
                    forms[index]
                );
            }
        }
    }
    assert!(compared > 2000, "{compared}");
}
