use skep_agent::testing::{Host, calls_tools, says};
use skep_agent::{AgentCard, Part, json};

use super::*;

/// A host whose model replies with the first letter of each message after the instructions.
fn with_initials() -> Host {
    Host::new(&AGENT).llm("default", |request| {
        let messages = &request["messages"].as_array().unwrap()[1..];
        let initials = messages.iter().filter_map(|message| message["content"].as_str()?.chars().next());
        Ok(says(&format!("={}", String::from_iter(initials))))
    })
}

fn say(host: &mut Host, context: &str, message: &str) -> String {
    let task = Task { context_id: context.to_owned(), ..host.task(message) };
    host.run(task).text()
}

#[test]
fn it_uses_a_peer_and_streams_the_answer_once() {
    let card = AgentCard { skills: Vec::new(), ..AGENT.card() };
    let mut host = Host::new(&AGENT).peer("weather", card, |_, _| Ok(vec!["Sunny".into()]));
    host = host.llm("default", |request| {
        Ok(match request["messages"][3]["content"].as_str() {
            Some(result) => says(result),
            None => calls_tools([("weather", json!({ "message": "Oslo" }))]),
        })
    });
    let turn = host.send("Weather?");
    assert_eq!(turn.chunks, [Part::text("Sunny")]);
    assert_eq!(turn.text(), "Sunny");
}

#[test]
fn each_conversation_has_its_own_memory() {
    let mut host = with_initials();
    assert_eq!(say(&mut host, "one", "a"), "=a");
    assert_eq!(say(&mut host, "two", "b"), "=b");
    assert_eq!(say(&mut host, "one", "c"), "=a=c");
}

#[test]
fn the_oldest_exchanges_are_forgotten() {
    let mut host = with_initials();
    for letter in ["a", "b", "c", "d", "€"] {
        say(&mut host, "one", &letter.repeat(100_000));
    }
    assert_eq!(say(&mut host, "one", "f"), "=c=d=€=f");
}

#[test]
fn without_a_model_it_says_how_to_set_one() {
    let host = Host::new(&AGENT).config("model", "local");
    let stop = host.llm("local", |_| Err(HostError::NotFound(String::new()))).send("Hello").stop;
    assert!(matches!(&stop, Some(Stop::Fail(text)) if text.contains("[llm.local]\nurl = ")), "{stop:?}");
}
