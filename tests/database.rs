//! The database file: old versions that must open, and files that must be refused.

use std::fs;

use serde_json::{Value, json};

use crate::bus::{Bus, Receiver};
use crate::harness::{Home, assert_contains, repository};

const DATABASE: &str = ".skep/skep.db";
const FOR_EVER: &str = "[tasks]\nttl = '100y'\ninput_wait = '100y'";

fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository().join("tests/databases").join(name)).unwrap()
}

/// `v1.json` holds what the gateway that wrote `v1.db` told its callers.
#[tokio::test]
async fn a_database_of_version_1_opens_whole() {
    let told: Value = serde_json::from_slice(&fixture("v1.json")).unwrap();
    let server =
        Home::with_fixture("").file(DATABASE, fixture("v1.db")).file("skep.toml", FOR_EVER).serve().await;
    let id = |task: &str| told[task]["taskId"].as_str().unwrap().to_owned();
    for task in ["parts", "artifact", "failed", "rejected", "cancelled", "keyed", "asking"] {
        let record = server.task(&id(task)).await;
        for (field, value) in told[task].as_object().unwrap() {
            assert_eq!(record[field], *value, "{task}.{field}");
        }
    }
    assert_eq!(server.wait(&id("queued")).await["result"], "queued");
    assert_eq!(server.wait(&id("running")).await["errorCode"], "interrupted");
    assert_eq!(server.answer(&id("asking"), "Oslo").await.data(), "before You said Oslo");
    assert_eq!(
        server.with("Idempotency-Key", "key-1").call("fixture", "random").await.string("taskId"),
        id("keyed")
    );
    assert_eq!(
        server.get("/a2a/cards/card/acme/ops/pager").await["card"],
        json!({ "name": "Pager", "version": "2" })
    );
    assert_eq!(server.get("/a2a/health").await["taskCount"], 9);
}

/// Its gateway was killed with a sink one event behind, and a stream waiting for its second message.
#[tokio::test]
async fn a_database_of_version_4_opens_whole() {
    let told: Value = serde_json::from_slice(&fixture("v4.json")).unwrap();
    let id = |task: &str| told[task].as_str().unwrap();
    let receiver = Receiver::start().await;
    let settings = format!("{FOR_EVER}\n[topics]\nretention = '100y'\n{}", receiver.sink("pager", "alerts"));
    let home = Home::with_fixture("").conformance("rust", "");
    let server = home.file(DATABASE, fixture("v4.db")).file("skep.toml", settings).serve().await;

    assert_eq!(server.call("it", "get city").await.data(), "Tromsø");
    let mut news = server.replay("news").await;
    for event in told["events"].as_array().unwrap() {
        assert_eq!(news.next().await, *event);
    }
    assert_eq!(receiver.up_to(|post| post.message() == "owed").await.len(), 1);
    assert_eq!(server.get(&format!("/agents/fixture/tasks/{}", id("asking"))).await.json, told["task"]);
    assert_eq!(
        server.rpc("notification/config/list", json!({ "taskId": id("asking") })).await,
        told["webhooks"]
    );

    assert_eq!(server.task(id("third")).await["state"], "SUBMITTED");
    let second = json!({ "_agentId": "fixture", "_streamId": "s", "_seq": 2, "message": "echo 2" });
    server.rpc("message/send", second).await;
    assert_eq!(server.wait(id("third")).await["result"], "3");
}

#[tokio::test]
async fn a_question_in_a_database_of_version_4_stays_with_the_agent_that_asked() {
    let told: Value = serde_json::from_slice(&fixture("v4.json")).unwrap();
    let server = Home::new().file(DATABASE, fixture("v4.db")).file("skep.toml", FOR_EVER).serve().await;
    server.register("fixture").await;
    let answered = server.answer(told["asking"].as_str().unwrap(), "Oslo").await;
    answered.assert_refused(400, "the agent that asked is gone");
}

#[tokio::test]
async fn a_database_that_cannot_be_used_is_explained_and_left_untouched() {
    let good = fixture("v1.db");
    let changed = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    let cases = [
        (changed(60, &999u32.to_be_bytes()), "a newer skep wrote it (version 999"),
        (changed(68, b"else"), "belongs to another program"),
        (b"not a database, just text".into(), "damaged"),
        (good[..good.len() / 2].into(), "damaged"),
        (changed(4096, &[0xff; 4096]), "damaged"),
        (changed(3 * 4096, &[0xff; 4096]), "damaged"),
    ];
    for (bytes, why) in cases {
        let home = Home::new().file(DATABASE, &bytes);
        let error = home.run(&["--listen", "0"]).await.error().to_owned();
        assert_contains(&error, ".skep/skep.db: can't open the database");
        assert_contains(&error, why);
        assert!(fs::read(home.path(DATABASE)).unwrap() == bytes, "{why}");
    }
}

#[tokio::test]
async fn a_second_gateway_on_the_same_data_is_refused_and_harms_nothing() {
    let server = Home::with_fixture("").serve().await;
    let running = server.start("fixture", "sleep 600000").await;
    assert_contains(server.home.run(&["--listen", "0"]).await.error(), "in use by another skep");
    assert_eq!(server.home.run(&["run", "agents/echo.wasm", "beside it"]).await.output(), "beside it\n");
    assert_eq!(server.cancel(&running).await.status, 200);
}

#[tokio::test]
async fn only_its_owner_can_read_the_database() {
    use std::os::unix::fs::MetadataExt;

    let server = Home::new().serve().await;
    for file in [DATABASE, ".skep/skep.db-wal"] {
        assert_eq!(server.home.path(file).metadata().unwrap().mode() & 0o777, 0o600);
    }
}
