//! Prompts.

use serde_json::{Value, json};

use crate::parts::{done, embedded, image, params, text};
use crate::questions::{form, gather};
use crate::skep::agent::types::{Outcome, Part, Task};
use crate::{Reply, spares};

pub fn list() -> Vec<Value> {
    let fixed = [
        prompt("test_simple_prompt", &[]),
        prompt("test_prompt_with_arguments", &["arg1", "arg2"]),
        prompt("test_prompt_with_embedded_resource", &["resourceUri"]),
        prompt("test_prompt_with_image", &[]),
        prompt("test_input_required_result_prompt", &[]),
    ];
    fixed.into_iter().chain(spares().map(|name| prompt(&name, &[]))).collect()
}

fn prompt(name: &str, arguments: &[&str]) -> Value {
    let arguments: Value = arguments.iter().map(|name| json!({ "name": name, "required": true })).collect();
    json!({ "name": name, "description": format!("The fixture's {name}"), "arguments": arguments })
}

pub fn get(task: &Task) -> Reply {
    let params = params(task);
    let argument = |name: &str| params["arguments"][name].as_str();
    match params["name"].as_str().unwrap_or_default() {
        "test_prompt_with_arguments" => match (argument("arg1"), argument("arg2")) {
            (Some(question), Some(answer)) => {
                let role = json!({ "role": "assistant" }).to_string();
                done([text(question), Part { extra: Some(role), ..text(answer) }])
            }
            _ => Ok(Outcome::Rejected("give arg1 and arg2".to_owned())),
        },
        "test_prompt_with_embedded_resource" => {
            let uri = argument("resourceUri").ok_or("give resourceUri")?;
            done([embedded(uri, "Inside"), text("Read the above")])
        }
        "test_prompt_with_image" => done([image(), text("Describe the above")]),
        "test_input_required_result_prompt" => {
            gather(task, json!({ "user_context": form("context", "string") }))
        }
        name if list().iter().any(|listed| listed["name"] == name) => done([text(format!("This is {name}"))]),
        name => Ok(Outcome::Rejected(format!("there is no prompt {name}"))),
    }
}
