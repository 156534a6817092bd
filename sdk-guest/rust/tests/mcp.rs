//! Resources, prompts, tool annotations and input requests.

use skep_agent::testing::{Host, Turn};
use skep_agent::{Part, Result, Stop, Task, Value, agent, json, prompt, resource, skill};

/// One user.
#[resource(uri = "app://users/{id}", media_type = "text/plain")]
fn user(id: u32) -> String {
    format!("user {id}")
}

#[resource(uri = "app://users/me", name = "self", title = "You")]
fn me(task: &Task) -> Value {
    json!({ "caller": task.caller() })
}

#[resource(uri = "app://files/{+folder}/{name}.txt")]
fn file(name: &str, folder: &str) -> String {
    format!("{folder}|{name}")
}

/// Reviews code.
#[prompt(title = "Review")]
fn review(
    /// The source.
    code: &str,
    depth: Option<u8>,
) -> Vec<Part> {
    let reply = Part::text("Gladly").with_extra(&json!({ "kept": 1 }));
    vec![format!("{code} {depth:?}").into(), Part::assistant(reply)]
}

#[skill(read_only, open_world = false, extra = json!({ "annotations": { "title": "Roots" } }))]
fn roots(task: &Task) -> Result<Value> {
    match task.extra("inputResponses") {
        Value::Null => Err(Stop::ask(json!({ "inputRequests": { "where": { "method": "roots/list" } } }))),
        responses => Ok(responses["where"].clone()),
    }
}

agent!(
    "Test",
    extra = json!({ "defaultInputModes": ["text/plain"] }),
    prompts = [review],
    resources = [user, me, file],
    skills = [roots],
);

fn parsed(extra: Option<&str>) -> Option<Value> {
    serde_json::from_str(extra?).ok()
}

fn rejection(turn: Turn) -> String {
    let Some(Stop::Reject(reason)) = turn.stop else { panic!("not rejected: {turn:?}") };
    reason
}

#[test]
fn the_card_lists_them_as_mcp_does() {
    let card = AGENT.card();
    let arguments = json!([
        { "name": "code", "description": "The source.", "required": true },
        { "name": "depth", "required": false },
    ]);
    let expected = json!({
        "defaultInputModes": ["text/plain"],
        "resources": [{ "uri": "app://users/me", "name": "self", "title": "You" }],
        "resourceTemplates": [
            { "uriTemplate": "app://users/{id}", "name": "user", "description": "One user.", "mimeType": "text/plain" },
            { "uriTemplate": "app://files/{+folder}/{name}.txt", "name": "file" },
        ],
        "prompts": [{ "name": "review", "title": "Review", "description": "Reviews code.", "arguments": arguments }],
    });
    assert_eq!(parsed(card.extra.as_deref()), Some(expected));
    let annotations = json!({ "title": "Roots", "readOnlyHint": true, "openWorldHint": false });
    assert_eq!(parsed(card.skills[0].extra.as_deref()), Some(json!({ "annotations": annotations })));
}

#[test]
fn a_fixed_uri_beats_a_template_whose_variables_are_decoded_and_typed() {
    let mut host = Host::new(&AGENT);
    assert_eq!(host.read("app://users/me").text(), r#"{"caller":"anonymous"}"#);
    assert_eq!(host.read("app://users/7").result, [Part::text("user 7").with_media_type("text/plain")]);
    assert_eq!(host.read("app://files/a/é/b%20%C3%A9%.txt.txt").text(), "a/é|b é%.txt");
    assert!(rejection(host.read("app://users/ada")).starts_with("the argument `id` is invalid"));
}

#[test]
fn an_unknown_uri_or_prompt_is_rejected_with_the_list() {
    let mut host = Host::new(&AGENT);
    for uri in ["app://users/", "app://users/7/posts", "app://users/7?x", "app://files/a/bxtxt", ""] {
        let known = "app://users/{id}, app://users/me, app://files/{+folder}/{name}.txt";
        let expected = format!("there is no resource `{uri}`; this agent's resources are: {known}");
        assert_eq!(rejection(host.read(uri)), expected);
    }
    assert_eq!(
        rejection(host.prompt("x", json!({}))),
        "there is no prompt `x`; this agent's prompts are: review"
    );
}

#[test]
fn a_prompt_reads_its_arguments_from_text_and_gives_messages_with_roles() {
    let mut host = Host::new(&AGENT);
    let messages = host.prompt("review", json!({ "code": "42", "depth": "2" })).result;
    let reply = Part::text("Gladly").with_extra(&json!({ "kept": 1, "role": "assistant" }));
    assert_eq!(messages, [Part::text("42 Some(2)"), reply]);
    assert_eq!(host.prompt("review", json!({ "code": "", "depth": "" })).result[0], Part::text(" None"));
    assert_eq!(rejection(host.prompt("review", Value::Null)), "the argument `code` is missing");
}

#[test]
fn an_input_request_gets_its_responses() {
    let mut host = Host::new(&AGENT);
    assert!(matches!(host.send("").stop, Some(Stop::Ask(_))));
    assert_eq!(host.respond(json!({ "where": { "roots": [] } })).text(), r#"{"roots":[]}"#);
}

mod alone {
    use super::*;

    agent!("Test", resources = [user]);

    #[test]
    fn an_agent_may_have_only_resources() {
        assert!(rejection(Host::new(&AGENT).send("hi")).contains("use an MCP client"));
    }
}

mod by_hand {
    use super::*;

    agent!("Test", on_message = |task: Task| task.method);

    #[test]
    fn an_agent_without_resources_leaves_them_to_its_handler() {
        assert_eq!(Host::new(&AGENT).read("app://x").text(), "resources/read");
        assert_eq!(AGENT.card().extra, None);
    }
}
