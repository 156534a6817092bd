//! The commands whose host errors become the result.

use std::time::Duration;

use skep_agent::llm::Chat;
use skep_agent::{HostError, Part, Result, Stop, Task, fs, http, json, llm, mesh, state, tools};

use crate::{DONE, add, split};

pub fn run(command: &str, rest: &str, task: &Task) -> Result<Vec<Part>> {
    let (first, second) = split(rest);
    let done = |()| DONE.to_owned();
    let failed = |error| match error {
        HostError::Failed(_) => error,
        other => HostError::Failed(other.to_string()),
    };
    let chat = || Chat::new(first).user(second);

    let outcome = match command {
        "set" => state::set(first, second).map(done),
        "delete" => state::delete(rest).map(done),
        "get" => get(rest),
        "keys" => state::keys(rest).map(|keys| keys.join(",")),
        "swap" => swap(first, second),
        "peers" => Ok(mesh::peers().into_iter().map(|peer| peer.name).collect::<Vec<_>>().join(",")),
        "call" => call_twice(first, second),
        "pauses" => pauses(rest, task),
        "publish" => mesh::publish(first, second).map(done),
        "fetch" => fetch(first, second),
        "together" => together(rest),
        "stalls" => stalls(rest),
        "expire" => expire().map(done),
        "recall" => Chat::new(first).system("Be brief.").user(second).remember().run(task),
        "chat" => chat().run(task),
        "relay" => match chat().relay().run(task) {
            Ok(_) => return Ok(Vec::new()),
            error => error,
        },
        "tools" => chat().tools(tools![add]).run(task),
        "read" => fs::read_to_string(rest).map_err(failed),
        "write" => fs::write(first, second).map(done).map_err(failed),
        unknown => return Err(Stop::reject(format!("unknown command `{unknown}`"))),
    };
    Ok(vec![outcome.unwrap_or_else(|error| error.to_string()).into()])
}

fn get(key: &str) -> Result<String, HostError> {
    Ok(state::get(key)?.map_or("unset".into(), |value| String::from_utf8_lossy(&value).into()))
}

fn swap(key: &str, rest: &str) -> Result<String, HostError> {
    let (expected, value) = split(rest);
    Ok(state::swap(key, (expected != "-").then_some(expected.as_bytes()), value)?.to_string())
}

fn call_twice(agent: &str, text: &str) -> Result<String, HostError> {
    let (first, second) = (mesh::start(agent, None, [text])?, mesh::start(agent, None, [text])?);
    let joined = |parts: Vec<Part>| parts.iter().filter_map(Part::as_text).collect::<String>();
    Ok(format!("{}+{}", joined(first.wait()?), joined(second.wait()?)))
}

fn pauses(agent: &str, task: &Task) -> Result<String, HostError> {
    let answer = task.ask("Sure?")?;
    task.sleep(Duration::from_millis(10))?;
    let result = mesh::start(agent, None, ["ask"])?.wait_relaying_questions()?;
    Ok(format!("{answer}, {}", String::from_iter(result.iter().filter_map(Part::as_text))))
}

fn fetch(method: &str, rest: &str) -> Result<String, HostError> {
    let (url, body) = split(rest);
    let response = http::Request::new(method, url).header("x-test", "1").body(body).send()?;
    Ok(format!("{} {}", response.status, response.text()))
}

fn together(origin: &str) -> Result<String, HostError> {
    let ask = |n| {
        llm::start(
            "default",
            &json!({ "messages": [{ "role": "user", "content": format!("together {n}") }] }),
        )
    };
    let requests = Vec::from_iter((0..5).map(|n| http::get(format!("{origin}/together/{n}")).start()));
    let chats = Vec::from_iter((5..10).map(ask));
    let mut text = String::new();
    for request in requests {
        text += &request?.wait()?.text();
    }
    for chat in chats {
        text += chat?.wait()?["content"].as_str().unwrap_or_default();
    }
    Ok(text)
}

fn stalls(origin: &str) -> Result<String, HostError> {
    let mut response = http::get(format!("{origin}/drip")).start()?;
    let chunk = response.chunk()?.unwrap_or_default();
    let more = response.timeout(Duration::from_millis(10)).chunk();
    Ok(format!("{}, {}", String::from_utf8_lossy(&chunk), if more.is_err() { "gave up" } else { "more" }))
}

fn expire() -> Result<(), HostError> {
    state::set_for("brief", "1", Duration::from_millis(1))?;
    state::swap_for("long", None, "2", Duration::from_secs(3600)).map(drop)
}
