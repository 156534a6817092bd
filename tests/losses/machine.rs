//! What the machine does to a gateway: a compile that fails for a while, and a cgroup's limit.

use rustix::process::{Resource, Rlimit, prlimit};

use super::{SERVE, command, need};
use crate::harness::{Home, Server, assert_contains};

#[tokio::test]
async fn a_compile_that_failed_for_a_passing_reason_is_tried_again() {
    // With a code cache of its own, so that it has to compile.
    let server = Home::empty().file("agents/.keep", "").serve().await;
    let limit_files =
        |bytes| prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current: bytes, maximum: None });
    limit_files(Some(1)).unwrap();
    server.home.agent("echo", "echo");
    server.logs("echo.wasm: can't load").await;
    limit_files(None).unwrap();
    server.logs("loaded echo").await;
    assert_eq!(server.call("echo", "hi").await.data(), "hi");
}

#[tokio::test]
async fn the_memory_limit_of_a_cgroup_above_the_gateways_own_is_seen() {
    need("mount");
    let home = Home::with_fixture("");
    let mounts = format!("1 0 0:1 / {} rw - cgroup2 cgroup2 rw\n", home.path("groups").display());
    home.file("mountinfo", mounts).file("cgroup", "0::/slice/service\n");
    for (group, limit) in [("", "max"), ("slice", "67108864"), ("slice/service", "max")] {
        let files = [("max", limit), ("current", "1000"), ("stat", "anon 1000\nfile 0\n")];
        for (name, text) in files {
            home.file(&format!("groups/{group}/memory.{name}"), text);
        }
    }
    // In a mount namespace of its own, the gateway reads these files in place of the kernel's.
    let script =
        r#"for name in cgroup mountinfo; do mount --bind $name /proc/$$/$name || exit; done; exec "$@""#;
    let args = [&["-Urm", "sh", "-c", script, "sh"][..], &SERVE].concat();
    let server = Server::start(&home, command(&home, "unshare", &args)).await;
    assert_contains(&server.call("fixture", "hold 40 10").await.string("error"), "`limits.memory` of 32MiB");
}
