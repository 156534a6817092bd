//! The live agents folder.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use futures_util::future::join_all;

use crate::harness::{Home, Server, assert_contains, guest, until};

async fn answers(server: &Server, agent: &str, message: &str, data: &str) {
    until(&format!("{agent} answers {data}"), async || server.call(agent, message).await["data"] == data)
        .await;
}

#[tokio::test]
async fn a_replaced_agent_takes_over_with_no_failed_request() {
    let server = Home::new().agent("a", "fixture").serve().await;
    let done = Cell::new(false);
    let callers = (0..4).map(async |_| {
        while !done.get() {
            server.call("a", "echo hi").await.data();
        }
    });
    let replacements = async {
        for (built, data) in [("echo", "echo hi"), ("fixture", "hi"), ("echo", "echo hi")] {
            fs::remove_file(server.home.path("agents/a.wasm")).unwrap();
            server.home.agent("a", built);
            answers(&server, "a", "echo hi", data).await;
        }
        done.set(true);
    };
    tokio::join!(join_all(callers), replacements);
}

#[tokio::test]
async fn a_running_task_goes_on_in_the_old_version_even_once_that_is_removed() {
    let server = Home::with_fixture("").serve().await;
    let id = server.start("fixture", "stream 1000000 5").await;
    server.home.agent("fixture", "echo");
    answers(&server, "fixture", "version", "version").await;
    fs::remove_file(server.home.path("agents/fixture.wasm")).unwrap();
    until("it is unknown", async || server.call("fixture", "hi").await.status == 400).await;
    assert_eq!(server.get("/a2a/health").await["agentCount"], 1);
    let mut frames = server.follow(&id).await;
    assert_eq!(
        [&frames.next().await.unwrap()["state"], &frames.next().await.unwrap()["kind"]],
        ["WORKING", "chunk"]
    );
}

#[tokio::test]
async fn the_queued_tasks_of_an_agent_that_is_removed_through_the_api_end() {
    let server = Home::with_fixture("[limits]\nconcurrency = 1").serve().await;
    server.start("fixture", "sleep 600000").await;
    let queued = server.start("fixture", "echo").await;
    assert_eq!(server.delete("/a2a/agents/fixture/wasm").await.status, 204);
    assert_eq!(server.wait(&queued).await["errorCode"], "interrupted");
}

#[tokio::test]
async fn a_broken_file_leaves_the_last_good_version_serving() {
    let server = Home::with_fixture("[config]\nversion = '1'").serve().await;
    answers(&server, "fixture", "version", "1").await;
    let whole = fs::read(guest("echo")).unwrap();
    server.home.file("agents/fixture.wasm", &whole[..whole.len() / 2]);
    server.logs("agents/fixture.wasm: can't load: it is cut short").await;
    server.logs("The previous version is still serving").await;
    assert_eq!(server.call("fixture", "version").await.data(), "1");

    server.home.file("agents/fixture.toml", "[config]\nversion = '2'");
    answers(&server, "fixture", "version", "2").await;
    server.home.file("agents/fixture.toml", "[config]\nversion = '3'\n[limts]");
    server.logs("agents/fixture.toml:3: unknown key `limts`; did you mean `limits`?").await;
    assert_eq!(server.call("fixture", "version").await.data(), "2");

    server.home.file("agents/fixture.wasm", whole).file("agents/fixture.toml", "");
    answers(&server, "fixture", "version", "version").await;
}

#[tokio::test]
async fn a_file_that_crashes_the_compiler_harms_nothing_else() {
    // The packages `a:a` and `b:b` use each other's types, and the WIT tools follow that without end.
    let types = r#"(component
        (@custom "wit-component-encoding" "\04\00")
        (type $outer (component
            (type $world (component
                (import "a:a/first" (instance $first (type $n u8) (export "t" (type (eq $n)))))
                (alias export $first "t" (type $t))
                (import "b:b/middle" (instance $middle (export "t" (type (eq $t)))))
                (alias export $middle "t" (type $u))
                (import "a:a/last" (instance (export "t" (type (eq $u)))))))
            (export "w:w/world" (component (type $world)))))
        (export "world" (type $outer)))"#;
    let data = wat::parse_str(types).unwrap().into();
    let mut module = wasm_encoder::Module::new();
    module.section(&wasm_encoder::CustomSection { name: "component-type".into(), data });
    let server = Home::with_fixture("").serve().await;
    answers(&server, "echo", "hi", "hi").await;
    server.home.file("agents/echo.wasm", module.finish());
    server.logs("agents/echo.wasm: can't load: the compiler stopped").await;
    server.logs("The file may be damaged").await;
    assert_eq!(server.call("echo", "hi").await.data(), "hi");
}

#[tokio::test]
async fn only_well_named_visible_files_become_agents() {
    let home = Home::new().agent("good", "echo").agent(".hidden", "echo").agent("sub/inner", "echo");
    let server =
        home.agent("a__b", "echo").agent("registry", "echo").file("agents/junk.wasm", "hello").serve().await;
    assert_eq!(server.get("/a2a/health").await["agentCount"], 1);
    for reason in ["can't contain `__`", "is reserved", "it is a text file"] {
        server.logs(reason).await;
    }
    server.call("junk", "hi").await.assert_refused(400, "failed to load");
    server.call("goood", "hi").await.assert_refused(400, "did you mean \"good\"?");
    server.call("../agents/good", "hi").await.assert_refused(400, "unknown agent");
}

#[tokio::test]
async fn a_swapped_link_is_followed_as_kubernetes_swaps_it() {
    let home = Home::new().agent("..v1/a", "echo").agent("..v2/a", "fixture");
    symlink("..v1", home.path("agents/..data")).unwrap();
    symlink("..data/a.wasm", home.path("agents/a.wasm")).unwrap();
    let server = home.serve().await;
    assert_eq!(server.call("a", "echo hi").await.data(), "echo hi");
    symlink("..v2", home.path("agents/..next")).unwrap();
    fs::rename(home.path("agents/..next"), home.path("agents/..data")).unwrap();
    answers(&server, "a", "echo hi", "hi").await;
}

#[tokio::test]
async fn an_agent_whose_card_spins_delays_no_other() {
    let server = Home::new().agent("stuck", "card-spins").agent("echo", "echo").serve().await;
    assert_eq!(server.call("echo", "hi").await.data(), "hi");
    assert!(!server.log().contains("stuck.wasm"), "echo answered while the other was still loading");
    assert_eq!(server.get("/a2a/health").await["agentCount"], 1);
    server.logs("stuck.wasm: can't load: it did not give its card").await;
}

#[tokio::test]
async fn compiled_code_is_cached_privately_and_a_damaged_entry_is_rebuilt() {
    let home = Home::empty().agent("echo", "echo");
    let entry_after_serving = async || {
        let mut server = home.serve().await;
        assert_eq!(server.call("echo", "hi").await.data(), "hi");
        server.stop().await;
        let mut entries: Vec<_> = fs::read_dir(home.path(".skep/cache")).unwrap().flatten().collect();
        entries.retain(|entry| entry.path().extension().unwrap() == "cwasm");
        assert_eq!(entries.len(), 1);
        (entries[0].path(), entries[0].metadata().unwrap().ino())
    };
    let (path, inode) = entry_after_serving().await;
    assert_eq!(home.path(".skep/cache").metadata().unwrap().mode() & 0o777, 0o700);
    assert_eq!(entry_after_serving().await.1, inode);
    let mut code = fs::read(&path).unwrap();
    code[5000..9000].fill(0xcc);
    fs::write(&path, &code).unwrap();
    assert_ne!(entry_after_serving().await.1, inode);
}

#[tokio::test]
async fn a_file_over_the_limit_is_refused() {
    let home = Home::new().agent("echo", "echo").file("skep.toml", "[limits]\nwasm = '1KiB'");
    assert_contains(home.run(&["inspect", "agents/echo.wasm"]).await.error(), "it is larger than 1KiB");
}

#[tokio::test]
async fn an_agent_loads_once_its_granted_folder_is_there() {
    let server = Home::with_fixture("allow.dirs = [{ host = '../docs', guest = '/docs' }]").serve().await;
    server.logs("not a folder").await;
    server.home.file("docs/a", "");
    server.logs("loaded fixture").await;
    assert_eq!(server.log().matches("not a folder").count(), 1);
}

#[tokio::test]
async fn an_extension_in_capitals_is_pointed_out_once() {
    let server = Home::new().agent("echo", "echo").file("agents/echo.TOML", "").serve().await;
    server.logs(r#""echo.TOML" is ignored; write its extension in lower case"#).await;
    server.home.file("agents/Other.Wasm", "");
    server.logs(r#""Other.Wasm" is ignored"#).await;
    assert_eq!(server.log().matches("echo.TOML").count(), 1);
}
