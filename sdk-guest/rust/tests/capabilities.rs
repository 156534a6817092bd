//! The wrappers of the host's functions, against the fake host.

use std::time::Duration;

use skep_agent::http::{self, Response};
use skep_agent::output::{self, Level};
use skep_agent::testing::Host;
use skep_agent::{
    Part, Result, Stop, Value, agent, json, llm, mesh, now, random, random_bytes, skill, sleep, state,
};

#[skill]
fn visit() -> Result<u32> {
    let visits = state::get_json("visits")?.unwrap_or(0) + 1;
    state::set_json("visits", &visits)?;
    Ok(visits)
}

#[skill]
fn order() -> Result<Value> {
    let response = http::post("https://shop.example/orders").json(&json!({ "item": 1 })).send()?;
    Ok(json!([response.header("location"), response.json::<Value>()?]))
}

#[skill]
fn think() -> Result<()> {
    let plan = llm::chat("default", &json!({ "step": "plan" }))?;
    llm::relay("default", &json!({ "step": plan["content"] }))?;
    Ok(())
}

#[skill]
fn fan_out() -> Result<Vec<Part>> {
    let children: Vec<_> =
        mesh::peers().iter().map(|peer| mesh::start(&peer.name, Some("visit"), ["hi"])).collect();
    let mut parts = Vec::new();
    for child in children {
        parts.extend(child?.wait()?);
    }
    Ok(parts)
}

#[skill]
fn report() -> Result<()> {
    output::artifact("notes", ["a"]);
    output::detail(&json!({ "reply": "message" }));
    output::log(Level::Warn, "careful");
    Ok(mesh::publish("reports", "ready")?)
}

agent!("Uses the host", skills = [visit, order, think, fan_out, report]);

#[test]
fn state_outlives_a_task_and_belongs_to_one_host() {
    let (mut first, mut second) = (Host::new(&AGENT), Host::new(&AGENT));
    assert_eq!(first.call("visit", "").text(), "1");
    assert_eq!(second.call("visit", "").text(), "1");
    assert_eq!(first.call("visit", "").text(), "2");
}

#[test]
fn swap_changes_only_the_expected_value() -> Result<()> {
    assert!(state::swap("a/1", None, "first")?);
    assert!(!state::swap("a/1", None, "second")?);
    assert!(state::swap("a/1", Some(b"first"), "third")?);
    assert_eq!(state::get("a/1")?, Some(b"third".to_vec()));
    Ok(())
}

#[test]
fn an_update_that_lost_a_race_runs_again() -> Result<()> {
    let seen = state::update_json("list", |list: &mut Vec<u8>| {
        if list.is_empty() {
            state::set("list", "[1]").unwrap();
        }
        list.push(2);
        list.len()
    })?;
    assert_eq!((seen, state::get_json("list")?), (2, Some([1, 2])));
    Ok(())
}

#[test]
fn keys_are_listed_by_prefix_until_deleted() -> Result<()> {
    for key in ["b/1", "b/2", "c/1"] {
        state::set(key, "")?;
    }
    state::delete("b/1")?;
    assert_eq!(state::keys("b/")?, ["b/2"]);
    Ok(())
}

#[test]
fn http_carries_json_both_ways() {
    let mut host = Host::new(&AGENT).http(|request| {
        assert_eq!(request.method, "POST");
        assert_eq!(request.headers, [("Content-Type".to_owned(), "application/json".to_owned())]);
        let headers = vec![("Location".to_owned(), "/orders/7".to_owned())];
        Ok(Response { status: 201, headers, body: request.body.clone() })
    });
    assert_eq!(host.call("order", "").text(), r#"["/orders/7",{"item":1}]"#);
}

#[test]
fn only_a_relayed_reply_joins_the_result() {
    let mut host = Host::new(&AGENT).llm("default", |request| {
        Ok(json!({ "role": "assistant", "content": format!("after {}", request["step"].as_str().unwrap()) }))
    });
    assert_eq!(host.call("think", "").chunks, [Part::text("after after plan")]);
}

#[test]
fn a_peer_may_be_another_host() {
    let mut other = Host::new(&AGENT);
    let mut host = Host::new(&AGENT).peer("a", AGENT.card(), |_, parts| Ok(parts.to_vec())).peer(
        "b",
        AGENT.card(),
        move |skill, _| Ok(other.call(skill.unwrap(), "").result),
    );
    assert_eq!(host.call("fan_out", "").text(), "hi1");
}

#[test]
fn a_turn_records_its_output() {
    let turn = Host::new(&AGENT).topic("reports").call("report", "");
    assert_eq!(turn.artifacts, [("notes".to_owned(), vec![Part::text("a")])]);
    assert_eq!(turn.details, [json!({ "reply": "message" })]);
    assert_eq!(turn.logs, [(Level::Warn, "careful".to_owned())]);
    assert_eq!(turn.published, [("reports".to_owned(), Part::text("ready"))]);
}

#[test]
fn what_is_not_set_up_is_denied() {
    for skill in ["order", "think", "report"] {
        let stop = Host::new(&AGENT).call(skill, "").stop;
        assert!(matches!(&stop, Some(Stop::Fail(error)) if error.starts_with("denied: ")), "{stop:?}");
    }
}

#[test]
fn sleep_moves_the_clock_without_waiting() {
    let (start, day) = (now(), Duration::from_secs(86_400));
    sleep(day);
    assert_eq!(now(), start + day);
}

#[test]
fn random_bytes_have_the_length_asked_for_and_differ() {
    assert_eq!(random_bytes(10_000).len(), 10_000);
    assert_ne!(random_bytes(16), random_bytes(16));
}

#[test]
fn random_numbers_spread_from_zero_to_one() {
    let numbers: Vec<f64> = (0..1000).map(|_| random()).collect();
    assert!(numbers.iter().all(|number| (0.0..1.0).contains(number)));
    assert!(numbers.iter().any(|&number| number < 0.1) && numbers.iter().any(|&number| number > 0.9));
}

#[test]
fn extra_fields_are_read_by_name() {
    let mut task = Host::new(&AGENT).task(Part::text("").with_extra(&json!({ "lang": "no" })));
    task.extra = Some(json!({ "topic": "market.oslo" }).to_string());
    assert_eq!((task.extra("topic"), task.extra("seq")), (json!("market.oslo"), Value::Null));
    assert_eq!(task.parts[0].extra("lang"), "no");
}
