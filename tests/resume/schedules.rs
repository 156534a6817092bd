//! Tasks that a schedule starts. The times themselves are tested beside `config/schedules.rs`.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::harness::{Client, Home, Nats, TIMEOUT, until};

fn every_second(message: &str) -> String {
    format!("[[schedules]]\nname = 'often'\nevery = '1s'\nmessage = '{message}'")
}

async fn tasks(client: &Client) -> Vec<Value> {
    client.get("/a2a/tasks?agent=fixture").await["tasks"].as_array().unwrap().clone()
}

async fn next_run(client: &Client) -> u64 {
    client.get("/a2a/schedules").await["schedules"][0]["nextRun"].as_u64().unwrap_or(0)
}

async fn passes_two_times(client: &Client) {
    let next = next_run(client).await;
    until("two times have passed", async || next_run(client).await > next + 1000).await;
}

#[tokio::test]
async fn a_run_belongs_to_its_agent_and_never_overlaps_the_last() {
    let server = Home::with_fixture(&every_second("confirm Sure?")).serve().await;
    until("it has run", async || !tasks(&server).await.is_empty()).await;
    passes_two_times(&server).await;
    let [task] = &tasks(&server).await[..] else { panic!("a run overlapped") };
    let id = task["taskId"].as_str().unwrap();
    assert_eq!(server.details(id).await["caller"], "agent:fixture");
    server.answer(id, "yes").await.data();
    until("it runs again", async || tasks(&server).await.len() == 2).await;
}

#[tokio::test]
async fn times_that_were_missed_make_one_run_at_the_start() {
    const HOUR: u64 = 3_600_000;
    let home = Home::with_fixture(&every_second("echo hi").replace("1s", "1h"));
    let mut server = home.serve().await;
    let database = rusqlite::Connection::open(home.path(".skep/skep.db")).unwrap();
    let is_known = "SELECT 1 FROM state WHERE key = 'fixture/often'";
    until("the schedule is stored", async || database.prepare(is_known).unwrap().exists([]).unwrap()).await;
    let next = next_run(&server).await;
    assert!(tasks(&server).await.is_empty());
    server.kill().await;

    // As if the gateway had been down for five hours.
    let set_back = "UPDATE state SET value = CAST(json_set(CAST(value AS TEXT), '$.last', ?) AS BLOB) \
                    WHERE key = 'fixture/often'";
    database.execute(set_back, [(next - 6 * HOUR).cast_signed()]).unwrap();
    drop(database);
    let server = home.serve().await;
    until("it has caught up", async || next_run(&server).await == next).await;
    assert_eq!(tasks(&server).await.len(), 1);
}

#[tokio::test]
async fn skep_mcp_runs_no_schedule() {
    let home = Home::with_fixture(&every_second("echo hi"));
    let params = json!({ "name": "fixture__add", "arguments": { "a": 1, "b": 2 } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let mut child = home.command(&["mcp"]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    stdin.write_all(format!("{call}\n").as_bytes()).await.unwrap();
    let line = tokio::time::timeout(TIMEOUT, lines.next_line()).await.unwrap().unwrap().unwrap();
    let response: Value = serde_json::from_str(&line).unwrap();
    assert_eq!(response["result"]["content"][0]["text"], "3", "{response}");
    drop(stdin);
    assert!(tokio::time::timeout(TIMEOUT, child.wait()).await.unwrap().unwrap().success());

    // A schedule that runs is stored as soon as the agents have loaded, before its first time.
    let database = rusqlite::Connection::open(home.path(".skep/mcp-1.db")).unwrap();
    let is_known = "SELECT 1 FROM state WHERE key = 'fixture/often'";
    assert!(!database.prepare(is_known).unwrap().exists([]).unwrap());
}

#[tokio::test]
async fn a_cluster_fires_each_time_once() {
    let nats = Nats::start(1, "");
    let serve =
        async || Home::with_fixture(&every_second("echo hi")).serve_with(&["--store", &nats.url()]).await;
    let nodes = [serve().await, serve().await, serve().await];
    until("it has run", async || tasks(&nodes[0]).await.len() >= 4).await;
    let times: Vec<_> =
        tasks(&nodes[0]).await.iter().map(|task| task["createdAt"].as_u64().unwrap()).collect();
    let seconds = (times[0] - times[times.len() - 1]).div_ceil(1000) as usize;
    assert!(times.len() <= seconds + 2, "{times:?}");
}
