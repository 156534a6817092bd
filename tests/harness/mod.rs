//! Starts gateways in scratch folders, and talks to them.

mod client;
mod home;
mod server;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;
use std::time::{Duration, Instant};

pub use client::{Client, Reply};
pub use home::{Home, Ran};
pub use server::Server;

/// No test waits this long unless something is broken.
pub const PATIENCE: Duration = Duration::from_secs(90);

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

/// Waits until `holds` does.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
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
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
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
