//! `kill -9` at seeded moments under load. `SKEP_TEST_KILLS` sets how many; the full form is 50.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::bus::{Receiver, request};
use crate::harness::{Client, Home, Reply, until};

const CALLERS: u64 = 12;

fn kills() -> u64 {
    std::env::var("SKEP_TEST_KILLS").map_or(8, |kills| kills.parse().unwrap())
}

/// What a caller was told about one task.
struct Told {
    agent: &'static str,
    /// The result, if it is to complete.
    result: String,
    /// The state and data of the last reply that settled it.
    settled: Option<(Value, Value)>,
    /// A request that may or may not have arrived before a kill.
    in_doubt: Option<&'static str>,
    answered: bool,
}

#[derive(Default)]
struct Ledger {
    tasks: RefCell<BTreeMap<String, Told>>,
    /// Keyed requests, with the id that each got if its reply arrived.
    keyed: RefCell<Vec<(String, Value, Option<String>)>>,
    replies_until_kill: Cell<u32>,
    kill: Notify,
}

impl Ledger {
    async fn send(&self, client: &Client, method: Method, path: &str, body: &Value) -> Option<Reply> {
        let reply = Reply::try_of(client.request(method, path).json(body)).await.ok()?;
        assert!(reply.status < 300 || reply.status == 404, "{}", reply.text);
        if self.replies_until_kill.replace(self.replies_until_kill.get().saturating_sub(1)) == 1 {
            self.kill.notify_one();
        }
        Some(reply)
    }

    fn note(&self, id: &str, change: impl FnOnce(&mut Told)) {
        change(self.tasks.borrow_mut().get_mut(id).unwrap());
    }

    /// One task, from one caller's side. `None` once the gateway has gone.
    async fn act(&self, client: &Client, random: &mut StdRng) -> Option<()> {
        let (agent, word) =
            (["once", "again", "resumed"][random.random_range(0..3)], random.random::<u64>().to_string());
        let (message, result) = match random.random_range(0..4) {
            0 => (format!("echo {word}"), word.clone()),
            1 => (format!("sleep {}", random.random_range(0..30)), "slept".into()),
            2 => ("stream 3 2".into(), "0 1 2 done".into()),
            _ => ("ask".into(), format!("before You said {word}")),
        };
        let (is_sync, body) =
            (message == "ask" || random.random(), json!({ "targetAgent": agent, "message": message }));
        let place = random.random_bool(0.3).then(|| {
            self.keyed.borrow_mut().push((word.clone(), body.clone(), None));
            self.keyed.borrow().len() - 1
        });
        let sender = client.with("Idempotency-Key", if place.is_some() { &word } else { "" });
        let reply = self
            .send(&sender, Method::POST, if is_sync { "/a2a/tasks" } else { "/a2a/tasks?mode=async" }, &body)
            .await?;
        let id = reply.string("taskId");
        if let Some(place) = place {
            self.keyed.borrow_mut()[place].2 = Some(id.clone());
        }
        let settled = is_sync.then(|| (reply["state"].clone(), reply["data"].clone()));
        self.tasks
            .borrow_mut()
            .insert(id.clone(), Told { agent, result, settled, in_doubt: None, answered: false });

        if message == "ask" && random.random_bool(0.8) {
            self.note(&id, |told| told.in_doubt = Some("answer"));
            self.send(
                client,
                Method::POST,
                "/a2a/tasks?mode=async",
                &json!({ "taskId": id, "message": word }),
            )
            .await?;
            self.note(&id, |told| (told.settled, told.in_doubt, told.answered) = (None, None, true));
        } else if !is_sync && random.random_bool(0.3) {
            self.note(&id, |told| told.in_doubt = Some("cancel"));
            let cancelled =
                self.send(client, Method::DELETE, &format!("/a2a/tasks/{id}"), &json!({})).await?.status
                    == 200;
            self.note(&id, |told| {
                (told.settled, told.in_doubt) = (cancelled.then(|| ("CANCELLED".into(), Value::Null)), None)
            });
        }
        Some(())
    }
}

#[tokio::test]
async fn no_acknowledged_task_is_lost_changed_or_left_unfinished() {
    let kills = kills();
    let home = Home::new().agent("once", "fixture");
    home.agent("again", "fixture").agent("resumed", "fixture");
    // With `reuse`, a turn can't be replayed.
    for (name, settings) in
        [("once", "reuse = true"), ("again", "reuse = true\nidempotent = true"), ("resumed", "")]
    {
        home.file(&format!("agents/{name}.toml"), format!("{settings}\nlimits.concurrency = 4"));
    }
    let (ledger, mut moments) = (Ledger::default(), StdRng::seed_from_u64(10105));
    for round in 0..kills {
        let mut server = home.serve().await;
        let client = server.clone();
        // Some kills come in the midst of recovery, and the rest well into the load.
        let most = if round % 4 == 3 { 5 } else { 250 };
        ledger.replies_until_kill.set(moments.random_range(1..most));
        let callers = (0..CALLERS).map(async |caller| {
            let mut random = StdRng::seed_from_u64(round * CALLERS + caller);
            while ledger.act(&client, &mut random).await.is_some() {}
        });
        tokio::join!(join_all(callers), async {
            ledger.kill.notified().await;
            server.kill().await;
        });
    }

    let server = home.serve().await;
    let mut seen = BTreeMap::new();
    for (id, told) in ledger.tasks.take() {
        let record = server.wait(&id).await;
        let state = record.string("state");
        *seen.entry(state.clone()).or_insert(0) += 1;
        let holds = match (&told.settled, state.as_str()) {
            (Some(settled), _) if *settled == (record["state"].clone(), record["result"].clone()) => true,
            (Some(_), _) if told.in_doubt.is_none() => false,
            (_, "COMPLETED") => record["result"] == told.result,
            (_, "FAILED") => record["errorCode"] == "interrupted" && told.agent == "once",
            (_, "CANCELLED") => told.in_doubt == Some("cancel"),
            _ => false,
        };
        assert!(holds, "told {:?} (answered: {}), but now: {}", told.settled, told.answered, record.text);
    }
    let mut ids = HashSet::new();
    for (key, body, first_id) in ledger.keyed.take() {
        let id =
            server.with("Idempotency-Key", &key).post("/a2a/tasks?mode=async", body).await.string("taskId");
        assert!(
            first_id.is_none_or(|first_id| first_id == id) && ids.insert(id),
            "the key {key} has another task"
        );
    }
    // Tasks whose ids were never told must not be left running either.
    for state in ["submitted", "working"] {
        until(state, async || server.get(&format!("/a2a/tasks?state={state}")).await["total"] == 0).await;
    }
    println!("after {kills} kills: {seen:?}");
    assert_eq!(seen.keys().collect::<Vec<_>>(), ["CANCELLED", "COMPLETED", "FAILED", "INPUT_REQUIRED"]);
}

#[tokio::test]
async fn no_acknowledged_event_is_lost_to_a_subscribed_agent_or_a_sink() {
    const PUBLISHERS: u64 = 4;
    let receiver = Receiver::start().await;
    let home = Home::with_fixture("subscribe = ['jobs.*']");
    home.file("skep.toml", format!("topics.backoff = '10ms'\n{}", receiver.sink("copy", "jobs.*")));
    let (ledger, mut moments) = (Ledger::default(), StdRng::seed_from_u64(10105));
    // Each publisher has its own topic. The agent counts each event under a key of its own.
    let acknowledged = RefCell::new(vec![Vec::new(); PUBLISHERS as usize]);
    for round in 0..kills() {
        let mut server = if round == 0 { home.serve_in(&[]).await } else { home.serve().await };
        let client = server.clone();
        ledger.replies_until_kill.set(moments.random_range(1..if round % 4 == 3 { 5 } else { 120 }));
        let publishers = (0..PUBLISHERS).map(async |publisher| {
            for number in 0.. {
                let command = format!("increment {publisher}-{round}-{number}");
                let params = json!({ "_topic": format!("jobs.{publisher}"), "message": command });
                let body = request(1, "message/send", params);
                let Some(reply) = ledger.send(&client, Method::POST, "/a2a/rpc", &body).await else { break };
                let offset = reply["result"]["offset"].as_u64().unwrap();
                acknowledged.borrow_mut()[publisher as usize].push((offset, command));
            }
        });
        tokio::join!(join_all(publishers), async {
            ledger.kill.notified().await;
            server.kill().await;
        });
    }

    let (server, acknowledged) = (home.serve().await, acknowledged.take());
    let offsets: Vec<_> = acknowledged.iter().flatten().map(|(offset, _)| offset).collect();
    assert_eq!(offsets.iter().collect::<HashSet<_>>().len(), offsets.len(), "an offset was given twice");
    for (publisher, events) in acknowledged.iter().enumerate() {
        // A topic is delivered in order, so all of it has been once this has.
        let last = format!("increment end-{publisher}");
        let params = json!({ "_topic": format!("jobs.{publisher}"), "message": last });
        server.post("/a2a/rpc", request(1, "message/send", params)).await;
        let posts = receiver.up_to(|post| post.message() == last).await;
        let places =
            events.iter().map(|(_, command)| posts.iter().position(|post| post.message() == command));
        let places: Option<Vec<_>> = places.collect();
        assert!(places.expect("the sink missed an event").is_sorted());

        let mut own_counts = 0;
        until("the agent has caught up", async || {
            own_counts += 1;
            server.call("fixture", &last).await.data() != own_counts.to_string()
        })
        .await;
        for (_, command) in events {
            assert_ne!(server.call("fixture", command).await.data(), "1", "the agent missed `{command}`");
        }
    }
    println!("after {} kills: {} events, {} posts", kills(), offsets.len(), receiver.posts().len());
}
