//! Requests through a proxy, and secrets in files.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::harness::{Home, Outside, Ran, assert_contains};

/// Answers every request itself, and refuses tunnels.
struct Proxy {
    url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://ann:pw@{}", listener.local_addr().unwrap());
        let heads = Arc::<Mutex<Vec<String>>>::default();
        let seen = heads.clone();
        tokio::spawn(async move {
            loop {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                let mut head = String::new();
                while !head.ends_with("\r\n\r\n") && socket.read_line(&mut head).await.unwrap() > 0 {}
                let status = if head.starts_with("CONNECT") { 403 } else { 200 };
                seen.lock().push(head.to_lowercase());
                let reply =
                    format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 7\r\n\r\nproxied");
                socket.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        Self { url, heads }
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.heads.lock()).concat()
    }
}

/// It isn't a loopback address, so it goes to the proxy. Without one, it leads to this machine.
const HOST: &str = "0.0.0.0";

#[tokio::test]
async fn granted_requests_go_through_the_proxy_unless_they_are_exempt() {
    let (proxy, outside) = (Proxy::start().await, Outside::start().await);
    let far = format!("{HOST}:{}", outside.port());
    let home =
        Home::with_fixture(&format!("allow.http = ['http://{far}', 'https://{far}', '{}']", outside.origin));
    let mut server = home.serve_in(&[("HTTP_PROXY", &proxy.url), ("https_proxy", &proxy.url)]).await;
    assert_eq!(server.call("fixture", &format!("fetch GET http://{far}/echo")).await.data(), "200 proxied");
    let head = proxy.take();
    assert!(
        head.starts_with(&format!("get http://{far}/echo ")) && head.contains("proxy-authorization: basic")
    );
    server.call("fixture", &format!("fetch GET https://{far}/")).await;
    assert!(proxy.take().starts_with(&format!("connect {far} ")));

    server.call("fixture", &format!("fetch GET {}/echo", outside.origin)).await;
    assert_eq!((outside.requests().len(), proxy.take()), (1, String::new()));
    server.stop().await;

    let server =
        home.serve_in(&[("HTTP_PROXY", &proxy.url), ("NO_PROXY", &format!("example.com, {HOST}"))]).await;
    server.call("fixture", &format!("fetch GET http://{far}/echo")).await;
    assert_eq!((outside.requests().len(), proxy.take()), (2, String::new()));
    assert!(!outside.requests()[1].0.contains_key("proxy-authorization"));
}

#[tokio::test]
async fn the_proxy_is_no_way_around_a_grant() {
    let proxy = Proxy::start().await;
    let home = Home::with_fixture("allow.http = ['http://*:9']");
    let server = home.serve_in(&[("ALL_PROXY", &proxy.url)]).await;
    for (origin, why) in [
        (format!("http://{HOST}:8"), "may not call"),
        (format!("http://{HOST}:9"), "not at a public address"),
        ("http://localhost:9".into(), "not at a public address"),
        ("http://a.localhost:9".into(), "it is not https"),
    ] {
        assert_contains(&server.call("fixture", &format!("fetch GET {origin}/")).await.data(), why);
    }
    assert_eq!(proxy.take(), "");
}

#[tokio::test]
async fn a_proxy_that_cannot_be_read_is_not_ignored() {
    let home = Home::new();
    let mut command = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.env("HTTPS_PROXY", "htp://ann:hush@proxy");
    let refused = Ran::of(command, "").await;
    assert!(
        refused.error().contains("HTTPS_PROXY is not a proxy's URL") && !refused.error().contains("hush")
    );
}

#[tokio::test]
async fn a_secret_is_read_from_its_file_at_each_request() {
    let outside = Outside::start().await;
    let origin = &outside.origin;
    let secret = format!("secrets = [{{ origin = '{origin}', header = 'X-Key', file = '../key' }}]");
    let home = Home::with_fixture(&format!("allow.http = ['{origin}']\n{secret}"));
    let server = home.serve().await;
    let fetch = format!("fetch GET {origin}/echo");
    assert_contains(&server.call("fixture", &fetch).await.data(), "can't read it");
    for key in ["first\n", "\u{feff}second\r\n"] {
        home.file("key", key);
        server.call("fixture", &fetch).await;
    }
    let sent = Vec::from_iter(outside.requests().into_iter().map(|(headers, _)| headers["x-key"].clone()));
    assert_eq!(sent, ["first", "second"]);
}
