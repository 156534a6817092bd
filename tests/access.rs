//! What each role may do, and whose tasks each caller sees.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Client, Home, Outside, Reply, Server, key_entry};

async fn gateway() -> Server {
    gateway_with("").await
}

async fn gateway_with(settings: &str) -> Server {
    let keys = [
        key_entry("owner", "subscribe = ['t']"),
        key_entry("other", ""),
        key_entry("narrow", "agents = ['ech*']"),
        key_entry("team", "agents = ['fixture*']\ndeploy = true"),
        key_entry("worker", "role = 'worker'\nagents = ['pager']"),
        key_entry("idle", "role = 'worker'"),
        key_entry("admin", "role = 'admin'"),
    ];
    Home::with_fixture("").file("skep.toml", settings.to_owned() + &keys.concat()).serve().await
}

fn key(server: &Server, name: &str) -> Client {
    if name == "nobody" { (*server).clone() } else { server.bearing(&format!("{name}-secret")) }
}

const CARD: &str = "/a2a/cards/card/{org}/{unit}/{agent}";
const REGISTRY_CARD: &str = "/.well-known/agent-card.json";
const A2A_CARD: &str = "/agents/{agent}/.well-known/agent-card.json";
const EXTENDED_CARD: &str = "/agents/{agent}/extendedAgentCard";
const SEND: &str = "/agents/{agent}/message:send";
const STREAM: &str = "/agents/{agent}/message:stream";
const A2A_TASK: &str = "/agents/{agent}/tasks/{id}";
const CONFIGS: &str = "/agents/{agent}/tasks/{id}/pushNotificationConfigs";
const CONFIG: &str = "/agents/{agent}/tasks/{id}/pushNotificationConfigs/{config}";
/// It refuses JSON. tests/interop has its gRPC statuses for each role.
const GRPC: &str = "/lf.a2a.v1.A2AService/{method}";
const OAUTH: &str = "/.well-known/oauth-protected-resource";
const OAUTH_OF_PATH: &str = "/.well-known/oauth-protected-resource/{*path}";
const SETTINGS: &str = "/a2a/agents/{name}/settings";
const WASM: &str = "/a2a/agents/{name}/wasm";
const INHERITANCE: &str = "/a2a/agents/{name}/inheritance";
const VERSIONS: &str = "/a2a/agents/{name}/versions";
const ROLLBACK: &str = "/a2a/agents/{name}/rollback";
const REDELIVER: &str = "/a2a/dead-letters/{name}/redeliver";

const HANDSHAKE: [(&str, &str); 4] = [
    ("connection", "upgrade"),
    ("upgrade", "websocket"),
    ("sec-websocket-version", "13"),
    ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
];

/// `owner` owns the task in each path, `team` deploys its agent, and `worker` serves the card's.
const WHO: [&str; 9] = ["nobody", "wrong", "owner", "other", "narrow", "team", "worker", "idle", "admin"];

#[rustfmt::skip]
const ROWS: &[(Method, &str, [u16; 9])] = &[
    (Method::POST,   "/a2a/tasks",             [401, 401, 200, 200, 403, 200, 403, 403, 200]),
    (Method::GET,    "/a2a/tasks",             [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/tasks/{id}",        [401, 401, 200, 404, 404, 200, 404, 404, 200]),
    (Method::DELETE, "/a2a/tasks/{id}",        [401, 401, 200, 404, 404, 403, 404, 404, 200]),
    (Method::GET,    "/a2a/tasks/{id}/wait",   [401, 401, 200, 404, 404, 200, 404, 404, 200]),
    (Method::GET,    "/a2a/tasks/{id}/stream", [401, 401, 200, 404, 404, 200, 404, 404, 200]),
    (Method::GET,    "/a2a/agents",            [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/cards/list",        [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::POST,   CARD,                     [401, 401, 403, 403, 403, 403, 204, 403, 204]),
    (Method::GET,    CARD,                     [401, 401, 200, 200, 404, 404, 200, 404, 200]),
    (Method::DELETE, CARD,                     [401, 401, 403, 403, 403, 403, 204, 403, 204]),
    (Method::POST,   "/a2a/heartbeat",         [401, 401, 403, 403, 403, 403, 200, 403, 200]),
    (Method::GET,    "/a2a/health",            [200, 200, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/health/live",       [200, 200, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/health/ready",      [200, 200, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/nodes",             [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/load-errors",       [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::POST,   "/a2a/rpc",               [401, 401, 202, 202, 403, 202, 403, 403, 202]),
    (Method::GET,    "/a2a/events",            [401, 401, 200, 403, 403, 403, 403, 403, 200]),
    (Method::GET,    "/a2a/inbox/{agent}",     [401, 401, 403, 403, 403, 403, 204, 403, 204]),
    (Method::GET,    "/a2a/ws",                [401, 401, 101, 101, 101, 101, 101, 101, 101]),
    (Method::GET,    REGISTRY_CARD,            [200, 200, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    A2A_CARD,                 [200, 200, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    EXTENDED_CARD,            [401, 401, 200, 200, 403, 200, 403, 403, 200]),
    (Method::POST,   "/agents/{agent}",        [401, 401, 200, 200, 403, 200, 403, 403, 200]),
    (Method::POST,   GRPC,                     [401, 401, 400, 400, 400, 400, 400, 400, 400]),
    (Method::OPTIONS, "/a2a/rpc",              [200, 200, 200, 200, 200, 200, 200, 200, 200]),
    (Method::POST,   SEND,                     [401, 401, 200, 200, 403, 200, 403, 403, 200]),
    (Method::POST,   STREAM,                   [401, 401, 200, 200, 403, 200, 403, 403, 200]),
    (Method::GET,    "/agents/{agent}/tasks",  [401, 401, 200, 200, 403, 200, 403, 403, 200]),
    (Method::GET,    A2A_TASK,                 [401, 401, 200, 404, 403, 200, 403, 403, 200]),
    (Method::POST,   A2A_TASK,                 [401, 401, 200, 404, 403, 403, 403, 403, 200]),
    (Method::POST,   CONFIGS,                  [401, 401, 200, 404, 403, 403, 403, 403, 200]),
    (Method::GET,    CONFIGS,                  [401, 401, 200, 404, 403, 403, 403, 403, 200]),
    (Method::GET,    CONFIG,                   [401, 401, 200, 404, 403, 403, 403, 403, 200]),
    (Method::DELETE, CONFIG,                   [401, 401, 200, 404, 403, 403, 403, 403, 200]),
    (Method::POST,   "/mcp",                   [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/mcp",                   [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::POST,   "/agents/{agent}/mcp",    [401, 401, 200, 200, 403, 200, 403, 403, 200]),
    (Method::GET,    "/agents/{agent}/mcp",    [401, 401, 200, 200, 403, 200, 403, 403, 200]),
    (Method::GET,    "/",                      [200, 200, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/console/{*path}",       [200, 200, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/metrics",               [401, 401, 403, 403, 403, 403, 403, 403, 200]),
    (Method::GET,    "/openapi.json",          [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/whoami",            [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/stats",             [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/tasks/{id}/details",[401, 401, 200, 404, 404, 200, 404, 404, 200]),
    (Method::GET,    "/a2a/approvals",         [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::GET,    "/a2a/schedules",         [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    // The task waits for no approval, which only an admin gets far enough to be told.
    (Method::POST,   "/a2a/tasks/{id}/approval",[401, 401, 403, 404, 404, 403, 404, 404, 409]),
    (Method::GET,    SETTINGS,                 [401, 401, 403, 403, 403, 200, 403, 403, 200]),
    // Its body is no agent, and the name is free: those who get in are told so.
    (Method::PUT,    WASM,                     [401, 401, 403, 403, 403, 400, 403, 403, 400]),
    (Method::DELETE, WASM,                     [401, 401, 403, 403, 403, 404, 403, 403, 404]),
    (Method::GET,    INHERITANCE,              [401, 401, 403, 403, 403, 200, 403, 403, 200]),
    (Method::GET,    VERSIONS,                 [401, 401, 403, 403, 403, 404, 403, 403, 404]),
    (Method::POST,   ROLLBACK,                 [401, 401, 403, 403, 403, 404, 403, 403, 404]),
    (Method::GET,    "/a2a/dead-letters",      [401, 401, 200, 200, 200, 200, 200, 200, 200]),
    (Method::POST,   REDELIVER,                [401, 401, 403, 403, 403, 404, 403, 403, 404]),
    // Public, and absent where there is no JWT issuer.
    (Method::GET,    OAUTH,                    [404, 404, 404, 404, 404, 404, 404, 404, 404]),
    (Method::GET,    OAUTH_OF_PATH,            [404, 404, 404, 404, 404, 404, 404, 404, 404]),
];

#[test]
fn every_route_has_a_row() {
    let served: BTreeSet<_> =
        skep::routes().iter().map(|(method, path)| format!("{method} {path}")).collect();
    assert_eq!(served, ROWS.iter().map(|(method, path, _)| format!("{method} {path}")).collect());
}

/// A body that the route takes.
fn body(route: &str, webhook: &str) -> Value {
    let send = json!({ "message": { "messageId": "1", "role": "ROLE_USER", "parts": [{ "text": "echo" }] } });
    match route {
        SEND | STREAM => send,
        "/a2a/tasks/{id}/approval" => json!({ "approve": true }),
        ROLLBACK => json!({}),
        CONFIGS => json!({ "id": "hook", "url": webhook }),
        "/agents/{agent}" => {
            json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": send })
        }
        "/mcp" | "/agents/{agent}/mcp" => json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }),
        _ => json!({
            "targetAgent": "fixture", "message": "echo",
            "name": "Pager", "orgId": "o", "unitId": "u", "agentId": "pager",
            "jsonrpc": "2.0", "method": "message/send", "params": { "_agentId": "fixture", "message": "echo" },
        }),
    }
}

fn path(method: &Method, route: &str, task: &str) -> String {
    let verb = if (method, route) == (&Method::POST, A2A_TASK) { ":cancel" } else { "" };
    route
        .replace("/agents/{agent}", "/agents/fixture")
        .replace("{id}", &format!("{task}{verb}"))
        .replace("{org}/{unit}/{agent}", "o/u/pager")
        .replace("{agent}", "pager")
        .replace("{config}", "hook")
        .replace("{method}", "SendMessage")
        .replace("{name}/settings", "fixture/settings")
        .replace("{name}", "fixture-2")
        .replace("/console/{*path}", "/console/app.js")
        .replace("{*path}", "mcp")
}

#[tokio::test]
async fn every_route_answers_every_role_as_its_row_says() {
    let outside = Outside::start().await;
    let server = gateway_with(&format!("webhooks.allow = ['{}']\n", outside.origin)).await;
    let body = |route| body(route, &format!("{}/echo", outside.origin));
    let (owner, admin) = (key(&server, "owner"), key(&server, "admin"));
    for (method, route, statuses) in ROWS {
        for (who, status) in WHO.into_iter().zip(statuses) {
            let id = owner.call("fixture", "ask").await.string("taskId");
            assert_eq!(admin.post(&path(method, CARD, &id), body(CARD)).await.status, 204);
            if *route == CONFIG {
                assert_eq!(owner.post(&path(method, CONFIGS, &id), body(CONFIGS)).await.status, 200);
            }
            let path = path(method, route, &id);
            let mut request = key(&server, who).request(method.clone(), &format!("{path}?topic=t&timeout=0"));
            if *route == "/a2a/ws" {
                request =
                    HANDSHAKE.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            }
            if route.ends_with("/mcp") {
                request = request.header("accept", "application/json, text/event-stream");
            }
            // The body is left unread, since a stream has no end.
            let response = if method == Method::GET { request } else { request.json(&body(route)) }
                .send()
                .await
                .unwrap();
            assert_eq!(response.status(), *status, "{who}: {method} {route}");
            assert_eq!(response.headers().contains_key("www-authenticate"), *status == 401);
        }
    }
    assert_eq!(server.get("/no/such/route").await.status, 401);
}

#[tokio::test]
async fn lists_and_health_show_only_what_is_the_callers() {
    let server = gateway().await;
    key(&server, "owner").call("fixture", "echo").await;
    key(&server, "owner").call("echo", "").await;
    key(&server, "narrow").call("echo", "").await;
    for (who, tasks, agents) in
        [("owner", 2, 2), ("other", 0, 2), ("narrow", 1, 1), ("team", 1, 1), ("idle", 0, 0), ("admin", 3, 2)]
    {
        let client = key(&server, who);
        let (page, health) = (client.get("/a2a/tasks").await, client.get("/a2a/health").await);
        let listed = client.get("/a2a/agents").await.json.as_array().unwrap().len();
        assert_eq!(
            json!([page["count"], page["total"], health["taskCount"], listed, health["agentCount"]]),
            json!([tasks, tasks, tasks, agents, agents]),
            "{who}"
        );
    }
    assert_eq!(server.get("/a2a/health").await.json, json!({ "status": "UP" }));
}

#[tokio::test]
async fn a_refusal_does_not_tell_which_agents_exist() {
    let server = gateway().await;
    let narrow = key(&server, "narrow");
    for target in ["fixture", "fixtur", "default/default/fixture"] {
        narrow.call(target, "").await.assert_refused(403, &format!("key:narrow may not call \"{target}\""));
    }
    narrow.call("echp", "").await.assert_refused(400, "did you mean \"echo\"?");
    let close_to_another = narrow.call("ech-fixture", "").await;
    close_to_another.assert_refused(400, "unknown agent");
    assert!(!close_to_another.text.contains("did you mean"), "{}", close_to_another.text);
    assert_eq!(narrow.call("default/default/echo", "by id").await.data(), "by id");
}

#[tokio::test]
async fn callers_share_no_task_context_parent_or_idempotency_key() {
    let server = gateway().await;
    let (owner, other) = (key(&server, "owner"), key(&server, "other"));
    let id = owner.call("fixture", "ask").await.string("taskId");
    other.answer(&id, "hijack").await.assert_refused(404, "no such task");
    key(&server, "team").answer(&id, "hijack").await.assert_refused(403, "own caller");

    let body =
        json!({ "targetAgent": "fixture", "message": "task", "contextId": "chat", "parentTaskId": id });
    let seen_by_agent = async |client: Client| -> Value {
        serde_json::from_str(
            &client.with("Idempotency-Key", "same").post("/a2a/tasks", body.clone()).await.data(),
        )
        .unwrap()
    };
    let (owners, others) = (seen_by_agent(owner).await, seen_by_agent(other).await);
    assert_ne!(owners["contextId"], others["contextId"]);
    assert_eq!(owners["extra"], json!({ "caller": "key:owner", "parentTaskId": id }));
    assert_eq!(others["extra"], json!({ "caller": "key:other" }));
}

#[tokio::test]
async fn with_auth_any_host_will_do_but_not_any_origin() {
    let settings = format!("cors_origins = ['https://app.example.com']\n{}", key_entry("owner", ""));
    let server = Home::new().file("skep.toml", settings).serve().await;
    let owner = key(&server, "owner");
    assert_eq!(owner.with("Host", "skep.internal").get("/a2a/agents").await.status, 200);
    assert_eq!(owner.with("Origin", "https://evil.example.org").get("/a2a/agents").await.status, 403);
    let page = server.with("Origin", "https://app.example.com");
    assert_eq!(Reply::of(page.request(Method::OPTIONS, "/a2a/tasks")).await.status, 200);
    let refused = page.get("/a2a/tasks").await;
    assert!(refused.status == 401 && refused.headers.contains_key("access-control-allow-origin"));
}
