//! The Rust agent of the conformance suite. A message is `COMMAND` or `COMMAND REST`.

mod capabilities;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use skep_agent::output::{self, Level};
use skep_agent::{
    Part, Result, Stop, Task, Value, agent, config, json, now, prompt, random, resource, skill, sleep,
};

const DONE: &str = "done";

static COUNT: AtomicU64 = AtomicU64::new(0);

/// Adds two numbers.
#[skill(read_only)]
fn add(a: i64, b: i64) -> Result<i64, &'static str> {
    a.checked_add(b).ok_or("the sum is out of range")
}

/// Greets someone.
#[skill]
fn greet(name: &str) -> String {
    format!("Hello, {name}!")
}

/// Gives its arguments back.
#[skill]
fn shelve(
    title: String,
    copies: Option<u32>,
    price: Option<f64>,
    signed: Option<bool>,
    at: Option<(f64, f64)>,
) -> BTreeMap<&'static str, Value> {
    BTreeMap::from([
        ("title", title.into()),
        ("copies", copies.unwrap_or(1).into()),
        ("price", price.unwrap_or(0.0).into()),
        ("signed", signed.unwrap_or(false).into()),
        ("at", json!(at.unwrap_or_default())),
    ])
}

/// A greeting.
#[resource(uri = "test://greeting", media_type = "text/plain")]
fn greeting() -> &'static str {
    "hello"
}

/// One user.
#[resource(uri = "test://users/{id}")]
fn user(id: &str) -> String {
    format!("user {id}")
}

/// Asks for a review.
#[prompt]
fn review(code: &str) -> String {
    format!("Review: {code}")
}

fn handle(mut task: Task) -> Result<Vec<Part>> {
    if let Some(answer) = task.answer() {
        return Ok(vec![format!("{answer} after {}", task.history.len()).into()]);
    }
    let first_text = task.parts.iter().position(|part| part.as_text().is_some());
    let line = task.parts.remove(first_text.ok_or(Stop::reject("send a command as text"))?);
    let (command, rest) = split(line.as_text().unwrap_or_default());

    let text = match command {
        "echo" => rest.to_owned(),
        "fail" => return Err(Stop::fail(rest)),
        "reject" => return Err(Stop::reject(rest)),
        "throw" => panic!("{rest}"), // conformance-throw
        "stream" => {
            output::status("streaming");
            (0..rest.parse::<u32>()?).for_each(|number| output::chunk(number.to_string()));
            return Ok(Vec::new());
        }
        "ask" => return Err(Stop::ask("Which city?")),
        "artifact" => {
            output::artifact(rest, ["content"]);
            DONE.to_owned()
        }
        "parts" => return Ok(task.parts),
        "whoami" => {
            format!("{} {} {} {}", task.id, task.context_id, task.method, task.caller().unwrap_or_default())
        }
        "config" => config::get(rest).unwrap_or_else(|| "unset".to_owned()),
        "log" => {
            output::log(Level::Warn, rest);
            DONE.to_owned()
        }
        "random" => random().to_string(),
        "now" => now().duration_since(UNIX_EPOCH)?.as_secs().to_string(),
        "sleep" => {
            sleep(Duration::from_millis(rest.parse()?));
            DONE.to_owned()
        }
        "count" => (COUNT.fetch_add(1, Ordering::Relaxed) + 1).to_string(),
        _ => return capabilities::run(command, rest, &task),
    };
    Ok(vec![text.into()])
}

/// The first word, and the rest.
fn split(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

agent!(
    "Conformance agent",
    skills = [add, greet, shelve],
    resources = [greeting, user],
    prompts = [review],
    on_message = handle
);
