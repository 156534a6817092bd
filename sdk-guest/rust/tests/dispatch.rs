//! Which function gets a task, and how its arguments are read.

use skep_agent::testing::{Host, Turn};
use skep_agent::{Part, Result, Stop, Task, agent, json, output, skill};

#[skill]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

#[skill]
fn double(number: u64) -> u64 {
    number * 2
}

#[skill(id = "say-hello")]
fn greet(name: &str) -> String {
    format!("Hello, {name}")
}

#[skill]
fn sum(numbers: &[i32]) -> i32 {
    numbers.iter().sum()
}

#[skill]
fn page(r#type: Option<String>, size: Option<u32>) -> String {
    format!("{type:?} {size:?}")
}

#[skill]
fn task(task: &Task) -> String {
    format!("{:?} {}", task.caller(), task.metadata())
}

#[skill]
fn book(city: String, task: &Task, nights: u32) -> Result<String> {
    output::chunk("Looking. ");
    match task.answer().filter(|answer| answer != "what?") {
        Some(day) => Ok(format!("{nights} nights in {city} from {day}")),
        None => Err(Stop::ask("From which day?")),
    }
}

agent!("Many skills", skills = [add, double, greet, sum, page, task, book]);

mod one_skill {
    skep_agent::agent!("One skill", skills = [super::add]);
}

mod with_handler {
    use skep_agent::{Task, agent};

    agent!("A handler", skills = [super::add], on_message = |task: Task| format!("handled {}", task.text()));
}

fn call(skill: &str, arguments: impl Into<Part>) -> Turn {
    Host::new(&AGENT).call(skill, arguments)
}

fn rejection(turn: Turn) -> String {
    match turn.stop {
        Some(Stop::Reject(reason)) => reason,
        other => panic!("expected a rejection, got {other:?}"),
    }
}

#[test]
fn a_handler_gets_what_no_named_skill_takes() {
    let mut host = Host::new(&with_handler::AGENT);
    assert_eq!(host.send("this").text(), "handled this");
    assert_eq!(host.call("unknown", "that").text(), "handled that");
    assert_eq!(host.call("add", json!({ "a": 1, "b": 2 })).text(), "3");
}

#[test]
fn the_only_skill_need_not_be_named() {
    assert_eq!(Host::new(&one_skill::AGENT).send(json!({ "a": 1, "b": 2 })).text(), "3");
}

#[test]
fn an_unknown_skill_is_rejected_with_the_list() {
    let reason = rejection(Host::new(&one_skill::AGENT).call("subtract", "1"));
    assert_eq!(reason, "there is no skill `subtract`; this agent's skills are: add(a, b)");
}

#[test]
fn one_of_many_skills_must_be_named() {
    let reason = rejection(Host::new(&AGENT).send("1"));
    assert!(
        reason.starts_with("name a skill; this agent's skills are: add(a, b), double(number), say-hello")
    );
}

#[test]
fn text_fills_a_sole_parameter_of_any_type() {
    assert_eq!(call("double", "21").text(), "42");
    assert_eq!(call("sum", "[1, 2, 3]").text(), "6");
    assert_eq!(call("say-hello", "21").text(), "Hello, 21");
    assert_eq!(call("say-hello", r#"{"other":1}"#).text(), r#"Hello, {"other":1}"#);
}

#[test]
fn data_that_is_no_object_fills_a_sole_parameter() {
    assert_eq!(call("sum", json!([1, 2, 3])).text(), "6");
}

#[test]
fn text_may_be_an_object_of_arguments() {
    assert_eq!(call("add", r#"{"a": 1, "b": 2}"#).text(), "3");
    assert_eq!(call("say-hello", r#"{"name": "Ada"}"#).text(), "Hello, Ada");
}

#[test]
fn other_text_cannot_fill_several_parameters() {
    let reason = rejection(Host::new(&one_skill::AGENT).send("one and two"));
    assert_eq!(reason, "`add` takes a JSON object of arguments; this agent's skills are: add(a, b)");
}

#[test]
fn an_option_may_be_left_out() {
    assert_eq!(call("page", "").text(), "None None");
    assert_eq!(call("page", json!({ "type": "a", "size": null })).text(), r#"Some("a") None"#);
}

#[test]
fn a_bad_argument_is_named() {
    assert_eq!(rejection(call("add", json!({ "a": 1 }))), "the argument `b` is missing");
    assert_eq!(rejection(call("say-hello", "")), "the argument `name` is missing");
    assert_eq!(
        rejection(call("add", json!({ "a": 1.5, "b": 1 }))),
        "the argument `a` is invalid: invalid type: floating point `1.5`, expected i64"
    );
    assert_eq!(
        rejection(call("double", "many")),
        r#"the argument `number` is invalid: invalid type: string "many", expected u64"#
    );
}

#[test]
fn integers_keep_every_digit_and_may_be_written_as_floats() {
    assert_eq!(call("add", json!({ "a": 9_007_199_254_740_993_i64, "b": 2.0 })).text(), "9007199254740995");
    assert_eq!(call("sum", json!([1.0, 2.0])).text(), "3");
    assert!(rejection(call("double", "1e17")).contains("expected u64"));
}

#[test]
fn a_skill_can_read_the_task() {
    let mut host = Host::new(&AGENT);
    let extra = json!({ "caller": "key:ci", "metadata": { "k": 1 } }).to_string();
    let task = Task { skill: Some("task".to_owned()), extra: Some(extra), ..host.task("ignored") };
    assert_eq!(host.run(task).text(), r#"Some("key:ci") {"k":1}"#);
}

#[test]
fn a_skill_that_asked_gets_its_arguments_again_with_the_answer() {
    let mut host = Host::new(&AGENT);
    let question = Some(Stop::ask("From which day?"));
    assert_eq!(host.call("book", json!({ "city": "Oslo", "nights": 2 })).stop, question);
    assert_eq!(host.answer("what?").stop, question);
    assert_eq!(host.answer("Monday").text(), "Looking. Looking. Looking. 2 nights in Oslo from Monday");
}
