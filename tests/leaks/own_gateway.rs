//! No agent and no webhook reaches the gateway that it belongs to.

use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

use crate::bus::helpers::assert_error;
use crate::bus::{Bus, Receiver};
use crate::harness::{Home, Nats, Server, assert_contains, until};

const THIS_MACHINE: &str = "['http://localhost:*', 'http://127.0.0.1:*', 'http://[::ffff:127.0.0.1]:*']";

fn home() -> Home {
    Home::with_fixture(&format!("allow.http = {THIS_MACHINE}"))
        .file("skep.toml", format!("webhooks.allow = {THIS_MACHINE}"))
}

/// Another port on loopback, whose connections go on to the gateway.
async fn forwarded(server: &Server) -> String {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server.address.clone());
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = TcpStream::connect(&target).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    origin
}

async fn assert_unreachable(from: &Server, origin: &str) {
    let deleted = from.call("fixture", &format!("fetch DELETE {origin}/a2a/agents/echo/wasm")).await.data();
    assert_contains(&deleted, "denied: ");
    assert_contains(&deleted, "leads to this gateway itself");
    let read = from.call("fixture", &format!("wasi-http {origin}/a2a/tasks")).await.data();
    assert_contains(&read, "HttpRequestDenied");
    assert!(from.home.path("agents/echo.wasm").exists());
}

#[tokio::test]
async fn an_agent_reaches_its_gateway_by_no_name_address_or_forwarded_port() {
    let server = home().serve().await;
    let port = server.address.rsplit_once(':').unwrap().1;
    for host in ["localhost", "LOCALHOST", "127.0.0.1", "127.1", "2130706433", "[::ffff:127.0.0.1]"] {
        assert_unreachable(&server, &format!("http://{host}:{port}")).await;
    }
    assert_unreachable(&server, &forwarded(&server).await).await;

    let unrelated = Home::new().serve().await;
    assert_contains(
        &server.call("fixture", &format!("fetch GET {}/a2a/health", unrelated.url)).await.data(),
        "UP",
    );
}

#[tokio::test]
async fn a_webhook_reaches_its_gateway_neither_directly_nor_through_a_forwarded_port() {
    let server = home().serve().await;
    let id = server.call("echo", "").await.string("taskId");
    let hook = |origin: &str| json!({ "taskId": id, "url": format!("{origin}/a2a/cards/card/a/b/c") });
    for origin in [server.url.clone(), server.url.replace("127.0.0.1", "localhost")] {
        assert_error(
            &server.attempt("notification/config/set", hook(&origin)).await,
            -32602,
            "this gateway itself",
        );
    }

    server.rpc("notification/config/set", hook(&forwarded(&server).await)).await;
    until("it is turned away", async || server.get("/metrics").await.text.contains(r#"status="403""#)).await;
    let receiver = Receiver::start().await;
    server.rpc("notification/config/set", hook(&receiver.origin)).await;
    receiver.up_to(|post| post.json["taskId"] == id).await;
}

#[tokio::test]
async fn an_agent_reaches_no_other_node_of_its_cluster() {
    let nats = Nats::start(1, "");
    let (homes, store) = ([home(), home()], ["--store", &nats.url()]);
    let (one, other) = tokio::join!(homes[0].serve_with(&store), homes[1].serve_with(&store));
    assert_unreachable(&one, &other.url).await;
    assert_unreachable(&other, &one.url).await;
}
