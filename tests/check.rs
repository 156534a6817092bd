//! `skep check`, and the probes for liveness and readiness.

use std::fs;

use crate::harness::{Home, assert_contains, guest, until};

#[tokio::test]
async fn a_sound_folder_passes_and_is_left_as_it_was() {
    let secret = "[[secrets]]\norigin = 'https://a.test'\nheader = 'X-Key'\nenv = 'UNSET'";
    let home = Home::new().agent("echo", "echo").file("agents/echo.toml", secret);
    fs::remove_dir_all(home.path(".skep")).unwrap();
    let checked = home.file("agents/pager.toml", "limits.queued = 5").run(&["check"]).await;
    assert_contains(checked.output(), "No problems in the settings or in 1 agent");
    assert_contains(&checked.stderr, "UNSET is not set");
    assert!(!home.path(".skep").exists());
}

#[tokio::test]
async fn what_another_machine_may_have_is_a_warning() {
    let settings = "default_agent = 'far'\nbrokers.main = { kafka = ['a:1'], ca = 'gone.pem' }";
    let home = Home::new().file("skep.toml", settings).agent("echo", "echo");
    let checked = home.file("agents/echo.toml", "allow.llm = ['big']").run(&["check"]).await;
    assert_contains(checked.output(), "No problems");
    for named in ["\"far\"", "gone.pem", "\"big\""] {
        assert_contains(&checked.stderr, named);
    }
}

#[tokio::test]
async fn an_unset_variable_of_a_broker_or_of_nats_is_a_warning() {
    let settings = "brokers.mesh = { eventmesh = 'http://a.test', key_env = 'MESH_KEY' }\n\
                    brokers.main = { kafka = ['a:1'], sasl = 'plain', user = 'u', password_env = 'KAFKA_KEY' }\n\
                    nats.token_env = 'NATS_KEY'";
    let home = Home::new().file("skep.toml", settings).agent("echo", "echo");
    let checked = home.run(&["check"]).await;
    assert_contains(checked.output(), "No problems");
    for warning in ["MESH_KEY is not set", "KAFKA_KEY is not set", "NATS_KEY is not set"] {
        assert_contains(&checked.stderr, warning);
    }
}

#[tokio::test]
async fn every_problem_is_printed_in_one_run() {
    let settings = "listen = '0.0.0.0:0'\nstore = 'memory'\nfsync = true\nmcp.taken.command = 'true'";
    let home = Home::new().file("skep.toml", settings).file("agents/cut.wasm", "not wasm");
    home.agent("taken", "echo").agent("a__b", "echo").agent("typo", "echo").agent("nosy", "echo");
    home.file("agents/typo.toml", "reuse\u{a0}= true").file("agents/remote.toml", "limits.queued = 'x'");
    home.file("agents/nosy.toml", "allow.dirs = [{ host = '../data', guest = '/' }]").file("data/x", "");
    home.file("agents/loud.WASM", fs::read(guest("echo")).unwrap());
    let checked = home.run(&["check", "--data", "data/skep"]).await;
    assert_contains(checked.error(), "found 9 problems");
    for problem in [
        "no keys are set",
        "`fsync` can't hold",
        "cut.wasm: can't load",
        "taken.wasm can't serve",
        "can't contain `__`",
        "typo.toml:1: found a no-break space",
        "remote.toml:1:",
        "opens the gateway's own",
        "lower case",
    ] {
        assert_contains(&checked.stdout, problem);
    }

    let checked = home.file("skep.toml", "lisen = '1'").run(&["check"]).await;
    assert_eq!(checked.code, Some(1));
    assert_contains(&checked.stdout, "skep.toml:1: unknown key `lisen`");
    assert_contains(&checked.stdout, "cut.wasm");
}

#[tokio::test]
async fn a_gateway_is_live_but_not_ready_while_an_agent_loads() {
    // Its card never comes, so it loads until its time is up.
    let home = Home::new().agent("slow", "card-spins");
    let server = home.serve().await;
    assert_eq!(server.get("/a2a/health/live").await.status, 200);
    let starting = server.get("/a2a/health/ready").await;
    assert_eq!((starting.status, starting.string("status")), (503, "STARTING".into()));
    until("it is ready", async || server.get("/a2a/health/ready").await.status == 200).await;
}
