//! Data that the release `2da5a92` wrote, with `databases/write.py`, opens whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::bus::{Bus, Receiver};
use crate::harness::{Home, Nats, Server, assert_contains, repository, until};

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/databases").join(name)
}

fn unpack(name: &str, into: &Path) {
    let archive = fixture(&format!("{name}.tar.gz"));
    fs::create_dir_all(into).unwrap();
    assert!(Command::new("tar").arg("-xzf").arg(archive).current_dir(into).status().unwrap().success());
}

fn home(receiver: &Receiver) -> Home {
    let settings = format!(
        "tasks = {{ ttl = '100y', input_wait = '100y' }}\n\
         topics = {{ retention = '100y', max_size = '64MiB' }}\n\
         webhooks.allow = ['{}']\n{}",
        receiver.origin,
        receiver.sink("pager", "alerts")
    );
    Home::with_fixture("").conformance("rust", "").file("skep.toml", settings)
}

/// Holds the gateway to what the release told its callers, and to the deliveries that it had yet to make.
async fn assert_is_whole(name: &str, server: &Server, receiver: &Receiver) {
    let told: Value = serde_json::from_slice(&fs::read(fixture(&format!("{name}.json"))).unwrap()).unwrap();
    let id = |task: &str| told[task].as_str().unwrap();
    for (id, task) in told["tasks"].as_object().unwrap() {
        assert_eq!(server.get(&format!("/agents/fixture/tasks/{id}")).await.json, *task);
    }
    assert_eq!(server.task(id("large")).await["result"].as_str().unwrap().len(), 3_000_000);
    assert_eq!(server.get("/a2a/cards/card/acme/ops/pager").await["card"]["version"], "2");
    for (key, value) in told["state"].as_object().unwrap() {
        assert_eq!(server.call("it", &format!("get {key}")).await.data(), value.as_str().unwrap(), "{key}");
    }

    receiver.up_to(|post| post.path == "/pager" && post.message() == "undelivered").await;
    assert!(server.publish("alerts", "later").await > told["offset"].as_u64().unwrap());
    receiver.up_to(|post| post.path == "/late-hook" && post.json["taskId"] == id("ended")).await;
    assert_every_response_is_published(server).await;

    let asking = json!({ "taskId": id("asking") });
    assert_eq!(server.rpc("notification/config/list", asking).await, told["webhooks"]);
    assert_eq!(server.answer(id("asking"), "again").await["state"], "INPUT_REQUIRED");
    assert_eq!(server.answer(id("asking"), "Oslo").await.data(), "before You said Oslo");
    let task = server.get(&format!("/agents/fixture/tasks/{}", id("asking"))).await;
    let (history, earlier) = (task["history"].as_array().unwrap(), &told["tasks"][id("asking")]["history"]);
    assert_eq!((history.len(), &history[..4]), (7, &earlier.as_array().unwrap()[..]));
    let posts = receiver.up_to(|post| post.path == "/hook" && post.json["state"] == "COMPLETED").await;
    assert_eq!(posts.last().unwrap().headers["x-a2a-notification-token"], "secret");
}

async fn assert_every_response_is_published(server: &Server) {
    let mut unanswered = BTreeSet::new();
    let completed = server.get("/a2a/tasks?agent=fixture&state=completed&limit=1000").await;
    for task in completed["tasks"].as_array().unwrap() {
        let id = task["taskId"].as_str().unwrap();
        if server.task(id).await["result"] == "re" {
            unanswered.insert(id.to_owned());
        }
    }
    assert!(unanswered.len() >= 20);
    let mut replies = server.replay("replies").await;
    while !unanswered.is_empty() {
        let reply = replies.next().await;
        unanswered.remove(reply["data"]["result"]["taskId"].as_str().unwrap_or_default());
    }
}

#[tokio::test]
async fn sqlite_of_schema_4_opens_whole() {
    let receiver = Receiver::start_on("127.0.15.1:18615").await;
    let home = home(&receiver);
    unpack("sqlite-4", &home.path(".skep"));
    assert_is_whole("sqlite-4", &home.serve().await, &receiver).await;
}

#[tokio::test]
async fn nats_of_format_1_opens_whole_on_nodes_that_start_together() {
    let receiver = Receiver::start_on("127.0.15.2:18615").await;
    let nats = Nats::start_on_data(|store| unpack("nats-1", store));
    let url = nats.url();
    let flags = ["--store", &url];
    let homes = [home(&receiver), home(&receiver)];
    let (first, second) = tokio::join!(homes[0].serve_with(&flags), homes[1].serve_with(&flags));
    second.get("/a2a/health").await;
    assert_contains(&(first.log() + &second.log()), "migrated the stream SKEP_TASKS to format 2");
    assert_is_whole("nats-1", &first, &receiver).await;
}

#[tokio::test]
async fn a_new_node_leaves_nats_alone_while_an_old_one_runs() {
    let nats = Nats::start_on_data(|store| unpack("nats-1", store));
    let client = async_nats::connect(nats.url()).await.unwrap();
    let home = Home::new();
    let old_node = until("the new node has given up", async || {
        client.publish("skep.nodes", "a heartbeat".into()).await.unwrap();
        tokio::time::sleep(Duration::from_millis(200)).await;
        false
    });
    let arguments = ["serve", "--listen", "127.0.0.1:0", "--store", &nats.url()];
    tokio::select! {
        ran = home.run(&arguments) => assert_contains(ran.error(), "an older skep is running"),
        () = old_node => {}
    }
    let tasks = async_nats::jetstream::new(client).get_stream("SKEP_TASKS").await.unwrap();
    assert_contains(tasks.cached_info().config.description.as_deref().unwrap(), "skep format 1, ");
}
