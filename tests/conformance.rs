//! The same behaviours, from an agent in each language. The agents are in `tests/conformance`.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{Home, Outside, Server, assert_contains, repository, until};

macro_rules! in_every_language {
    ($($language:ident),*) => {
        $(#[tokio::test] async fn $language() { conform(stringify!($language)).await })*
    };
}

in_every_language![rust, python, js, c];

/// One gateway for all the behaviours, since a large agent takes long to compile.
async fn conform(language: &str) {
    let outside = Outside::start().await;
    let settings = format!(
        "[config]\ngreeting = 'grüß dich'\n[limits]\nstate = '1KiB'\n[allow]\nagents = ['echo', 'gone']\nllm = ['default', 'unset']\n\
         http = ['{}']\npublish = ['news.>']\n\
         dirs = [{{ host = '../in', guest = '/in' }}, {{ host = '../out', guest = '/out', write = true }}]\n",
        outside.origin
    );
    let home = Home::new().agent("echo", "echo").file("in/note.txt", "héllo").file("out/.keep", "");
    let server = home.file("skep.toml", outside.model()).conformance(language, &settings).serve_in(&[]).await;
    skills(&server).await;
    schemas_and_checks_agree(&server).await;
    mcp_offers(&server).await;
    outcomes(&server).await;
    output(&server).await;
    crashes(&server, language).await;
    surroundings(&server).await;
    capabilities(&server, &outside, language).await;
    if language == "python" {
        snapshot(&server).await;
    }
    reuse(&server, &settings).await;
    pauses(&server).await;
}

async fn says(server: &Server, command: &str) -> String {
    server.call("it", command).await.data()
}

async fn skills(server: &Server) {
    let card = &server.get("/a2a/cards/card/default/default/it").await["card"];
    let add = card["skills"].as_array().unwrap().iter().find(|skill| skill["id"] == "add").unwrap();
    assert_eq!(
        (&card["description"], &add["description"]),
        (&json!("Conformance agent"), &json!("Adds two numbers."))
    );
    assert_eq!(add["inputSchema"]["properties"]["a"]["type"], "integer");
    assert_eq!(add["inputSchema"]["required"], json!(["a", "b"]));

    let call = async |skill: &str, message: Value| {
        server.post("/a2a/tasks", json!({ "targetAgent": "it", "skill": skill, "message": message })).await
    };
    assert_eq!(call("add", json!({ "a": 2, "b": 3 })).await.data(), "5");
    assert_eq!(call("add", json!(r#"{"a": 2, "b": -3}"#)).await.data(), "-1");
    assert_eq!(call("greet", json!("Zoë")).await.data(), "Hello, Zoë!");
    assert_eq!(call("unlisted", json!("echo for the handler")).await.data(), "for the handler");
    call("add", json!(r#"{"a": 2}"#)).await.assert_refused(400, "\"b\" is a required property");
    let reply = call("add", json!("two")).await;
    assert_eq!(reply["errorCode"], "rejected", "{}", reply.text);
    assert_contains(&reply.string("error"), "add");
}

/// Numbers as floats, since `2` and `2.0` are one value.
fn by_value(json: &Value) -> Value {
    match json {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(by_value).collect(),
        other => other.clone(),
    }
}

/// What the card's schema takes, the gateway and the SDK take, and the result fits its own schema.
async fn schemas_and_checks_agree(server: &Server) {
    let mcp = async |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        server.post("/agents/it/mcp", request).await["result"].clone()
    };
    let find =
        |all: &Value| all.as_array().unwrap().iter().find(|it| it["name"] == "shelve").unwrap().clone();
    let skill = find(&server.get("/a2a/cards/card/default/default/it").await["card"]["skills"]);
    let tool = find(&mcp("tools/list", json!({})).await["tools"]);
    assert!(tool["inputSchema"]["properties"]["at"].to_string().contains("\"items\""), "{tool}");
    let strict = |schema| jsonschema::options().should_validate_formats(true).build(schema).unwrap();
    let (takes, offers) = (strict(&skill["inputSchema"]), strict(&tool["inputSchema"]));
    let gives = [strict(&skill["outputSchema"]), strict(&tool["outputSchema"])];

    let usual = json!({ "title": null, "copies": 1, "price": 0, "signed": false, "at": [0, 0] });
    let likely = json!({
        "title": ["Emma", "", "null \"é\" 😀"], "copies": [null, 0, 2.0, -1, 4_294_967_296u64],
        "price": [null, 3, -0.5, 1e300], "signed": [null, true], "at": [null, [1, 2.5]],
    });
    let odd = json!([null, "1", 1.5, true, [], [1], [1, null], [1, 2, 3], {}]);
    let (mut random, mut taken) = (StdRng::seed_from_u64(9), 0);
    for _ in 0..150 {
        let mut arguments = json!({});
        for (name, values) in likely.as_object().unwrap() {
            let values = if random.random_bool(0.12) { &odd } else { values };
            if random.random_bool(0.85) {
                arguments[name] = values.as_array().unwrap().choose(&mut random).unwrap().clone();
            }
        }
        let mut meant = arguments.clone();
        meant.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let result = mcp("tools/call", json!({ "name": "shelve", "arguments": arguments })).await;
        assert_eq!(result["isError"], !takes.is_valid(&meant), "{arguments} {result}");
        if result["isError"] == true {
            assert_contains(&result.to_string(), "don't fit the skill");
            continue;
        }
        taken += 1;
        let given = &result["structuredContent"];
        assert!(offers.is_valid(&meant) && gives.iter().all(|it| it.is_valid(given)), "{arguments} {result}");
        for (name, usual) in usual.as_object().unwrap() {
            assert_eq!(by_value(&given[name]), by_value(meant.get(name).unwrap_or(usual)), "{arguments}");
        }
    }
    assert!((40..140).contains(&taken), "{taken}");
    let as_text =
        json!({ "targetAgent": "it", "skill": "shelve", "message": r#"{"title":"Emma","copies":null}"# });
    assert_contains(&server.post("/a2a/tasks", as_text).await.data(), r#""copies":1"#);
}

async fn mcp_offers(server: &Server) {
    let result = async |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let reply = server.post("/agents/it/mcp", request).await;
        assert!(reply["result"].is_object(), "{}", reply.text);
        reply["result"].clone()
    };
    let tools = result("tools/list", json!({})).await;
    let add = tools["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "add").unwrap();
    assert_eq!(add["annotations"]["readOnlyHint"], true);
    let sum = result("tools/call", json!({ "name": "add", "arguments": { "a": 2.0, "b": 3 } })).await;
    assert_eq!(sum["content"][0]["text"], "5");

    assert_eq!(result("resources/list", json!({})).await["resources"][0]["uri"], "test://greeting");
    let templates = result("resources/templates/list", json!({})).await;
    assert_eq!(templates["resourceTemplates"][0]["uriTemplate"], "test://users/{id}");
    for (uri, text) in [("test://greeting", "hello"), ("test://users/Zo%C3%AB", "user Zoë")] {
        let read = result("resources/read", json!({ "uri": uri })).await;
        assert_eq!([&read["contents"][0]["uri"], &read["contents"][0]["text"]], [uri, text]);
    }
    for (uri, text) in [("TEST://Greeting/", "hello"), ("test://USERS/Zoë/", "user Zoë")] {
        assert_eq!(result("resources/read", json!({ "uri": uri })).await["contents"][0]["text"], text);
    }
    let prompt = result("prompts/get", json!({ "name": "review", "arguments": { "code": "x = 1" } })).await;
    assert_eq!(
        prompt["messages"],
        json!([{ "role": "user", "content": { "type": "text", "text": "Review: x = 1" } }])
    );
}

async fn outcomes(server: &Server) {
    assert_eq!(says(server, "echo ünï 😀 \"q\"\n\\").await, "ünï 😀 \"q\"\n\\");
    for (command, code) in [("fail", "agent_error"), ("reject", "rejected")] {
        let reply = server.call("it", &format!("{command} not today")).await;
        assert_eq!((&reply["errorCode"], &reply["error"]), (&json!(code), &json!("not today")));
    }
    let asked = server.call("it", "ask").await;
    assert_eq!((&asked["state"], &asked["data"]), (&json!("INPUT_REQUIRED"), &json!("Which city?")));
    assert_eq!(server.answer(&asked.string("taskId"), "Oslo").await.data(), "Oslo after 2");
}

async fn output(server: &Server) {
    let frames = server.stream(json!({ "targetAgent": "it", "message": "stream 2" })).await.outline().await;
    assert_eq!(
        frames[2..],
        ["status working streaming", "chunk working 0", "chunk working 1", "end completed 01"]
    );
    let artifacts = &server.call("it", "artifact report").await["artifacts"];
    assert_eq!(*artifacts, json!([{ "name": "report", "parts": [{ "text": "content" }] }]));
    let parts = json!([
        { "text": "parts" },
        { "text": "t", "mediaType": "text/markdown", "metadata": { "k": 1 } },
        { "data": { "n": [9007199254740993u64, null] } },
        { "raw": "AP8=", "mediaType": "image/png", "filename": "a.png" },
        { "url": "https://example.com/a" },
    ]);
    let reply = server.post("/a2a/tasks", json!({ "targetAgent": "it", "parts": parts })).await;
    assert_eq!(reply["parts"].as_array().unwrap()[..], parts.as_array().unwrap()[1..]);
}

async fn crashes(server: &Server, language: &str) {
    let reply = server.call("it", "throw out of cheese").await;
    assert_eq!(reply["state"], "FAILED");
    server.logs("out of cheese").await;
    if language == "c" {
        return;
    }
    let project = repository().join("tests/conformance").join(language);
    let files = [project.join("src"), project].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let marked = |file: std::fs::DirEntry| {
        let line = std::fs::read_to_string(file.path())
            .ok()?
            .lines()
            .position(|line| line.contains("conformance-throw"))?;
        Some((file.file_name().into_string().unwrap(), line + 1))
    };
    let (file, line) = files.filter_map(marked).next().unwrap();
    let places = [format!("{file}:{line}"), format!("{file}\", line {line}")];
    until(&format!("the log has {places:?}"), async || {
        places.iter().any(|place| server.log().contains(place))
    })
    .await;
}

async fn surroundings(server: &Server) {
    let reply = server.call("it", "whoami").await;
    let words: Vec<_> = reply.data().split(' ').map(String::from).collect();
    assert_eq!([&words[0], &words[2], &words[3]], [&reply.string("taskId"), "message/send", "anonymous"]);
    assert_eq!(says(server, "config greeting").await, "grüß dich");
    assert_eq!(says(server, "config other").await, "unset");
    says(server, "log a line of mine").await;
    server.logs("a line of mine").await;

    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let (before, told) = (now(), says(server, "now").await.parse().unwrap());
    assert!((before..=now()).contains(&told));
    assert_eq!(says(server, "sleep 1").await, "done");
    let mut numbers = HashSet::new();
    for _ in 0..5 {
        assert!(numbers.insert(says(server, "random").await), "{numbers:?}");
        assert_eq!(says(server, "count").await, "1");
    }
}

async fn capabilities(server: &Server, outside: &Outside, language: &str) {
    let (origin, too_much) = (&outside.origin, format!("set big {}", "x".repeat(1024)));
    let script = [
        ("get a1", "unset"),
        ("set a1 ü", "done"),
        ("swap a2 - one", "true"),
        ("swap a2 - two", "false"),
        ("swap a2 one two", "true"),
        ("get a1", "ü"),
        ("keys a", "a1,a2"),
        ("delete a1", "done"),
        ("keys a", "a2"),
        (&too_much, "over-limit: …"),
        ("peers", "echo"),
        ("call echo hi", "hi+hi"),
        ("call it hi", "denied: …"),
        ("call gone hi", "not-found: …"),
        ("publish other hi", "denied: …"),
        ("publish news.a hi", "done"),
        (&format!("fetch POST {origin}/echo ü"), "200 POST:ü"),
        (&format!("fetch GET {origin}/breaks"), "failed: …"),
        ("fetch GET http://localhost:1/", "denied: …"),
        (&format!("together {origin}"), "0123456789"),
        (&format!("stalls {origin}"), "one, gave up"),
        ("expire", "done"),
        ("get long", "2"),
        ("chat default hi", "You said hi"),
        ("relay default hi", "You said hi"),
        ("chat unset hi", "not-found: …"),
        ("read /in/note.txt", "héllo"),
        ("write /in/note.txt no", "failed: …"),
        ("read /in/../skep.toml", "failed: …"),
        ("write /out/new.txt né", "done"),
    ];
    for (command, expected) in script {
        let said = says(server, command).await;
        assert!(
            expected.strip_suffix('…').map_or(said == expected, |start| said.starts_with(start)),
            "{command}: {said}"
        );
    }
    assert_eq!(outside.requests()[0].0["x-test"], "1");
    assert_eq!(std::fs::read_to_string(server.home.path("out/new.txt")).unwrap(), "né");
    until("the key has expired", async || says(server, "get brief").await == "unset").await;
    if language != "c" {
        assert_eq!(says(server, r#"tools default use add {"a": 2, "b": 3}"#).await, "It is 5");
        conversations(server, outside).await;
    }
}

async fn conversations(server: &Server, outside: &Outside) {
    let sent_to_model = async |context: &str, text: &str| {
        let message = format!("recall default {text}");
        server
            .post("/a2a/tasks", json!({ "targetAgent": "it", "contextId": context, "message": message }))
            .await
            .data();
        let (_, request) = outside.requests().pop().unwrap();
        Value::from_iter(request["messages"].as_array().unwrap().iter().map(|it| it["content"].clone()))
    };
    assert_eq!(sent_to_model("one", "a").await, json!(["Be brief.", "a"]));
    assert_eq!(sent_to_model("two", "b").await, json!(["Be brief.", "b"]));
    assert_eq!(sent_to_model("one", "c").await, json!(["Be brief.", "a", "You said a", "c"]));
}

async fn reuse(server: &Server, settings: &str) {
    server.home.file("agents/it.toml", format!("reuse = true\n{settings}"));
    server.logs("reloaded it").await;
    assert_eq!([says(server, "count").await, says(server, "count").await], ["1", "2"]);
    assert_ne!(says(server, "random").await, says(server, "random").await);
    let id = server.call("it", "log on a reused instance").await.string("taskId");
    server.logs(&format!("agent=\"it\" task={id}: on a reused instance")).await;
}

async fn pauses(server: &Server) {
    assert_contains(&says(server, "pauses it").await, "can't wait for an answer");
    server.home.file("agents/it.toml", "allow.agents = ['it']");
    until("it can be replayed", async || server.log().matches("reloaded it").count() == 2).await;
    let asked = server.call("it", "pauses it").await;
    assert_eq!(asked["data"], "Sure?", "{}", asked.text);
    let id = asked.string("taskId");
    assert_eq!(server.answer(&id, "Yes").await["data"], "Which city?");
    assert_eq!(server.answer(&id, "Oslo").await.data(), "Yes, Oslo after 2");
}

/// Python starts from a snapshot, which holds seeded generators and only some modules.
async fn snapshot(server: &Server) {
    let (first, second) = (says(server, "entropy").await, says(server, "entropy").await);
    assert_eq!(
        first.split(' ').zip(second.split(' ')).filter(|(a, b)| a != b).count(),
        3,
        "{first} {second}"
    );
    assert_eq!(says(server, "import statistics").await, "statistics");
    assert_contains(&server.call("it", "import ctypes").await.text, "has no `ctypes`");
}
