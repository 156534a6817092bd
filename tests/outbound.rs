//! Agents' HTTP requests. Each rule is tried through both `http` and `wasi:http`.

use crate::harness::{Home, Outside, Server, assert_contains};

async fn gateway(settings: &str) -> Server {
    Home::with_fixture(settings).conformance("rust", settings).serve_in(&[("TOKEN", "Bearer hush\n")]).await
}

async fn both(server: &Server, url: &str) -> [String; 2] {
    let plain = server.call("it", &format!("fetch GET {url}")).await.data();
    [plain, server.call("fixture", &format!("wasi-http {url}")).await.data()]
}

#[tokio::test]
async fn a_granted_origin_gets_the_request_with_its_secret_and_no_other_does() {
    let (api, other) = (Outside::start().await, Outside::start().await);
    let secret = format!("[[secrets]]\norigin = '{}'\nheader = 'Authorization'\nenv = 'TOKEN'", api.origin);
    let server = gateway(&format!("[allow]\nhttp = ['http://127.0.0.1:*']\n{secret}")).await;
    for outside in [&api, &other] {
        assert_eq!(both(&server, &format!("{}/echo", outside.origin)).await, ["200 GET:"; 2]);
    }
    assert_eq!(
        server.call("fixture", &format!("wasi-http {}/echo ü", api.origin)).await.data(),
        "200 POST:ü"
    );
    assert!(api.requests().iter().all(|(headers, _)| headers["authorization"] == "Bearer hush"));
    assert!(other.requests().iter().all(|(headers, _)| !headers.contains_key("authorization")));
    assert_contains(&server.call("it", &format!("fetch TRACE {}/echo", api.origin)).await.data(), "denied: ");
    assert!(!server.log().contains("hush"));
}

#[tokio::test]
async fn a_secret_that_is_not_set_stops_the_request_and_is_named() {
    let api = Outside::start().await;
    let settings = format!(
        "allow.http = ['{0}']\n[[secrets]]\norigin = '{0}'\nheader = 'X-Key'\nenv = 'UNSET'",
        api.origin
    );
    for reply in both(&gateway(&settings).await, &format!("{}/echo", api.origin)).await {
        assert_contains(&reply, "the variable UNSET is not set");
    }
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_denial_names_the_line_that_would_allow_the_call() {
    let api = Outside::start().await;
    let server = gateway("").await;
    let [plain, wasi] = both(&server, &format!("{}/echo", api.origin)).await;
    assert_contains(&plain, &format!("put `http = [\"{}\"]` under [allow] in it.toml", api.origin));
    assert_contains(&wasi, "HttpRequestDenied");
    server.logs(&format!("put `http = [\"{}\"]` under [allow] in fixture.toml", api.origin)).await;
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_wildcard_reaches_no_private_address_by_name_or_number() {
    let api = Outside::start().await;
    let server = gateway("allow.http = ['http://*:*']").await;
    for host in ["localhost", "127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"] {
        let [plain, wasi] = both(&server, &format!("http://{host}:{}/echo", api.port())).await;
        assert_contains(&plain, "is not at a public address");
        assert_contains(&wasi, "HttpRequestDenied");
    }
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_a_bad_reply_fails_that_call_alone() {
    let api = Outside::start().await;
    let grant = format!("allow.http = ['{}']\n", api.origin);
    let server = gateway(&format!("{grant}limits.http_size = '64KiB'")).await;
    let impatient = gateway(&format!("{grant}limits.http_timeout = '50ms'")).await;
    for (server, path, expected) in [
        (&server, "redirect", ["307 ", "307 "]),
        (&server, "endless", ["over-limit: the reply is larger than 64KiB", "error: "]),
        (&server, "breaks", ["failed: ", "error: "]),
        (&impatient, "silent", ["`limits.http_timeout`", "HttpResponseTimeout"]),
        (&impatient, "stalls", ["`limits.http_timeout`", "error: "]),
    ] {
        for (reply, expected) in both(server, &format!("{}/{path}", api.origin)).await.iter().zip(expected) {
            assert_contains(reply, expected);
        }
    }
    assert!(api.requests().is_empty());
}
