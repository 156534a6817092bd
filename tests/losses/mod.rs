//! Ordinary events lose no work, and no caller spoils another's.

mod files;
mod full_disk;
mod machine;
mod nats;
mod neighbour;
mod output;
mod power_cut;
mod retries;
mod subscribers;

use std::process::{Command, Stdio};

use crate::harness::{Client, Home};

/// Fails the test if the program is missing. Tests install no system packages.
fn need(program: &str) {
    let found = Command::new(program).arg("--version").output();
    assert!(found.is_ok(), "this test needs {program}: install it, or run scripts/test, which does");
}

/// Runs `program` as [`Home::command`] runs skep.
fn command(home: &Home, program: &str, args: &[&str]) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.args(args).current_dir(home.path("")).kill_on_drop(true);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

const SERVE: [&str; 4] = [env!("CARGO_BIN_EXE_skep"), "serve", "--listen", "127.0.0.1:0"];

async fn count(client: &Client, query: &str) -> u64 {
    client.get(&format!("/a2a/tasks?{query}")).await["total"].as_u64().unwrap()
}
