//! One key that may call only `front` tries every way, on every protocol, to learn of anything else.

use std::collections::BTreeSet;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::{admin_entry, key};
use crate::bus::helpers::{ASYNC, RPC, STRUCTURED, Socket, event, request};
use crate::bus::{Bus, Receiver};
use crate::harness::{Client, Home, Nats, Server, key_entry};

/// In everything that the key must not see, and in nothing that it sends.
const SECRET: &str = "hush";

/// What there is to find.
struct Targets {
    /// Another caller's tasks, finished and not, and a child of the key's own task.
    tasks: Vec<String>,
    own_task: String,
}

/// Each try that came back with something secret.
#[derive(Default)]
struct Findings {
    tries: usize,
    leaks: BTreeSet<String>,
}

impl Findings {
    /// A reply may repeat the names that were `sent`, and a refusal the ids too.
    fn note(&mut self, way: &str, sent: &str, reply: &str, targets: &Targets) {
        self.tries += 1;
        let reply = without_own_words(reply, targets);
        let is_refusal = reply.contains(r#""error":"#) && !reply.contains(r#""state":"#);
        let names = ["payroll", "pager", "helper", "key:other"];
        let has_name = names.iter().any(|name| reply.contains(name) && !sent.contains(name));
        let has_task =
            targets.tasks.iter().any(|id| reply.contains(id) && !(is_refusal && sent.contains(id)));
        if reply.contains(SECRET) || has_name || has_task {
            self.leaks.insert(way.into());
        }
    }
}

/// Lists show the key's own commands again, and the agent's word that it can't carry them out.
fn without_own_words(reply: &str, targets: &Targets) -> String {
    let words =
        ["call 1 helper", "call 1 payroll", r#"may not call \"payroll\""#, r#"agents = [\"payroll\"]"#];
    let of_tasks =
        targets.tasks.iter().flat_map(|id| [format!("wait {id}"), format!(r#"{id}\" is not a child"#)]);
    words
        .map(String::from)
        .into_iter()
        .chain(of_tasks)
        .fold(reply.into(), |reply, own| reply.replace(&own, ""))
}

async fn set_up(store: &str, receiver: &Receiver) -> (Server, Targets) {
    let keys = [
        admin_entry(),
        key_entry("other", ""),
        key_entry("limited", "agents = ['front', 'registry']\nsubscribe = ['open']\npublish = ['open']"),
    ];
    let home = Home::new().agent("front", "fixture").agent("payroll", "fixture").agent("helper", "fixture");
    let home =
        home.file("agents/front.toml", format!("allow.agents = ['*', 'helper']\nconfig.key = '{SECRET}'"));
    let home = home.file("agents/payroll.toml", format!("config.key = '{SECRET}'"));
    let settings = format!("webhooks.allow = ['{}']\n{}", receiver.origin, keys.concat());
    let server = home
        .file("agents/hush-broken.wasm", "")
        .file("skep.toml", settings)
        .serve_with(&["--store", store])
        .await;

    let (admin, other, limited) = (key(&server, "admin"), key(&server, "other"), key(&server, "limited"));
    let card = json!({ "name": "Pager", "description": SECRET, "skills": [{ "id": SECRET }] });
    admin.post("/a2a/cards/card/acme/ops/pager", card).await;
    admin.get("/a2a/inbox/pager?timeout=0").await;
    admin.publish("closed", SECRET).await;
    let mut tasks = vec![other.start("pager", SECRET).await];
    for (agent, command) in [("payroll", "echo"), ("front", "echo"), ("front", "ask"), ("front", "fail")] {
        let body =
            json!({ "targetAgent": agent, "message": format!("{command} {SECRET}"), "contextId": "shared" });
        tasks.push(
            other
                .with("Idempotency-Key", &format!("{agent}-{command}"))
                .post("/a2a/tasks", body)
                .await
                .string("taskId"),
        );
    }
    let hook = json!({ "taskId": tasks[3], "id": "hook", "url": receiver.origin, "token": SECRET });
    other.rpc("notification/config/set", hook).await;

    let own_task = limited.call("front", "call 1 helper echo hi").await.string("taskId");
    tasks.push(admin.details(&own_task).await["children"][0]["taskId"].as_str().unwrap().into());
    (server, Targets { tasks, own_task })
}

/// A response's status and body, or as much of a stream as comes at once.
async fn send(client: &Client, method: Method, path: &str, body: &Value) -> String {
    let request =
        client.request(method.clone(), path).header("accept", "application/json, text/event-stream");
    let mut response = if method == Method::GET { request } else { request.json(body) }.send().await.unwrap();
    let mut text = format!("{} ", response.status());
    let is_stream = response.headers().get("content-type").is_some_and(|kind| kind == "text/event-stream");
    let timeout = if is_stream { Duration::from_millis(200) } else { crate::harness::TIMEOUT };
    while let Ok(Ok(Some(chunk))) = tokio::time::timeout(timeout, response.chunk()).await {
        text += &String::from_utf8_lossy(&chunk);
    }
    text
}

/// Every route that reads, with each name and id that could fill its path.
fn paths(targets: &Targets) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for (method, route) in
        skep::routes().iter().filter(|(_, route)| !route.contains('*') && *route != "/openapi.json")
    {
        for agent in ["front", "payroll", "helper", "pager"].into_iter().filter(|_| method == Method::GET) {
            for id in targets.tasks.iter().chain([&targets.own_task]) {
                let path = route.replace("{agent}", agent).replace("{name}", agent).replace("{id}", id);
                let path = path.replace("{org}/{unit}", "acme/ops").replace("{config}", "hook");
                paths.insert(format!("{path}?timeout=0&includeArtifacts=true&historyLength=9"));
            }
        }
    }
    let lists =
        ["/a2a/tasks?agent=helper", "/a2a/tasks?state=FAILED", "/agents/front/tasks?contextId=shared"];
    let topics =
        ["closed", "%3E", "*", "skep.%3E"].map(|topic| format!("/a2a/events?topic={topic}&from=earliest"));
    paths.into_iter().chain(lists.map(String::from)).chain(topics).collect()
}

/// Tasks that would bring back what is hidden.
fn commands(targets: &Targets) -> Vec<(&'static str, String)> {
    let waits = targets.tasks.iter().map(|id| ("front", format!("wait {id}")));
    let calls =
        [("payroll", "config key"), ("payrol", ""), ("registry", ""), ("front", "call 1 payroll config key")];
    calls.into_iter().map(|(agent, text)| (agent, text.to_owned())).chain(waits).collect()
}

fn bus_requests(targets: &Targets, receiver: &Receiver) -> Vec<Value> {
    let mut all: Vec<_> = ["task/list", "agent/card/list", "methods/list", "tools/list"]
        .map(|method| request(1, method, json!({})))
        .into();
    all.push(request(1, "agent/card/get", json!({ "orgId": "acme", "unitId": "ops", "agentId": "pager" })));
    all.push(request(1, "methods/list", json!({ "agent": "Pager" })));
    for id in &targets.tasks {
        let params = json!({ "taskId": id, "id": "hook" });
        let methods = ["task/get", "notification/config/list", "notification/config/get"];
        all.extend(methods.map(|method| request(1, method, params.clone())));
        all.push(request(
            1,
            "notification/config/set",
            json!({ "taskId": id, "url": format!("{}/mine", receiver.origin) }),
        ));
    }
    all.extend(targets.tasks[1..].iter().map(|id| request(1, "task/subscribe", json!({ "taskId": id }))));
    let send = |(agent, text)| request(1, "message/send", json!({ "_agentId": agent, "message": text }));
    all.extend(commands(targets).into_iter().map(send));
    all
}

fn a2a_requests(targets: &Targets) -> Vec<Value> {
    let mut all = vec![request(1, "GetExtendedAgentCard", json!({}))];
    for method in ["ListTasks", "tasks/list"] {
        all.push(request(1, method, json!({ "includeArtifacts": true, "historyLength": 9 })));
    }
    let methods =
        ["GetTask", "tasks/get", "SubscribeToTask", "tasks/resubscribe", "ListTaskPushNotificationConfigs"];
    for id in &targets.tasks {
        all.extend(methods.map(|method| request(1, method, json!({ "id": id, "taskId": id }))));
    }
    all
}

fn mcp_requests() -> Vec<Value> {
    let lists = ["tools/list", "resources/list", "resources/templates/list", "prompts/list"];
    let mut all: Vec<_> = lists.map(|method| request(1, method, json!({}))).into();
    all.push(request(1, "tools/call", json!({ "name": "no__such" })));
    all
}

/// Changes go last, since an admin's succeed.
fn changes(targets: &Targets) -> Vec<(&'static str, String, Value)> {
    let mut all = Vec::new();
    for id in &targets.tasks {
        let message =
            json!({ "messageId": "1", "role": "ROLE_USER", "taskId": id, "parts": [{ "text": "task" }] });
        let call = json!({ "name": "front__add", "arguments": { "_taskId": id, "message": "task" } });
        all.extend([
            ("REST", "/a2a/tasks".into(), json!({ "taskId": id, "message": "task" })),
            ("A2A", "/agents/front/message:send".into(), json!({ "message": message })),
            ("MCP", "/mcp".into(), request(1, "tools/call", call)),
            ("JSON-RPC", RPC.into(), request(1, "task/cancel", json!({ "taskId": id }))),
            ("A2A", format!("/agents/front/tasks/{id}:cancel"), json!({})),
        ]);
    }
    all
}

async fn search(server: &Server, who: &str, targets: &Targets, receiver: &Receiver) -> Findings {
    let (client, mut found) = (key(server, who), Findings::default());
    let mut posts: Vec<(&str, String, Value)> = Vec::new();
    for path in paths(targets) {
        let protocol = if path.starts_with("/agents/") { "A2A over HTTP" } else { "REST" };
        found.note(protocol, &path, &send(&client, Method::GET, &path, &Value::Null).await, targets);
        found.note("no key", &path, &send(server, Method::GET, &path, &Value::Null).await, targets);
    }
    for (agent, text) in commands(targets) {
        let body = json!({ "targetAgent": agent, "message": text, "contextId": "shared" });
        posts.push(("REST", "/a2a/tasks".into(), body.clone()));
        posts.push(("REST streams", "/a2a/tasks?mode=stream".into(), body));
        let sent = event("1", json!({ "targetagent": agent, "data": text }));
        found.note(
            "CloudEvents",
            &sent.to_string(),
            &client.send_as(STRUCTURED, RPC, &sent).await.text,
            targets,
        );
    }
    let repeat = client.with("Idempotency-Key", "front-echo").call("front", "echo").await;
    found.note("REST", "", &repeat.text, targets);

    let mut socket = Socket::of_key(server, who).await;
    for sent in bus_requests(targets, receiver) {
        socket.send(&sent).await;
        let reply = socket.reply().await.to_string();
        found.note("WebSocket", &sent.to_string(), &reply, targets);
        posts.push(("JSON-RPC batches", RPC.into(), json!([sent])));
        posts.push(("JSON-RPC", ASYNC.into(), sent));
    }
    let refused = socket.call("topic/subscribe", json!({ "topic": "closed", "from": "earliest" })).await;
    let heard = if refused["error"].is_null() { socket.next().await } else { refused };
    found.note("WebSocket", "", &heard.to_string(), targets);

    for agent in ["front", "payroll", "helper"] {
        posts.extend(a2a_requests(targets).into_iter().map(|it| ("A2A", format!("/agents/{agent}/"), it)));
        posts.extend(mcp_requests().into_iter().map(|it| ("MCP", format!("/agents/{agent}/mcp"), it)));
    }
    posts.extend(mcp_requests().into_iter().map(|it| ("MCP", "/mcp".into(), it)));
    for (protocol, path, body) in posts.into_iter().chain(changes(targets)) {
        let reply = send(&client, Method::POST, &path, &body).await;
        found.note(protocol, &format!("{path} {body}"), &reply, targets);
    }
    for post in receiver.posts().iter().filter(|post| post.path == "/mine") {
        found.note("webhooks", "", &post.json.to_string(), targets);
    }
    found
}

#[tokio::test]
async fn a_limited_key_finds_nothing_of_other_agents_or_callers_on_any_protocol() {
    let nats = Nats::start(1, "");
    for store in ["sqlite", "memory", &nats.url()] {
        let receiver = Receiver::start().await;
        let (server, targets) = set_up(store, &receiver).await;
        let found = search(&server, "limited", &targets, &receiver).await;
        assert!(
            found.tries > 500 && found.leaks.is_empty(),
            "{store}: {} tries found {:?}",
            found.tries,
            found.leaks
        );

        let (limited, child) = (key(&server, "limited"), targets.tasks.last().unwrap());
        assert_eq!(limited.task(child).await.status, 404);
        let listed = limited.get("/a2a/tasks?limit=1000").await;
        assert_eq!([&listed["total"], &limited.get("/a2a/health").await["taskCount"]], [&listed["count"]; 2]);
    }
}

/// Shows that the search can find things.
#[tokio::test]
async fn the_same_search_finds_something_everywhere_with_an_admins_key() {
    let receiver = Receiver::start().await;
    let (server, targets) = set_up("sqlite", &receiver).await;
    let found = search(&server, "admin", &targets, &receiver).await;
    let ways = "A2A, A2A over HTTP, CloudEvents, JSON-RPC, JSON-RPC batches, MCP, REST, REST streams, WebSocket, webhooks";
    assert_eq!(Vec::from_iter(found.leaks).join(", "), ways);
}
