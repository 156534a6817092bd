//! The conformance suite's tools that ask the client for input.

use serde_json::{Value, json};

use crate::parts::{data, done, text};
use crate::skep::agent::types::{Outcome, Task};
use crate::tool::Tool;
use crate::{Reply, extra};

pub fn tools() -> Vec<Tool> {
    let name: fn(&Task) -> Reply = |task| gather(task, json!({ "user_name": form("name", "string") }));
    let confirm: fn(&Task) -> Reply = |task| gather(task, json!({ "confirm": form("ok", "boolean") }));
    let sample: fn(&Task) -> Reply = |task| gather(task, json!({ "capital_question": sampling() }));
    vec![
        Tool::new("test_input_required_result_elicitation", name),
        Tool::new("test_streaming_elicitation", name),
        Tool::new("test_input_required_result_request_state", confirm),
        Tool::new("test_input_required_result_tampered_state", confirm),
        Tool::new("test_input_required_result_sampling", sample),
        Tool::new("test_missing_capability", sample),
        Tool::new("test_input_required_result_list_roots", |task| {
            gather(task, json!({ "client_roots": roots() }))
        }),
        Tool::new("test_input_required_result_multiple_inputs", |task| {
            let name = form("name", "string");
            gather(task, json!({ "user_name": name, "greeting": sampling(), "client_roots": roots() }))
        }),
        Tool::new("test_input_required_result_multi_round", ask_twice),
        Tool::new("test_input_required_result_capabilities", ask_what_the_client_can_answer),
    ]
}

/// Asks until every request has an answer, then returns the answers as JSON text.
pub fn gather(task: &Task, requests: Value) -> Reply {
    let answers = extra(task, "inputResponses");
    if requests.as_object().into_iter().flatten().all(|(key, _)| answers[key].is_object()) {
        return done([text(answers.to_string())]);
    }
    Ok(Outcome::InputRequired(vec![data(json!({ "inputRequests": requests }))]))
}

fn ask_twice(task: &Task) -> Reply {
    if task.history.is_empty() {
        return gather(task, json!({ "step1": form("name", "string") }));
    }
    gather(task, json!({ "step2": form("color", "string") }))
}

fn ask_what_the_client_can_answer(task: &Task) -> Reply {
    let declared = extra(task, "clientCapabilities");
    let requests = [("elicitation", form("name", "string")), ("sampling", sampling()), ("roots", roots())];
    gather(task, requests.into_iter().filter(|(capability, _)| declared[capability].is_object()).collect())
}

pub fn form(field: &str, kind: &str) -> Value {
    let schema = json!({ "type": "object", "properties": { field: { "type": kind } }, "required": [field] });
    let params = json!({ "message": format!("Give `{field}`"), "requestedSchema": schema });
    json!({ "method": "elicitation/create", "params": params })
}

fn sampling() -> Value {
    let message = json!({ "role": "user", "content": { "type": "text", "text": "Name a capital" } });
    json!({ "method": "sampling/createMessage", "params": { "messages": [message], "maxTokens": 100 } })
}

fn roots() -> Value {
    json!({ "method": "roots/list", "params": {} })
}
