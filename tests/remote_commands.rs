//! `skep call`, `skep agents` and `skep tasks`.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::harness::{Home, Ran, Server, TIMEOUT, assert_contains, key_entry, until};

fn command(server: &Server, args: &[&str]) -> Command {
    let mut command = server.home.command(args);
    command.env("SKEP_URL", &server.url);
    command
}

async fn skep(server: &Server, args: &[&str]) -> Ran {
    Ran::of(command(server, args), "").await
}

async fn json_of(server: &Server, args: &[&str]) -> Value {
    serde_json::from_str(skep(server, args).await.output()).unwrap()
}

/// Each line, with its columns one space apart.
fn rows(table: &str) -> Vec<String> {
    table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// Presses Ctrl-C, and returns the rest of stderr.
async fn interrupt(mut child: Child) -> String {
    let _open = child.stdin.take();
    kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
    let output = tokio::time::timeout(TIMEOUT, child.wait_with_output()).await.unwrap().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn call_prints_the_result_or_fails() {
    let server = Home::with_fixture("").file("skep.toml", "tasks.sync_wait = '1ms'").serve().await;
    assert_eq!(skep(&server, &["call", "echo", "-5"]).await.output(), "-5\n");
    assert_eq!(skep(&server, &["call", "echo"]).await.output(), "");
    assert_eq!(skep(&server, &["call", "fixture", "stream 3 10"]).await.output(), "0 1 2 done\n");
    assert_eq!(skep(&server, &["call", "fixture", "stream 3 10", "--stream"]).await.output(), "0 1 2 done\n");
    let add = ["call", "fixture", "--skill", "add", "--args", r#"{"a": 9007199254740992, "b": 1}"#];
    assert_eq!(skep(&server, &add).await.output(), "9007199254740993\n");

    let failed = skep(&server, &["call", "fixture", "fail no \x1b[2Jluck"]).await;
    assert_eq!((failed.error(), &*failed.stdout), ("error: no \\u{1b}[2Jluck (agent_error)\n", ""));
    assert_contains(skep(&server, &["call", "ecko"]).await.error(), "echo");
    assert_contains(skep(&server, &["call", "echo", "--args", "{"]).await.error(), "--args must be JSON");
}

#[tokio::test]
async fn call_prints_the_json_of_the_rest_api() {
    let server = Home::with_fixture("").serve().await;
    for (message, code) in [("parts", 0), ("artifact", 0), ("fail no", 1)] {
        let ran = skep(&server, &["call", "fixture", message, "--json"]).await;
        let mut printed: Value = serde_json::from_str(&ran.stdout).unwrap();
        let reply = server.call("fixture", message).await.json;
        printed["taskId"] = reply["taskId"].clone();
        assert_eq!((printed, ran.code), (reply, Some(code)));
    }
}

#[tokio::test]
async fn call_reads_answers_from_stdin() {
    let server = Home::with_fixture("").serve().await;
    let plain = Ran::of(command(&server, &["call", "fixture", "ask"]), "again\nOslo\r\n").await;
    assert_eq!((plain.output(), &*plain.stderr), ("before You said Oslo\n", "Which city?\nWhich city?\n"));
    let streamed = Ran::of(command(&server, &["call", "fixture", "ask", "--stream"]), "Oslo\n").await;
    assert_eq!(streamed.output(), "before \nYou said Oslo\n");

    let unanswered = skep(&server, &["call", "fixture", "ask"]).await;
    let waiting = server.get("/a2a/tasks?state=input_required").await;
    assert_contains(unanswered.error(), "stdin holds no answer");
    assert_contains(unanswered.error(), waiting["tasks"][0]["taskId"].as_str().unwrap());
}

#[tokio::test]
async fn ctrl_c_cancels_a_task_that_runs_streams_or_asks() {
    let server = Home::with_fixture("").serve().await;
    let count = async |state| server.get(&format!("/a2a/tasks?state={state}")).await["total"].clone();
    for (message, state) in [("sleep 600000", "working"), ("ask", "input_required")] {
        let child = command(&server, &["call", "fixture", message]).spawn().unwrap();
        until("the task is under way", async || count(state).await == 1).await;
        assert_contains(&interrupt(child).await, "the task was cancelled");
    }

    let mut child = command(&server, &["call", "fixture", "stream 2 600000", "--stream"]).spawn().unwrap();
    let mut first_chunk = [0; 2];
    let reading = child.stdout.as_mut().unwrap().read_exact(&mut first_chunk);
    tokio::time::timeout(TIMEOUT, reading).await.unwrap().unwrap();
    assert_eq!(&first_chunk, b"0 ");
    interrupt(child).await;
    assert_eq!(count("cancelled").await, 3);
}

#[tokio::test]
async fn agents_lists_agents_and_the_files_that_failed() {
    let server = Home::new().agent("fixture", "fixture").file("agents/broken.wasm", "not wasm").serve().await;
    let card = json!({ "name": "Pager", "description": "Pages\x1b[2J\nand more" });
    assert_eq!(server.post("/a2a/cards/card/acme/ops/pager", card).await.status, 204);
    let listed = skep(&server, &["agents"]).await;
    let rows = rows(listed.output());
    assert_eq!(rows[0], "NAME STATUS SKILLS DESCRIPTION");
    for row in ["fixture online add Does what a test tells it to", "pager online - Pages\\u{1b}[2J"] {
        assert!(rows.iter().any(|it| it == row), "{row} is not in {rows:#?}");
    }
    let errors = server.get("/a2a/load-errors").await.json;
    let why = errors[0]["error"].as_str().unwrap().replace('\n', "\n  ");
    assert_contains(listed.output(), &format!("broken failed to load:\n  {why}\n"));

    let expected = json!({ "agents": server.get("/a2a/agents").await.json, "loadErrors": errors });
    assert_eq!(json_of(&server, &["agents", "--json"]).await, expected);
}

#[tokio::test]
async fn tasks_lists_and_filters() {
    let server = Home::with_fixture("").serve().await;
    assert_eq!(skep(&server, &["tasks"]).await.output(), "No tasks\n");
    let echoed = server.call("echo", "hi").await.string("taskId");
    let failed = server.call("fixture", "fail no \x07luck\nat all").await.string("taskId");
    let all = rows(skep(&server, &["tasks"]).await.output());
    assert_eq!((all.len(), &*all[0]), (3, "ID AGENT STATE CREATED ERROR"));
    assert!(all[1].starts_with(&format!("{failed} fixture FAILED 20")), "{all:#?}");
    assert!(all[1].ends_with("Z no \\u{7}luck"), "{all:#?}");
    assert!(all[2].starts_with(&format!("{echoed} echo COMPLETED 20")), "{all:#?}");

    for (flag, value, row) in [("--state", "failed", 1), ("--agent", "echo", 2), ("--limit", "1", 1)] {
        let ran = skep(&server, &["tasks", flag, value]).await;
        assert_eq!(rows(ran.output())[1..], all[row..=row]);
        assert_eq!(ran.stderr.contains("the newest 1 of 2"), flag == "--limit");
    }
    assert_eq!(json_of(&server, &["tasks", "--json"]).await, server.get("/a2a/tasks?limit=20").await.json);
    assert_contains(&skep(&server, &["tasks", "--state", "done"]).await.stderr, "COMPLETED");
}

#[tokio::test]
async fn the_url_and_the_key_come_from_flags_or_variables() {
    let server = Home::with_fixture("").file("skep.toml", key_entry("ann", "")).serve().await;
    assert_contains(skep(&server, &["agents"]).await.error(), "--key or SKEP_KEY");
    let flags = ["agents", "--url", &server.address, "--key", "ann-secret"];
    assert_contains(server.home.run(&flags).await.output(), "echo");
    let with_key = async |args| {
        let mut command = command(&server, args);
        command.env("SKEP_KEY", "ann-secret");
        Ran::of(command, "").await.output().to_owned()
    };
    assert_eq!(with_key(&["call", "echo", "hi"]).await, "hi\n");
    let help = with_key(&["call", "--help"]).await;
    assert!(help.contains("SKEP_KEY") && !help.contains("ann-secret"), "{help}");

    // Bound, so that the port stays ours, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let vacant = socket.local_addr().unwrap().to_string();
    for args in [&["call", "echo"][..], &["agents"], &["tasks"]] {
        let ran = skep(&server, &[args, &["--url", &vacant]].concat()).await;
        assert_contains(ran.error(), &format!("can't connect to http://{vacant}"));
        assert_contains(ran.error(), "--url or SKEP_URL");
    }
}

#[tokio::test]
async fn https_needs_a_trusted_certificate() {
    let issue = |name: &str| rcgen::generate_simple_self_signed([name.into()]).unwrap();
    let own = issue("127.0.0.1");
    let home = Home::with_fixture("").file("skep.toml", "[tls]\ncert = 'cert.pem'\nkey = 'key.pem'");
    home.file("cert.pem", own.cert.pem()).file("key.pem", own.signing_key.serialize_pem());
    let server = home.file("other.pem", issue("other").cert.pem()).serve().await;
    let trusting = async |file| {
        let mut command = command(&server, &["call", "echo", "hi"]);
        command.env("SSL_CERT_FILE", file);
        Ran::of(command, "").await
    };
    assert_eq!(trusting("cert.pem").await.output(), "hi\n");
    assert_contains(trusting("other.pem").await.error(), "name its certificate in SSL_CERT_FILE");
}
