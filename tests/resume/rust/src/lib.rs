//! The agent of the tests of replay. The Python and JavaScript ones beside it do the same.

use std::time::UNIX_EPOCH;

use skep_agent::llm::Chat;
use skep_agent::{Part, Result, Stop, Task, agent, http, mesh, now, random, skill, state, tools};

const ROUND: [&str; 10] = ["CHAT", "POST", "GET", "SWAP", "CHILD", "CHAT", "GET", "PUBLISH", "POST", "SWAP"];

fn text_of(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect()
}

fn call(kind: &str, text: &str, task: &Task) -> Result<String> {
    Ok(match kind {
        "CHAT" => Chat::new("default").user(text).run(task)?,
        "SWAP" => state::swap(text, None, "taken")?.to_string(),
        "CHILD" => text_of(&mesh::start("echo", None, [text])?.wait()?),
        "PUBLISH" => {
            mesh::publish(&format!("errands.{}", task.id), text)?;
            String::new()
        }
        method => http::Request::new(method, task.text() + text).send()?.text().into_owned(),
    })
}

/// Makes 20 calls, and reports each. The message is the origin of a web API.
fn errands(task: &Task) -> Result<String> {
    let mut lines = Vec::new();
    for kind in ROUND.repeat(2) {
        let text = format!("/{}/{}/{}", task.id, now().duration_since(UNIX_EPOCH)?.as_nanos(), random());
        lines.push(format!("{kind} {text}={}", call(kind, &text, task)?));
    }
    Ok(lines.join("\n"))
}

fn ledger() -> Result<String> {
    Ok(String::from_utf8(state::get("ledger")?.unwrap_or_default())?)
}

fn record(line: &str) -> Result<&'static str> {
    state::set("ledger", format!("{}{line};", ledger()?))?;
    Ok("done")
}

/// Adds a note to the ticket.
#[skill]
fn annotate(note: &str) -> Result<&'static str> {
    record(&format!("note {note}"))
}

/// Refunds an amount.
#[skill]
fn refund(amount: u32, task: &Task) -> Result<&'static str> {
    let question = format!("Approve ${amount}?");
    let answer = match text_of(task.request()).as_str() {
        "asks" => task.ask(question)?,
        _ => task.answer().ok_or_else(|| Stop::ask(question))?,
    };
    if answer == "yes" { record(&format!("refund {amount}")) } else { Ok("declined") }
}

fn handle(task: Task) -> Result<String> {
    if task.text().starts_with("http") {
        return errands(&task);
    }
    if task.text() == "confirm" {
        return Ok(task.ask("Sure?")?);
    }
    Chat::new("default").user("Settle the ticket.").tools(tools![annotate, refund]).run(&task)?;
    ledger()
}

agent!("Is replayed", on_message = handle);
