//! A model that calls functions and peers, against the fake host.

#![cfg(test)]

use std::cell::RefCell;
use std::rc::Rc;

use skep_agent::llm::Chat;
use skep_agent::testing::{Host, calls_tools, says};
use skep_agent::{
    AgentCard, HostError, Part, Result, Skill, Stop, Task, Value, agent, json, mesh, skill, tools,
};

/// Divides two numbers.
#[skill]
fn divide(a: i64, b: i64) -> Result<i64, &'static str> {
    a.checked_div(b).ok_or("division by zero")
}

#[skill]
fn whose(task: &Task) -> String {
    task.id.clone()
}

#[skill]
fn unsure(task: &Task) -> Result<String> {
    task.answer().ok_or_else(|| Stop::ask("Which one?"))
}

fn chat(task: &Task) -> Chat {
    Chat::new("default").user(task.text()).tools(tools![divide, whose, unsure]).tools(mesh::tools())
}

#[skill]
fn solve(task: &Task) -> Result<String> {
    Ok(chat(task).max_rounds(3).run(task)?)
}

#[skill]
fn stream(task: &Task) -> Result<()> {
    chat(task).relay().run(task)?;
    Ok(())
}

agent!("Asks a model", skills = [solve, stream]);

type Requests = Rc<RefCell<Vec<Value>>>;

/// A host whose model gives these replies in turn.
fn scripted<const N: usize>(replies: [Value; N]) -> (Host, Requests) {
    let (requests, mut replies) = (Requests::default(), replies.into_iter());
    let seen = requests.clone();
    let host = Host::new(&AGENT).llm("default", move |request| {
        seen.borrow_mut().push(request.clone());
        replies.next().ok_or_else(|| HostError::Failed("no more replies".to_owned()))
    });
    (host, requests)
}

#[test]
fn a_tools_question_is_answered_within_the_same_run() {
    let (host, requests) = scripted([calls_tools([("unsure", json!({}))]), says("Done")]);
    let turn = host.will_answer("The red one").call("solve", "Pick one");
    assert_eq!(turn.asked, [[Part::text("Which one?")]]);
    assert_eq!(turn.text(), "Done");
    assert_eq!(tool_results(&requests), ["The red one"]);
}

#[test]
fn a_forced_choice_holds_for_one_round_and_the_reply_goes_back_whole() {
    let mut call = calls_tools([("divide", json!({ "a": 6, "b": 3 }))]);
    call["tool_calls"][0]["extra_content"] = json!({ "google": { "thought_signature": "s" } });
    let (mut host, requests) = scripted([call.clone(), says("2")]);
    let task = host.task("6/3?");
    assert_eq!(host.enter(|| chat(&task).option("tool_choice", "required").run(&task)).unwrap(), "2");
    let requests = requests.borrow();
    assert_eq!(
        [requests[0].get("tool_choice"), requests[1].get("tool_choice")],
        [Some(&json!("required")), None]
    );
    assert_eq!(requests[1]["messages"][1], call);
}

#[test]
fn of_too_many_tools_the_likeliest_are_offered_and_the_rest_can_be_found() {
    let find = calls_tools([("skep_find_tools", json!({ "query": "refunds" }))]);
    let (mut host, requests) =
        scripted([find, calls_tools([("p199", json!({ "message": "x" }))]), says("ok")]);
    for number in 0..200 {
        let description =
            [(198, "Sends an invoice"), (199, "Refunds an order")].into_iter().find(|it| it.0 == number);
        let description = description.map_or("Does a thing", |it| it.1).to_owned();
        let card = AgentCard { skills: Vec::new(), description, ..AGENT.card() };
        host = host.peer(&format!("p{number:03}"), card, |_, _| Ok(vec!["done it".into()]));
    }
    let task = host.task("Where are my invoices?");
    host.enter(|| chat(&task).run(&task)).unwrap();
    assert_eq!(tool_results(&requests), ["these are offered now: p199", "done it"]);
    let offers = |round: usize, name: &str| {
        let tools = requests.borrow()[round]["tools"].as_array().unwrap().clone();
        assert_eq!(tools.len(), 128);
        tools.iter().any(|tool| tool["function"]["name"] == name)
    };
    assert!(offers(0, "p198") && !offers(0, "p199") && offers(1, "p199") && offers(1, "p198"));
}

fn tool_results(requests: &Requests) -> Vec<String> {
    let requests = requests.borrow();
    let messages = requests.last().unwrap()["messages"].as_array().unwrap();
    let results = messages.iter().filter(|message| message["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

fn offered(requests: &Requests, field: &str) -> Vec<Value> {
    let tools = &requests.borrow()[0]["tools"];
    tools.as_array().unwrap().iter().map(|tool| tool["function"][field].clone()).collect()
}

/// Takes each skill's id and input schema.
fn card(skills: &[(&str, Option<&str>)]) -> AgentCard {
    let skill = |&(id, schema): &(&str, Option<&str>)| Skill {
        id: id.to_owned(),
        input_schema: schema.map(str::to_owned),
        ..AGENT.card().skills.remove(0)
    };
    AgentCard { skills: skills.iter().map(skill).collect(), ..AGENT.card() }
}

#[test]
fn a_function_is_offered_called_and_answered() {
    let call = calls_tools([("divide", json!({ "a": 6, "b": 3 }))]);
    let (mut host, requests) = scripted([call.clone(), says("It is 2.")]);
    assert_eq!(host.call("solve", "6 / 3?").result, [Part::text("It is 2.")]);

    assert_eq!(offered(&requests, "description")[0], "Divides two numbers.");
    assert_eq!(offered(&requests, "parameters")[0]["required"], json!(["a", "b"]));
    let result = json!({ "role": "tool", "tool_call_id": "call-1", "content": "2" });
    assert_eq!(
        requests.borrow()[1]["messages"],
        json!([{ "role": "user", "content": "6 / 3?" }, call, result])
    );
}

#[test]
fn every_mistake_goes_back_to_the_model() {
    let calls = calls_tools([
        ("divide", json!({ "a": 1, "b": 0 })),
        ("divide", json!({ "a": 1 })),
        ("divide", json!([1, 2])),
        ("multiply", json!({})),
        ("unsure", json!({})),
    ]);
    let (mut host, requests) = scripted([calls, says("Sorry.")]);
    assert_eq!(host.call("solve", "").text(), "Sorry.");
    let results = tool_results(&requests);
    assert_eq!(results[..2], ["error: division by zero", "error: the argument `b` is missing"]);
    assert!(results[2].starts_with("error: the arguments are not a JSON object: "), "{results:?}");
    assert_eq!(results[3], "error: there is no tool `multiply`; the tools are: divide, whose, unsure");
    assert_eq!(results[4], "error: the tool needs to know: Which one?");
}

#[test]
fn arguments_may_be_empty_absent_or_an_object() {
    let calls = json!({ "role": "assistant", "tool_calls": [
        { "id": "1", "function": { "name": "whose", "arguments": "" } },
        { "id": "2", "function": { "name": "whose" } },
        { "id": "3", "function": { "name": "divide", "arguments": { "a": 4, "b": 2 } } },
    ] });
    let (mut host, requests) = scripted([calls, says("")]);
    host.call("solve", "");
    assert_eq!(tool_results(&requests), ["task-1", "task-1", "2"]);
}

#[test]
fn a_model_that_never_answers_is_stopped_before_its_last_calls() {
    let (host, requests) = scripted([(); 4].map(|()| calls_tools([("counter", json!({ "message": "" }))])));
    let calls = Rc::new(RefCell::new(0));
    let counted = calls.clone();
    let mut host = host.peer("counter", card(&[]), move |_, _| {
        *counted.borrow_mut() += 1;
        Ok(Vec::new())
    });
    let stop = host.call("solve", "").stop;
    assert!(matches!(&stop, Some(Stop::Fail(error)) if error.contains("after 3 rounds")), "{stop:?}");
    assert_eq!((requests.borrow().len(), *calls.borrow()), (3, 2));
    assert_eq!(tool_results(&requests), ["done", "done"]);
}

#[test]
fn the_models_own_error_ends_the_run() {
    assert_eq!(scripted([]).0.call("solve", "").stop, Some(Stop::fail("failed: no more replies")));
}

#[test]
fn relayed_rounds_are_paragraphs() {
    let mut first = calls_tools([("whose", json!({}))]);
    first["content"] = "Let me see.".into();
    let (mut host, _) = scripted([first, calls_tools([("whose", json!({}))]), says("Yours.")]);
    assert_eq!(host.call("stream", "").text(), "Let me see.\n\nYours.");
}

#[test]
fn a_peers_skill_takes_data_if_it_has_a_schema_and_else_text() {
    let calls = calls_tools([
        ("shop__buy", json!({ "n": 1 })),
        ("shop__talk", json!({ "message": "hi" })),
        ("shop__talk", json!({})),
        ("down", json!({ "message": "hi" })),
    ]);
    let (host, requests) = scripted([calls, says("")]);
    host.peer("shop", card(&[("buy", Some("{}")), ("talk", None)]), |skill, parts| {
        Ok([&[skill.unwrap().into(), ": ".into()], parts, &[Part::bytes([1, 2]).with_name("a.pdf")]].concat())
    })
    .peer("down", card(&[]), |_, _| Err(HostError::Failed("it is offline".to_owned())))
    .call("solve", "");

    assert_eq!(offered(&requests, "parameters")[4], json!({ "type": "object", "properties": {} }));
    assert_eq!(
        tool_results(&requests),
        [
            "buy: \n{\"n\":1}\n[a.pdf, 2 bytes]",
            "talk: hi\n[a.pdf, 2 bytes]",
            "error: the argument `message` is missing",
            "error: failed: it is offline",
        ]
    );
}

#[test]
fn names_are_made_valid_and_distinct() {
    let long = "x".repeat(70);
    let longer = format!("{long}y");
    let skills = [("a.é", None), ("a b", None), ("a_b", None), (&*long, None), (&*longer, None)];
    let (host, requests) = scripted([calls_tools([("p__a_b_2", json!({ "message": "" }))]), says("")]);
    host.peer("p", card(&skills), |skill, _| Ok(vec![skill.unwrap().into()])).call("solve", "");

    let (cut, numbered) = (format!("p__{long:.61}"), format!("p__{long:.59}_2"));
    assert_eq!(offered(&requests, "name")[3..], ["p__a__", "p__a_b", "p__a_b_2", &cut, &numbered]);
    assert_eq!(tool_results(&requests), ["a_b"]);
}

#[test]
fn a_chat_without_tools_sends_its_options_and_can_go_on() -> Result<()> {
    let (mut host, requests) = scripted([says("One"), says("Two")]);
    let task = host.task("");
    let mut chat = Chat::new("default").system("Count").option("temperature", 0);
    host.enter(|| chat.run(&task))?;
    let mut chat = chat.user("Next");
    assert_eq!(host.enter(|| chat.run(&task))?, "Two");

    let first = json!({ "messages": [{ "role": "system", "content": "Count" }], "temperature": 0 });
    assert_eq!(requests.borrow()[0], first);
    assert_eq!(
        chat.transcript()[1..],
        [says("One"), json!({ "role": "user", "content": "Next" }), says("Two")]
    );
    Ok(())
}
