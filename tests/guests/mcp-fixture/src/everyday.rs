//! Tools like those of real agents, for the official clients' tests.

use serde_json::{Value, json};
use wasip2::clocks::monotonic_clock;

use crate::parts::{bytes, data, done, params, plain, text, text_of};
use crate::skep::agent::output;
use crate::skep::agent::types::{Content, Outcome, Part, Task};
use crate::tool::Tool;
use crate::{Reply, extra};

const LONG_NAME: &str = "summarise-the-quarterly-figures-of-every-region-for-the-board-of-directors";

pub fn tools() -> Vec<Tool> {
    let integers = json!({
        "type": "object",
        "properties": { "a": { "type": "integer" }, "b": { "type": "integer" } },
        "required": ["a", "b"],
        "additionalProperties": false,
    });
    vec![
        Tool::new("add", add)
            .takes(integers)
            .gives(object_with("sum", "integer"))
            .annotated(json!({ "readOnlyHint": true })),
        Tool::new("primes", |_| done([data(json!([2, 3, 5]))])).gives(json!({
            "type": "array",
            "items": { "$ref": "#/$defs/prime" },
            "$defs": { "prime": { "type": "integer" } },
        })),
        Tool::new("book", book).takes(object_with("city", "string")).gives(object_with("booked", "string")),
        Tool::new("shout", |task| done([text(text_of(&task.parts).to_uppercase())])).takes_text(),
        Tool::new("mirror", |task| done(task.parts.clone())),
        Tool::new("regional", |task| done(task.parts.clone())).takes(json!({
            "type": "object",
            "properties": { "region": { "type": "string", "x-mcp-header": "Region" } },
        })),
        Tool::new("whoami", whoami),
        Tool::new("refuse", |_| Ok(Outcome::Rejected("not today".to_owned()))),
        Tool::new("report", report),
        Tool::new("hang", hang),
        Tool::new(&format!("{LONG_NAME}-in-brief"), say_skill),
        Tool::new(&format!("{LONG_NAME}-in-full"), say_skill),
        Tool::new("files.read", say_skill),
        Tool::new("files_read", say_skill),
    ]
}

fn object_with(field: &str, kind: &str) -> Value {
    json!({ "type": "object", "properties": { field: { "type": kind } }, "required": [field] })
}

pub fn say_skill(task: &Task) -> Reply {
    done([text(task.skill.clone().unwrap_or_default())])
}

fn add(task: &Task) -> Reply {
    let arguments = params(task);
    let terms = arguments["a"].as_i64().zip(arguments["b"].as_i64());
    let sum = terms.and_then(|(a, b)| a.checked_add(b)).ok_or("the sum is out of range")?;
    done([data(json!({ "sum": sum }))])
}

fn book(task: &Task) -> Reply {
    if task.history.is_empty() {
        return Ok(Outcome::InputRequired(vec![text("From which day?")]));
    }
    let (arguments, day) = (params(task), text_of(&task.parts));
    let city = arguments["city"].as_str().unwrap_or_default();
    done([data(json!({ "booked": format!("{city} from {day}") }))])
}

fn whoami(task: &Task) -> Reply {
    done([data(json!({ "task": task.id, "context": task.context_id, "caller": extra(task, "caller") }))])
}

fn report(_: &Task) -> Reply {
    output::chunk(&text("Sum"));
    output::chunk(&text("mary"));
    output::artifact("figures", &[bytes("application/pdf", b"%PDF")]);
    let link = plain(Content::Url("https://example.com/full".to_owned()));
    done([Part { name: Some("full".to_owned()), ..link }])
}

/// Gives its task's id as a status, then waits to be cancelled.
fn hang(task: &Task) -> Reply {
    output::status(&task.id);
    loop {
        monotonic_clock::subscribe_duration(60_000_000_000).block();
    }
}
