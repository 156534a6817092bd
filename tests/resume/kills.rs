//! `kill -9` at seeded moments, under agents that make 20 mixed calls which depend on the clock and on
//! random numbers. `SKEP_TEST_KILLS` sets how many kills each test makes; the full form is 500.
//! `SKEP_TEST_SEED` is the first seed, so that several runs can share that work.

use std::collections::HashSet;

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use super::{World, home};
use crate::bus::Bus;
use crate::harness::{Client, Home, Nats, Server, assert_contains, built, until};

const LANGUAGES: [&str; 3] = ["rust", "python", "js"];
/// The requests that the world gets from one task: 4 each of chats, GETs and POSTs.
const REQUESTS: usize = 12;
/// A node is given up only after 8 s, so the full form runs several clusters side by side.
const KILLS_PER_CLUSTER: usize = 50;

fn seeds() -> std::ops::Range<u64> {
    let number = |name, usual| std::env::var(name).map_or(usual, |number| number.parse().unwrap());
    let first = number("SKEP_TEST_SEED", 0);
    first..first + number("SKEP_TEST_KILLS", 6)
}

fn home_with_agents(world: &World) -> Home {
    let home = home(world, "");
    for language in LANGUAGES {
        let wasm = built(&format!("tests/resume/{language}"), &format!("resume-{language}"));
        home.file(&format!("agents/{language}.wasm"), wasm)
            .file(&format!("agents/{language}.toml"), world.grants());
    }
    home
}

/// Starts a task in each language, and kills the gateway when the world has had some of their requests.
async fn start_and_kill(server: &mut Server, world: &World, seed: u64) -> Vec<String> {
    until("the agents are ready", async || server.get("/a2a/health").await.status == 200).await;
    let wanted =
        world.arrivals().len() + StdRng::seed_from_u64(seed).random_range(0..LANGUAGES.len() * REQUESTS);
    let mut ids = Vec::new();
    for language in LANGUAGES {
        ids.push(server.start(language, &world.origin).await);
    }
    world.receives_in_all(wanted).await;
    server.kill().await;
    ids
}

/// Checks that the task's result agrees with what the outside saw. Says whether it completed.
async fn check(client: &Client, world: &World, id: &str) -> bool {
    until("it ends", async || ["COMPLETED", "FAILED"].contains(&&*client.task(id).await.string("state")))
        .await;
    let task = client.task(id).await;
    if task["state"] == "FAILED" {
        assert_eq!(task["errorCode"], "interrupted", "{}", task.text);
        assert_contains(&task.string("error"), "a POST request was in flight");
        return false;
    }
    // Each line is a request, then `=`, then what came back.
    let result = task.string("result");
    let lines: Vec<_> = result.lines().map(|line| line.split_once('=').unwrap()).collect();
    assert_eq!(lines.len(), 20, "{result}");
    let arrivals = world.arrivals();
    let mut published = Vec::new();
    for (request, answer) in &lines {
        match request.split_once(' ').unwrap() {
            ("CHAT" | "GET" | "POST", _) => {
                assert_eq!(arrivals[answer[1..].parse::<usize>().unwrap()], *request)
            }
            ("CHILD", text) => assert_eq!(text, *answer),
            ("SWAP", _) => assert_eq!(*answer, "true", "{result}"),
            (_, text) => published.push(Value::from(text)),
        }
    }
    let is_ours = |request: &&String| request.contains(id);
    let distinct: HashSet<_> = arrivals.iter().filter(is_ours).collect();
    assert_eq!(distinct.len(), REQUESTS, "a replay made a request that the first run had not");
    assert_eq!(client.details(id).await["children"].as_array().unwrap().len(), 2);

    client.call("fixture", &format!("publish errands.{id} end")).await.data();
    let mut events = client.replay(&format!("errands.{id}")).await;
    for text in published.into_iter().chain(["end".into()]) {
        assert_eq!(events.next().await["data"], text);
    }
    true
}

fn assert_no_post_came_twice(world: &World) {
    let mut posts = HashSet::new();
    for post in world.arrivals().into_iter().filter(|request| request.starts_with("POST")) {
        assert!(posts.insert(post.clone()), "{post} came twice");
    }
}

async fn check_all(client: &Client, world: &World, ids: &[String]) -> usize {
    let mut completed = 0;
    for id in ids {
        completed += usize::from(check(client, world, id).await);
    }
    completed
}

fn report(completed: usize, kills: usize, world: &World) {
    println!("{completed} of {} tasks completed", kills * LANGUAGES.len());
    assert!(completed > 0);
    assert_no_post_came_twice(world);
}

#[tokio::test]
async fn on_one_gateway() {
    let world = World::start().await;
    let home = home_with_agents(&world);
    let mut server = home.serve_in(&[]).await;
    let mut completed = 0;
    for seed in seeds() {
        let ids = start_and_kill(&mut server, &world, seed).await;
        server = home.serve().await;
        completed += check_all(&server, &world, &ids).await;
    }
    report(completed, seeds().count(), &world);
}

#[tokio::test]
async fn in_a_cluster() {
    // This fills the code cache, so that the nodes don't all compile the same agents at once.
    home_with_agents(&World::start().await).serve_in(&[]).await.kill().await;
    let seeds = Vec::from_iter(seeds());
    join_all(seeds.chunks(KILLS_PER_CLUSTER).map(kill_nodes)).await;
}

async fn kill_nodes(seeds: &[u64]) {
    let world = World::start().await;
    let nats = Nats::start(1, "");
    let join = async || home_with_agents(&world).serve_with(&["--store", &nats.url()]).await;
    let mut older = join().await;
    let mut completed = 0;
    for &seed in seeds {
        let newer = join().await;
        let ids = start_and_kill(&mut older, &world, seed).await;
        completed += check_all(&newer, &world, &ids).await;
        older = newer;
    }
    report(completed, seeds.len(), &world);
}
