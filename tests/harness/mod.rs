//! Starts gateways in scratch folders, and talks to them.

mod client;
mod home;
mod mutator;
mod nats;
mod outside;
mod server;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use client::{Client, Reply};
pub use home::{Home, Ran};
pub use mutator::{Mutator, rounds};
pub use nats::Nats;
pub use outside::Outside;
pub use server::Server;

/// No test waits this long unless something is broken.
pub const TIMEOUT: Duration = Duration::from_secs(90);

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// A freshly built guest.
pub fn guest(name: &str) -> PathBuf {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| {
        assert!(Command::new(repository().join("scripts/build-guests")).status().unwrap().success())
    });
    repository().join(format!("target/guests/out/{name}.wasm"))
}

/// `skep` with the environment that compilers need.
pub fn skep_with_tools(args: &[&str]) -> Command {
    static TOOLCHAIN: Once = Once::new();
    TOOLCHAIN.call_once(|| {
        assert!(Command::new(repository().join("scripts/wasm-toolchain")).output().unwrap().status.success())
    });
    let mut command = Command::new(env!("CARGO_BIN_EXE_skep"));
    // Projects share their dependencies' builds.
    command.args(args).env("CARGO_TARGET_DIR", repository().join("target/guests/projects"));
    command
}

/// The agent that `skep build` makes of a project in the repository.
pub fn built(project: &str, name: &str) -> Vec<u8> {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<Vec<u8>>>>> = Mutex::new(BTreeMap::new());
    let wasm = BUILT.lock().entry(project.into()).or_default().clone();
    let build = || {
        let out = tempfile::TempDir::new().unwrap();
        let ran = skep_with_tools(&["build", project, "--out"])
            .arg(out.path())
            .current_dir(repository())
            .output()
            .unwrap();
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        std::fs::read(out.path().join(format!("{name}.wasm"))).unwrap()
    };
    wasm.get_or_init(build).clone()
}

/// Waits until `holds` does.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

/// A settings entry for the key `NAME-secret`, with `more` lines.
pub fn key_entry(name: &str, more: &str) -> String {
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, format!("{name}-secret").as_bytes());
    format!("[[auth.keys]]\nname = '{name}'\nsha256 = '{}'\n{more}\n", hex::encode(hash))
}

/// Serves `routes` on loopback until the test ends, and returns its origin.
pub async fn serve_http(routes: axum::Router) -> String {
    serve_http_on("127.0.0.1:0", routes).await
}

pub async fn serve_http_on(address: &str, routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind(address).await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = hyper_util::service::TowerToHyperService::new(routes.clone());
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(hyper_util::rt::TokioIo::new(stream), service),
            );
        }
    });
    origin
}
