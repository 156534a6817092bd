//! A real disk that fills up: a small tmpfs, in a mount namespace of the test's own.

use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::{SERVE, command, count, need};
use crate::harness::{Home, Server, assert_contains, until};

const QUICK_EXPIRY: &str = "tasks = { ttl = '1ms', sweep = '50ms' }";

/// Mounted at `disk` in its home, for as long as it lives.
struct Disk {
    home: Home,
    holder: Child,
}

impl Disk {
    async fn of(size: &str, home: Home) -> Self {
        need("mount");
        let script = format!("mkdir disk && mount -t tmpfs -o size={size} disk disk && echo && exec cat");
        let mut holder = command(&home, "unshare", &["-Urm", "sh", "-c", &script]).spawn().unwrap();
        holder.stdout.as_mut().unwrap().read_u8().await.expect("this test needs user namespaces");
        Self { home, holder }
    }

    fn command(&self, args: &[&str]) -> Command {
        let holder = self.holder.id().unwrap().to_string();
        let enter = ["-t", &holder, "-U", "-m", "-w", "--preserve-credentials"];
        command(&self.home, "nsenter", &[&enter[..], args].concat())
    }

    async fn serve(&self) -> Server {
        Server::start(&self.home, self.command(&[&SERVE[..], &["--data", "disk/data"]].concat())).await
    }
}

/// Sends 100 kB tasks until one is refused, and gives the ids of the others.
async fn fill(server: &Server, agent: &str, mode: &str) -> Vec<String> {
    let task = json!({ "targetAgent": agent, "message": format!("echo {}", "x".repeat(100_000)) });
    let mut ids = Vec::new();
    loop {
        let reply = server.post(&format!("/a2a/tasks?mode={mode}"), task.clone()).await;
        if reply.status == 503 {
            reply.assert_refused(503, "disk is full");
            return ids;
        }
        ids.push(reply.string("taskId"));
    }
}

async fn assert_down(server: &Server) {
    let health = server.get("/a2a/health").await;
    assert_eq!((health.status, health.string("status")), (503, "DOWN".into()));
    assert_contains(&health.string("error"), "disk is full");
}

async fn heals(server: &Server) {
    until("health is up", async || server.get("/a2a/health").await["status"] == "UP").await;
    until("all have expired", async || count(server, "").await == 0).await;
}

#[tokio::test]
async fn a_gateway_starts_on_a_full_disk_says_so_and_heals_once_tasks_expire() {
    let disk = Disk::of("100m", Home::with_fixture("")).await;
    let mut server = disk.serve().await;
    server.get("/a2a/health").await;
    let ids = fill(&server, "echo", "sync").await;
    assert!(ids.len() > 400, "only {} fitted", ids.len());
    assert_down(&server).await;
    server.kill().await;

    let mut server = disk.serve().await;
    assert_down(&server).await;
    assert_eq!(count(&server, "state=completed").await, ids.len() as u64);
    server.stop().await;

    // Another program takes the last byte.
    let filler = disk.command(&["sh", "-c", "cat /dev/zero >disk/filler"]).output().await.unwrap();
    assert_contains(&String::from_utf8_lossy(&filler.stderr), "No space left");
    disk.home.file("skep.toml", QUICK_EXPIRY);
    let server = disk.serve().await;
    heals(&server).await;
    let large = "x".repeat(15_000_000);
    until("the room is back", async || server.call("echo", &large).await.status == 200).await;
}

#[tokio::test]
async fn queued_tasks_that_fill_the_disk_still_reach_their_ends() {
    let home = Home::with_fixture("limits.concurrency = 1").file("skep.toml", QUICK_EXPIRY);
    let disk = Disk::of("24m", home).await;
    let server = disk.serve().await;
    server.get("/a2a/health").await;
    let first = server.start("fixture", "sleep 600000").await;
    let queued = fill(&server, "fixture", "async").await;
    assert_down(&server).await;
    assert_eq!(server.cancel(&first).await.status, 200);
    heals(&server).await;
    let completed = format!(r#"skep_tasks_total{{agent="fixture",state="completed"}} {}"#, queued.len());
    assert_contains(&server.get("/metrics").await.text, &completed);
}

#[tokio::test]
async fn the_database_keeps_to_its_bound_between_sweeps() {
    let server =
        Home::with_fixture("").file("skep.toml", "tasks = { max_size = '8MiB', sweep = '1h' }").serve().await;
    for _ in 0..40 {
        server.call("echo", &"x".repeat(500_000)).await.data();
    }
    until("the oldest have gone", async || count(&server, "").await == 8).await;
    let mut server = server;
    server.stop().await;
    assert!(server.home.path(".skep/skep.db").metadata().unwrap().len() < 16 << 20);
}
