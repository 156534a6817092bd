//! What each return type becomes, and what the card says about a skill.

#![cfg(test)]

use std::collections::BTreeMap;
use std::num::ParseIntError;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skep_agent::testing::{Host, Turn};
use skep_agent::{Part, Result, Skill, Stop, Value, agent, json, skill};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Point {
    x: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Tree {
    children: Vec<Tree>,
}

#[derive(Serialize)]
struct Undescribed(bool);

/// Moves a point.
///
/// Only sideways.
#[skill(name = "Shift", tags = ["geometry"], examples = ["one", "two"])]
fn shift(
    point: Point,
    /// How far.
    by: Option<f64>,
) -> Result<Point> {
    Ok(Point { x: point.x + by.unwrap_or(1.0) })
}

#[skill]
fn branches(tree: Tree) -> usize {
    tree.children.len()
}

#[skill]
fn trim(text: &str) -> &str {
    text.trim()
}

#[skill]
fn nothing() {}

#[skill]
fn link() -> Part {
    Part::url("https://example.com")
}

#[skill]
fn pair() -> Result<Vec<Part>> {
    Ok(vec!["a".into(), json!(1).into()])
}

#[skill]
fn undescribed() -> Undescribed {
    Undescribed(true)
}

#[skill]
fn unwritable() -> BTreeMap<(u8, u8), u8> {
    BTreeMap::from([((1, 2), 3)])
}

#[skill]
fn parse(text: String) -> Result<u8, ParseIntError> {
    text.parse()
}

#[skill]
fn even(text: String) -> Result<()> {
    if text.parse::<u8>()? % 2 == 0 { Ok(()) } else { Err(Stop::reject("odd")) }
}

agent!(
    "Results",
    skills = [shift, branches, trim, nothing, link, pair, undescribed, unwritable, parse, even]
);

fn call(skill: &str, arguments: impl Into<Part>) -> Turn {
    Host::new(&AGENT).call(skill, arguments)
}

fn described(id: &str) -> Skill {
    AGENT.card().skills.into_iter().find(|skill| skill.id == id).expect("the skill is in the card")
}

fn parsed(schema: Option<String>) -> Value {
    serde_json::from_str(&schema.expect("there is a schema")).expect("the schema is JSON")
}

#[test]
fn strings_are_text_and_parts_are_themselves() {
    assert_eq!(call("trim", " a ").result, [Part::text("a")]);
    assert_eq!(call("link", "").result, [Part::url("https://example.com")]);
    assert_eq!(call("pair", "").result, [Part::text("a"), Part::data(json!(1))]);
    let turn = call("nothing", "");
    assert_eq!((turn.result, turn.stop), (vec![], None));
}

#[test]
fn other_values_are_data() {
    assert_eq!(call("shift", json!({ "point": { "x": 1 } })).result, [Part::data(json!({ "x": 2.0 }))]);
    assert_eq!(call("parse", "7").result, [Part::data(json!(7))]);
    assert_eq!(call("undescribed", "").result, [Part::data(json!(true))]);
}

#[test]
fn errors_fail_the_task_with_their_text() {
    let failure = Some(Stop::fail("invalid digit found in string"));
    assert_eq!(call("parse", "x").stop, failure);
    assert_eq!(call("even", "x").stop, failure);
    assert_eq!(call("even", "3").stop, Some(Stop::reject("odd")));
    let unwritable = Stop::fail("the result can't be written as JSON: key must be a string");
    assert_eq!(call("unwritable", "").stop, Some(unwritable));
}

#[test]
fn the_card_comes_from_the_functions() {
    let card = AGENT.card();
    assert_eq!((&*card.description, &*card.version), ("Results", env!("CARGO_PKG_VERSION")));

    let skill = described("shift");
    assert_eq!((&*skill.name, &*skill.description), ("Shift", "Moves a point.\n\nOnly sideways."));
    assert_eq!(skill.tags, ["geometry"]);
    assert_eq!(skill.examples, ["one", "two"]);

    let point = json!({
        "type": "object",
        "properties": { "x": { "type": "number", "format": "double" } },
        "required": ["x"],
    });
    let by = json!({ "type": ["number", "null"], "format": "double", "description": "How far." });
    assert_eq!(
        parsed(skill.input_schema),
        json!({ "type": "object", "properties": { "point": point, "by": by }, "required": ["point"] })
    );
    assert_eq!(parsed(skill.output_schema), point);
}

#[test]
fn a_recursive_type_is_defined_inside_the_schema() {
    let schema = parsed(described("branches").input_schema);
    let reference = &schema["properties"]["tree"]["properties"]["children"]["items"]["$ref"];
    assert_eq!(reference, "#/$defs/Tree");
    assert_eq!(schema["$defs"]["Tree"]["required"], json!(["children"]));
}

#[test]
fn only_described_data_has_an_output_schema() {
    for id in ["trim", "nothing", "link", "pair", "even", "undescribed"] {
        assert_eq!(described(id).output_schema, None, "{id}");
    }
}
