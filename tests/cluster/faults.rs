//! Three gateways and three NATS servers under load, killed and paused at seeded moments.
//! `SKEP_TEST_FAULTS` sets how many times, and `SKEP_TEST_SEED` which; the full form is 40.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{join, nodes};
use crate::bus::helpers::{Bus, RPC, Receiver, request};
use crate::harness::{Client, Home, Nats, Reply, Server, until};

const CALLERS: u64 = 8;
/// A paused node holds a caller up for no longer than a load balancer would let it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

/// What callers were told.
#[derive(Default)]
struct Ledger {
    gateways: RefCell<Vec<Client>>,
    /// Each task's result if it completes, and the final states that it was seen in.
    tasks: RefCell<BTreeMap<String, (String, HashSet<String>)>>,
    keys: RefCell<Vec<(String, Value, String)>>,
    events: RefCell<Vec<(u64, String)>>,
    replies: Cell<u32>,
    is_over: Cell<bool>,
}

impl Ledger {
    /// Through any gateway. `None` if it is refused for now, or there is no answer.
    async fn send(
        &self,
        random: &mut StdRng,
        method: Method,
        path: &str,
        key: &str,
        body: &Value,
    ) -> Option<Reply> {
        let gateway = self.gateways.borrow()[random.random_range(0..3)].with("Idempotency-Key", key);
        let reply =
            Reply::try_of(gateway.request(method, path).json(body).timeout(REQUEST_TIMEOUT)).await.ok()?;
        assert!([200, 202, 404, 409, 503].contains(&reply.status), "{}", reply.text);
        self.replies.set(self.replies.get() + u32::from(reply.status < 300));
        let state =
            reply["state"].as_str().filter(|state| ["COMPLETED", "FAILED", "CANCELLED"].contains(state));
        if let Some((id, state)) = reply["taskId"].as_str().zip(state) {
            self.tasks.borrow_mut().entry(id.into()).or_default().1.insert(state.into());
        }
        (reply.status < 300).then_some(reply)
    }

    async fn act(&self, caller: u64, random: &mut StdRng) -> Option<()> {
        let (agent, word) =
            (["once", "again"][random.random_range(0..2)], random.random::<u64>().to_string());
        let (message, result) = match random.random_range(0..5) {
            0 => (format!("echo {word}"), word.clone()),
            1 => (format!("sleep {}", random.random_range(0..300)), "slept".into()),
            2 => ("stream 3 20".into(), "0 1 2 done".into()),
            3 => ("ask".into(), format!("before You said {word}")),
            _ => {
                let message = format!("increment {word}");
                let body = request(
                    1,
                    "message/send",
                    json!({ "_topic": format!("jobs.{caller}"), "message": message }),
                );
                let offset =
                    self.send(random, Method::POST, RPC, "", &body).await?["result"]["offset"].as_u64()?;
                self.events.borrow_mut().push((offset, message));
                return Some(());
            }
        };
        let (is_sync, key) =
            (message == "ask" || random.random(), if random.random_bool(0.3) { &*word } else { "" });
        let (path, body) = (
            if is_sync { "/a2a/tasks" } else { "/a2a/tasks?mode=async" },
            json!({ "targetAgent": agent, "message": message }),
        );
        let id = self.send(random, Method::POST, path, key, &body).await?.string("taskId");
        self.tasks.borrow_mut().entry(id.clone()).or_default().0 = result;
        if !key.is_empty() {
            self.keys.borrow_mut().push((key.into(), body, id.clone()));
        }
        if message == "ask" {
            self.send(random, Method::POST, "/a2a/tasks", "", &json!({ "taskId": id, "message": word }))
                .await?;
        } else {
            let method = if random.random_bool(0.3) { Method::DELETE } else { Method::GET };
            self.send(random, method, &format!("/a2a/tasks/{id}"), "", &json!({})).await?;
        }
        Some(())
    }

    async fn serves(&self, count: u32) {
        let goal = self.replies.get() + count;
        until("callers are served", async || self.replies.get() >= goal).await;
    }
}

/// Each kind of fault comes in turn. Its victim and its moments are by chance.
async fn disturb(
    ledger: &Ledger,
    nats: &mut Nats,
    gateways: &mut [Server; 3],
    moments: &mut StdRng,
    kind: u64,
) {
    ledger.serves(moments.random_range(20..200)).await;
    let (victim, length) = (moments.random_range(0..3), moments.random_range(20..200));
    match kind % 4 {
        0 => {
            gateways[victim].kill().await;
            ledger.serves(length).await;
            gateways[victim] = join(nats, &gateways[victim].home).await;
            ledger.gateways.borrow_mut()[victim] = gateways[victim].clone();
        }
        1 => {
            nats.kill(victim);
            ledger.serves(length).await;
            nats.restart(victim);
        }
        2 => {
            let (port, witness) =
                (gateways[victim].address.rsplit(':').next().unwrap(), &gateways[(victim + 1) % 3]);
            gateways[victim].signal(Signal::STOP);
            until("it is given up", async || {
                !witness.get("/a2a/nodes").await.text.contains(&format!(":{port}\""))
            })
            .await;
            ledger.serves(length / 20).await;
            gateways[victim].signal(Signal::CONT);
        }
        _ => {
            nats.signal(victim, Signal::STOP);
            ledger.serves(length).await;
            nats.signal(victim, Signal::CONT);
        }
    }
    // JetStream outlasts the loss of one server of three, so each must catch up before the next.
    until("NATS is whole", async || nats.is_whole().await).await;
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_ended_twice_or_left_unfinished() {
    let (faults, seed) = (setting("SKEP_TEST_FAULTS", 4), setting("SKEP_TEST_SEED", 10105));
    let (mut nats, receiver) = (Nats::start(3, ""), Receiver::start().await);
    let home = || {
        let home =
            Home::with_fixture("subscribe = ['jobs.*']").agent("once", "fixture").agent("again", "fixture");
        home.file("agents/once.toml", "limits.concurrency = 1")
            .file("agents/again.toml", "idempotent = true\nlimits.concurrency = 1");
        home.file("skep.toml", format!("topics.backoff = '50ms'\n{}", receiver.sink("copy", "jobs.*")))
    };
    let mut gateways = nodes(&nats, [home(), home(), home()]).await;
    let ledger = Ledger {
        gateways: Vec::from_iter(gateways.iter().map(|node| Client::clone(node))).into(),
        ..Ledger::default()
    };
    let callers = (0..CALLERS).map(async |caller| {
        let mut random = StdRng::seed_from_u64(seed * CALLERS + caller);
        while !ledger.is_over.get() {
            ledger.act(caller, &mut random).await;
        }
    });
    tokio::join!(join_all(callers), async {
        let mut moments = StdRng::seed_from_u64(seed);
        for kind in 0..faults {
            disturb(&ledger, &mut nats, &mut gateways, &mut moments, kind).await;
        }
        ledger.serves(100).await;
        ledger.is_over.set(true);
    });

    let [node, other, _] = &gateways;
    for gateway in &gateways {
        until("it is up", async || gateway.get("/a2a/health").await.status == 200).await;
    }
    let events = ledger.events.take();
    assert_eq!(
        events.iter().map(|(offset, _)| offset).collect::<HashSet<_>>().len(),
        events.len(),
        "an offset was given twice"
    );
    let (mut replay, mut missing) = (other.replay("jobs.*").await, BTreeMap::from_iter(events.clone()));
    while let Some((offset, message)) = missing.pop_first() {
        let mut frame = replay.frame().await.unwrap();
        while frame.id < Some(offset) {
            frame = replay.frame().await.unwrap();
        }
        assert_eq!((frame.id, &frame.data["data"]["params"]["message"]), (Some(offset), &json!(message)));
    }
    for caller in 0..CALLERS {
        // A topic is delivered in order, so all of it has been once this has.
        let (last, mut own) = (format!("increment end-{caller}"), 0);
        node.publish(&format!("jobs.{caller}"), &last).await;
        receiver.up_to(|post| post.message() == last).await;
        until("the agent has caught up", async || {
            own += 1;
            node.call("fixture", &last).await.data() != own.to_string()
        })
        .await;
    }
    let posted: HashSet<_> = receiver.posts().iter().map(|post| post.message().to_owned()).collect();
    for (_, message) in &events {
        assert!(posted.contains(message), "the sink missed `{message}`");
        assert_ne!(node.call("fixture", message).await.data(), "1", "the agent missed `{message}`");
    }

    // Tasks whose ids were never told must not be left running either.
    for state in ["submitted", "working", "submitted"] {
        until(state, async || node.get(&format!("/a2a/tasks?state={state}")).await["total"] == 0).await;
    }
    let mut seen = BTreeMap::new();
    for (id, (result, ends)) in ledger.tasks.take() {
        let record = other.task(&id).await;
        let state = record.string("state");
        let holds = match state.as_str() {
            "COMPLETED" => record["result"] == result,
            "FAILED" => record["errorCode"] == "interrupted" && record["targetAgent"] == "once",
            "INPUT_REQUIRED" => node.answer(&id, "at last").await.data() == "before You said at last",
            state => state == "CANCELLED",
        };
        assert!(holds && ends.iter().all(|end| *end == state), "told {ends:?}, but now: {}", record.text);
        *seen.entry(state).or_insert(0) += 1;
    }
    for (key, body, id) in ledger.keys.take() {
        assert_eq!(
            node.with("Idempotency-Key", &key).post("/a2a/tasks?mode=async", body).await["taskId"],
            id
        );
    }
    println!("after {faults} faults: {seen:?}, {} events, {} posts", events.len(), receiver.posts().len());
    assert!(seen.contains_key("COMPLETED") && seen.contains_key("CANCELLED") && !events.is_empty());
}
