//! CloudEvents, in the shapes that Azure, Google and Knative document.

use reqwest::Method;
use serde_json::{Value, json};

use crate::bus::Bus;
use crate::harness::{Client, Home, Reply, key_entry};

fn azure(id: &str) -> Value {
    json!({
        "specversion": "1.0", "id": id, "type": "Microsoft.Storage.BlobCreated", "dataschema": "#",
        "source": "/subscriptions/{id}/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/a",
        "subject": "/blobServices/default/containers/c/blobs/new file.txt",
        "time": "2030-01-31T15:13:39.4589254", "data": { "api": "PutBlockList" },
    })
}

fn google() -> Value {
    json!({
        "specversion": "1.0", "id": "g", "type": "google.cloud.audit.log.v1.written",
        "source": "//cloudaudit.googleapis.com/projects/p/logs/data_access", "subject": "",
        "dataschema": "type.googleapis.com/google.logging.v2.LogEntry", "methodName": "storage.objects.create",
        "time": "2030-01-31T15:13:39.123456789Z", "data": {},
    })
}

async fn deliver(client: &Client, query: &str, events: &Value) -> Reply {
    let kind =
        if events.is_array() { "application/cloudevents-batch+json" } else { "application/cloudevents+json" };
    let request =
        client.request(Method::POST, &format!("/a2a/rpc?{query}")).header("origin", "eventgrid.azure.net");
    Reply::of(request.header("content-type", format!("{kind}; charset=utf-8")).body(events.to_string())).await
}

#[tokio::test]
async fn the_handshake_is_answered_and_lets_no_event_or_page_in() {
    let server = Home::with_fixture("").file("skep.toml", key_entry("k", "")).serve().await;
    let request =
        server.request(Method::OPTIONS, "/a2a/rpc?agent=echo").header("origin", "eventgrid.azure.net");
    let response = request.header("webhook-request-origin", "eventgrid.azure.net").send().await.unwrap();
    let allowed = ["webhook-allowed-origin", "webhook-allowed-rate"].map(|name| &response.headers()[name]);
    assert_eq!(
        (response.status().as_u16(), allowed.map(|it| it.to_str().unwrap())),
        (200, ["eventgrid.azure.net", "*"])
    );
    assert_eq!(deliver(&server, "agent=echo", &azure("1")).await.status, 401);
    for page in ["https://eventgrid.azure.net", "null"] {
        assert_eq!(server.bearing("k-secret").with("Origin", page).call("echo", "hi").await.status, 403);
    }
}

#[tokio::test]
async fn a_url_names_the_agent_and_a_repeated_event_makes_one_task() {
    let server = Home::with_fixture("").serve().await;
    for events in [azure("1"), azure("1"), json!([azure("1"), azure("2")]), google()] {
        let reply = deliver(&server, "agent=echo", &events).await;
        assert_eq!((reply.status, reply.text.as_str()), (202, ""));
    }
    let knative = [
        ("ce-specversion", "1.0"),
        ("ce-id", "partition:0/offset:564"),
        ("ce-source", "/apis/v1/namespaces/default/kafkasources/k#orders"),
        ("ce-type", "dev.knative.kafka.event"),
        ("ce-subject", "partition:0#564"),
        ("ce-knativearrivaltime", "2030-01-31T15:13:39.123456789Z"),
        ("content-type", "application/json"),
    ];
    let request = server.request(Method::POST, "/a2a/rpc?agent=echo&mode=sync").body(r#"{"n":1}"#);
    let reply =
        Reply::of(knative.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await;
    assert_eq!((reply.status, reply.text.as_str()), (200, r#"{"n":1}"#));
    assert_eq!(server.get("/a2a/tasks").await["total"], 4);
    let own_schema = json!([{ "id": "1", "eventType": "Microsoft.Storage.BlobCreated", "data": {} }]);
    server.post("/a2a/rpc?agent=echo", own_schema).await.assert_refused(400, "use CloudEvents");
    // A sender reads only the status, of a batch too.
    assert_eq!(deliver(&server, "agent=gone", &json!([azure("3")])).await.status, 400);
    deliver(&server, "agent=echo&topic=t", &azure("4")).await.assert_refused(400, "not both");
}

#[tokio::test]
async fn a_url_names_the_topic_and_the_event_keeps_its_own_subject() {
    let server = Home::new().serve().await;
    assert_eq!(deliver(&server, "topic=cloud", &json!([azure("1"), google()])).await.status, 202);
    let mut events = server.replay("cloud").await;
    let (first, second) = (events.next().await, events.next().await);
    assert_eq!([&first["sourcesubject"], &first["data"]], [&azure("1")["subject"], &azure("1")["data"]]);
    assert_eq!(
        [&first["time"], &second["methodname"]],
        ["2030-01-31T15:13:39.4589254Z", "storage.objects.create"]
    );
}
