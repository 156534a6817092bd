//! NATS servers and accounts that a gateway must refuse, or must fit into.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::count;
use crate::bus::Bus;
use crate::harness::{Home, Nats, assert_contains, until};

/// The URL of a proxy through which the server says that it is an old one in a cluster.
async fn as_old_cluster(nats: &Nats) -> String {
    let (listener, address) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), nats.url().replace("nats://", ""));
    let url = format!("nats://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let (mut server, mut greeting) =
                (BufReader::new(TcpStream::connect(&address).await.unwrap()), String::new());
            server.read_line(&mut greeting).await.unwrap();
            let mut info: serde_json::Value =
                serde_json::from_str(greeting.strip_prefix("INFO").unwrap()).unwrap();
            (info["version"], info["cluster"]) = ("2.10.26".into(), "old".into());
            client.write_all(format!("INFO {info}\r\n").as_bytes()).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    url
}

#[tokio::test]
async fn replicas_are_refused_on_a_server_that_can_lose_their_writes() {
    let (nats, home) = (Nats::start(1, ""), Home::with_fixture(""));
    let url = as_old_cluster(&nats).await;
    let refused = home.run(&["serve", "--listen", "0", "--store", &url]).await;
    assert_contains(refused.error(), "nats-server 2.10.26 can lose acknowledged writes");
    let server = home.file("skep.toml", "nats.replicas = 1").serve_with(&["--store", &url]).await;
    assert_eq!(server.call("echo", "hi").await.data(), "hi");
}

#[tokio::test]
async fn waiting_tasks_cannot_fill_a_sized_stream() {
    let limits = "max_file: 200MB, max_bytes_required: true";
    let account =
        format!("accounts {{ A {{ jetstream {{ {limits} }}, users: [{{ user: a, password: p }}] }} }}");
    let nats = Nats::start(1, &format!("{account}\nno_auth_user: a"));
    let keys = ["greedy", "modest"].map(|name| crate::harness::key_entry(name, "")).concat();
    let server = Home::with_fixture("").file("skep.toml", keys).serve_with(&["--store", &nats.url()]).await;
    let (greedy, mut asking) = (server.bearing("greedy-secret"), Vec::new());
    for padding in [300_000, 10_000] {
        let message = format!("ask {}", "x".repeat(padding));
        while let reply = greedy.call("fixture", &message).await
            && reply.status == 200
        {
            asking.push(reply.string("taskId"));
        }
    }
    assert_eq!(server.bearing("modest-secret").call("echo", "hi").await.data(), "hi");
    assert!(asking.len() > 5);
    for id in asking {
        assert_eq!(greedy.cancel(&id).await.status, 200);
    }
}

#[tokio::test]
async fn an_account_that_requires_sizes_gets_streams_that_fit_it_and_drop_no_live_task() {
    let limits = "max_file: 200MB, max_bytes_required: true";
    let account =
        format!("accounts {{ A {{ jetstream {{ {limits} }}, users: [{{ user: a, password: p }}] }} }}");
    let nats = Nats::start(1, &format!("{account}\nno_auth_user: a"));
    let serve = async || Home::with_fixture("").serve_with(&["--store", &nats.url()]).await;
    let (server, other) = tokio::join!(serve(), serve());
    let asking = server.call("fixture", "ask").await.string("taskId");
    // More than the whole account holds.
    for _ in 0..600 {
        server.call("echo", &"x".repeat(200_000)).await.data();
    }
    until("the oldest have gone", async || count(&server, "").await < 100).await;
    assert_eq!(other.answer(&asking, "Oslo").await.data(), "before You said Oslo");
    server.publish("t", "hi").await;
    assert_eq!(other.replay("t").await.next().await["data"]["params"]["message"], "hi");
}
