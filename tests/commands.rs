//! `serve`, `run` and `inspect`.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Home, Ran, Server, assert_contains, guest, until};

#[tokio::test]
async fn with_no_command_it_serves_and_prints_its_agents() {
    let home = Home::empty();
    let server = Server::start(&home, home.command(&["--listen", "localhost:0"])).await;
    until("the agents are printed", async || server.stdout().contains("  weather-agent  ")).await;
    assert!(home.path("agents/echo.toml").exists());
}

#[tokio::test]
async fn a_flag_beats_its_variable_which_beats_the_file() {
    let home = Home::new().file("conf/skep.toml", "listen = '127.0.0.1:0'\nagents = 'file'");
    for (folder, name) in [("conf/file", "file"), ("variable", "variable"), ("flag", "flag")] {
        home.agent(&format!("../{folder}/{name}"), "echo");
    }
    for (flags, variables, winner) in [
        (&[][..], &[][..], "file"),
        (&[], &[("SKEP_AGENTS", "variable")], "variable"),
        (&["--agents", "flag"], &[("SKEP_AGENTS", "variable")], "flag"),
    ] {
        let mut command = home.command(&["serve", "--config", "conf/skep.toml"]);
        command.args(flags).envs(variables.iter().copied());
        let mut server = Server::start(&home, command).await;
        assert_eq!(server.get("/a2a/agents").await.json[0]["name"], winner);
        server.signal(Signal::INT);
        assert!(server.exit().await.success());
    }
}

#[tokio::test]
async fn a_bad_start_says_why_and_what_to_do() {
    let taken = Home::new().serve().await;
    let home = Home::new().file("bad.toml", "\nlisen = ''").file("a-file", "");
    home.file("public.toml", "listen = '0'\npublic_url = 'https://example.com'")
        .file("fsync.toml", "listen = '0'\nfsync = true");
    for (flags, why) in [
        (&["--listen", &taken.address][..], "choose another address with --listen"),
        (&["--listen", "0.0.0.0:0"], "`skep key create NAME` makes a key"),
        (&["--config", "public.toml"], "pass --no-auth"),
        (&["--config", "fsync.toml", "--store", "memory"], "use --store sqlite"),
        (&["--listen", "127.0.0.1"], "write one like 127.0.0.1:10105"),
        (&["--config", "missing.toml"], "missing.toml: can't read it"),
        (&["--config", "bad.toml"], "bad.toml:2: unknown key `lisen`; did you mean `listen`?"),
        (&["--listen", "0", "--agents", "a-file"], "choose another with --agents"),
        (&["--listen", "0", "--data", "a-file"], "--data"),
    ] {
        assert_contains(home.run(flags).await.error(), why);
    }
}

#[tokio::test]
async fn a_stop_waits_for_running_tasks_and_refuses_new_ones() {
    let mut server = Home::with_fixture("").file("skep.toml", "[tasks]\ngrace = '1h'").serve().await;
    let holder = server.start("fixture", "sleep 600000").await;
    let finishing = server.follow(&server.start("fixture", "sleep 500").await).await;
    server.signal(Signal::TERM);
    until("it is stopping", async || server.get("/a2a/health").await.status == 503).await;
    server.call("echo", "hi").await.assert_refused(503, "stopping");
    assert!(finishing.outline().await.last().unwrap().ends_with("slept"));
    assert_eq!(server.cancel(&holder).await.status, 200);
    assert!(server.exit().await.success());
}

#[tokio::test]
async fn a_second_signal_interrupts_what_is_left() {
    let mut server = Home::with_fixture("reuse = true\n[limits]\ncpu = '1h'")
        .file("skep.toml", "[tasks]\ngrace = '1h'")
        .serve()
        .await;
    let frames = server.follow(&server.start("fixture", "spin").await).await;
    server.signal(Signal::INT);
    server.logs("stopping").await;
    server.signal(Signal::INT);
    assert_eq!(frames.rest().await.last().unwrap()["errorCode"], "interrupted");
    assert!(server.exit().await.success());
}

#[tokio::test]
async fn run_prints_the_result_or_fails() {
    let home = Home::with_fixture("[limits]\ncpu = '100ms'\n[config]\nversion = '7'");
    let run = async |args: &[&str]| home.run(&[&["run", "agents/fixture.wasm"], args].concat()).await;
    assert_eq!(run(&["version"]).await.output(), "7\n");
    assert_eq!(run(&["stream 3 0"]).await.output(), "0 1 2 done\n");
    assert_eq!(run(&["--skill", "add", "--args", r#"{"a": 2, "b": 3}"#]).await.output(), "5\n");
    assert_eq!(
        serde_json::from_str::<Value>(run(&["parts", "--json"]).await.output()).unwrap()["parts"][2]["raw"],
        "AQID"
    );
    assert_contains(run(&["spin"]).await.error(), "(cpu_limit)");
    assert_contains(run(&["--args", "{a: 1}"]).await.error(), "--args must be JSON");
    assert_contains(run(&["ask"]).await.error(), "stdin holds no answer");
    let answered = Ran::of(home.command(&["run", "agents/fixture.wasm", "ask"]), "Oslo\r\n").await;
    assert_eq!((answered.output(), &*answered.stderr), ("before \nYou said Oslo\n", "Which city?\n"));
}

#[tokio::test]
async fn inspect_shows_the_card_and_imports_and_leaves_nothing_behind() {
    let (home, wasm) = (Home::empty(), guest("weather-agent"));
    let wasm = wasm.to_str().unwrap();
    let shown = home.run(&["inspect", wasm]).await;
    assert_contains(shown.output(), "get-weather");
    assert_contains(shown.output(), "skep:agent/output@0.1.0");
    let report: Value = serde_json::from_str(home.run(&["inspect", wasm, "--json"]).await.output()).unwrap();
    assert_eq!(report["card"]["skills"][0]["inputSchema"]["required"][0], "city");
    assert_eq!(fs::read_dir(home.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_file_that_is_not_an_agent_is_told_apart() {
    let exporting = |name: &str, imports: &str| {
        wat::parse_str(format!(r#"(component {imports} (instance $i) (export "{name}" (instance $i)))"#))
            .unwrap()
    };
    let handler = "skep:agent/handler@0.1.0";
    let files: Vec<(&str, Vec<u8>)> = vec![
        ("empty", vec![]),
        ("text", b"hello".into()),
        ("wat", b"(module)".into()),
        ("page", b"\n<!DOCTYPE html>".into()),
        ("native", b"\x7fELF\x02".into()),
        ("pointer", b"version https://git-lfs.github.com/spec/v1".into()),
        ("half", b"\0asm\x01\0\0\0\x01\x7f".into()),
        ("library", wat::parse_str(r#"(module (func (export "add")))"#).unwrap()),
        ("command", wat::parse_str(r#"(module (func (export "_start")))"#).unwrap()),
        (
            "foreign",
            wat::parse_str(r#"(module (import "env" "a" (func)) (import "env" "b" (memory 1)))"#).unwrap(),
        ),
        ("preview-3", exporting("wasi:cli/run@0.3.0", "")),
        ("idle", wat::parse_str("(component)").unwrap()),
        ("stripped", wat::parse_str(format!(r#"(module (func (export "{handler}#card")))"#)).unwrap()),
        ("server", exporting("wasi:http/incoming-handler@0.2.0", "")),
        ("future", exporting("skep:agent/handler@0.2.0", "")),
        ("hollow", exporting(handler, "")),
        ("needy", exporting(handler, r#"(import "acme:db/sql" (instance (export "query" (func))))"#)),
        ("card-traps", fs::read(guest("card-traps")).unwrap()),
        ("card-bad-json", fs::read(guest("card-bad-json")).unwrap()),
    ];
    let home = Home::new();
    let mut errors = home.run(&["inspect", "missing.wasm"]).await.error().to_owned();
    for (name, bytes) in files {
        let file = format!("{name}.wasm");
        errors += home.file(&file, bytes).run(&["inspect", &file]).await.error();
    }
    insta::assert_snapshot!(errors);
}

#[tokio::test]
async fn an_empty_variable_is_not_set() {
    let empty = ["SKEP_AGENTS", "SKEP_DATA", "SKEP_CONFIG", "SKEP_STORE", "SKEP_LOG"].map(|name| (name, ""));
    let server = Home::new().agent("echo", "echo").serve_in(&empty).await;
    assert_eq!(server.call("echo", "hi").await.data(), "hi");
}
