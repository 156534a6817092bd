//! TLS and HTTP/2.

use reqwest::{Certificate, ClientBuilder, Method, Version};
use serde_json::json;

use crate::harness::{Client, Home, Reply, Server, assert_contains, key_entry, until};

const SETTINGS: &str = "[tls]\ncert = 'cert.pem'\nkey = 'key.pem'\n";

/// Writes a new certificate and its key, and returns a way to trust it.
fn issue(home: &Home) -> impl Fn() -> ClientBuilder + use<> {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    home.file("cert.pem", issued.cert.pem()).file("key.pem", issued.signing_key.serialize_pem());
    move || {
        ClientBuilder::new().no_proxy().tls_certs_only([Certificate::from_der(issued.cert.der()).unwrap()])
    }
}

fn client(server: &Server, builder: ClientBuilder) -> Client {
    let mut client = server.bearing("me-secret");
    client.http = builder.build().unwrap();
    client
}

#[tokio::test]
async fn calls_and_streams_work_over_both_versions_of_http() {
    let home = Home::with_fixture("").file("skep.toml", SETTINGS.to_owned() + &key_entry("me", ""));
    let trusting = issue(&home);
    let mut server = home.serve().await;
    for (builder, version) in [(trusting(), Version::HTTP_2), (trusting().http1_only(), Version::HTTP_11)] {
        let client = client(&server, builder);
        assert_eq!(client.request(Method::GET, "/a2a/agents").send().await.unwrap().version(), version);
        let large = "x".repeat(3 << 20);
        assert!(client.call("echo", &large).await.data() == large);
        let frames = client.stream(json!({ "targetAgent": "fixture", "message": "stream 2 1" })).await;
        assert_eq!(frames.outline().await.last().unwrap(), "end completed 0 1 done");
        assert_eq!(client.with("Origin", &server.url).get("/a2a/agents").await.status, 200);
    }
    Client::new(&format!("http://{}", server.address))
        .get("/a2a/health")
        .await
        .assert_refused(400, "use https://");
    server.stop().await;
}

#[tokio::test]
async fn a_renewed_certificate_is_picked_up() {
    let home = Home::new().file("skep.toml", SETTINGS);
    drop(issue(&home));
    let server = home.serve().await;
    let trusting = issue(&home);
    let connects =
        async || Reply::try_of(client(&server, trusting()).request(Method::GET, "/a2a/health")).await.is_ok();
    until("the new certificate is presented", connects).await;
}

#[tokio::test]
async fn unusable_files_are_named() {
    let home = Home::new().file("skep.toml", SETTINGS);
    let error = async || home.run(&["--listen", "0"]).await.error().to_owned();
    assert_contains(&error().await, "cert.pem: can't read it");
    drop(issue(&home));
    home.file("key.pem", rcgen::KeyPair::generate().unwrap().serialize_pem());
    assert_contains(&error().await, "key.pem: it is not the key of the first certificate");
    home.file("key.pem", "nonsense");
    assert_contains(&error().await, "key.pem: it holds no unencrypted PEM private key");
}
