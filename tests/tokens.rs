//! JSON Web Tokens, against a JWKS file and a JWKS server.

use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair as RsaKeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{self, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::bus::{Bus, Receiver};
use crate::harness::{Client, Home, Server, assert_contains, until};

type Signer = Box<dyn Fn(&[u8]) -> Vec<u8>>;

/// Signs without the library that the gateway checks with.
struct Issuer {
    jwk: Value,
    algorithm: &'static str,
    sign: Signer,
}

impl Issuer {
    fn elliptic(id: &str) -> Self {
        let pair = EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        let jwk =
            json!({ "kty": "EC", "crv": "P-256", "kid": id, "x": BASE64.encode(x), "y": BASE64.encode(y) });
        Self {
            jwk,
            algorithm: "ES256",
            sign: Box::new(move |text| pair.sign(&SystemRandom::new(), text).unwrap().as_ref().into()),
        }
    }

    fn rsa(id: &str) -> Self {
        let pair = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
        let PublicKeyComponents::<Vec<u8>> { n, e } = pair.public_key().into();
        let jwk = json!({ "kty": "RSA", "alg": "RS256", "use": "sig", "kid": id, "n": BASE64.encode(n), "e": BASE64.encode(e) });
        let sign = move |text: &[u8]| {
            let mut signed = vec![0; pair.public_modulus_len()];
            pair.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), text, &mut signed).unwrap();
            signed
        };
        Self { jwk, algorithm: "RS256", sign: Box::new(sign) }
    }

    fn shared_secret(id: &str, secret: &[u8]) -> Self {
        let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, secret);
        let jwk = json!({ "kty": "oct", "kid": id, "k": BASE64.encode(secret) });
        Self {
            jwk,
            algorithm: "HS256",
            sign: Box::new(move |text| aws_lc_rs::hmac::sign(&key, text).as_ref().into()),
        }
    }

    /// A good token, with `changes` to its claims. A null removes one.
    fn token(&self, changes: Value) -> String {
        let mut claims = json!({ "iss": "https://id.example.com", "aud": ["other", "skep"], "sub": "ann", "exp": now() + 600 });
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        let header = json!({ "alg": self.algorithm, "kid": self.jwk["kid"] });
        let text = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{text}.{}", BASE64.encode((self.sign)(text.as_bytes())))
    }

    fn client(&self, server: &Server, changes: Value) -> Client {
        server.bearing(&self.token(changes))
    }

    async fn status(&self, server: &Server) -> u16 {
        self.client(server, json!({})).get("/a2a/agents").await.status
    }
}

fn now() -> u64 {
    jsonwebtoken::get_current_timestamp()
}

fn jwks(issuers: &[&Issuer]) -> String {
    let unknown_kind = json!({ "kty": "future" });
    json!({ "keys": issuers.iter().map(|issuer| &issuer.jwk).chain([&unknown_kind]).collect::<Vec<_>>() })
        .to_string()
}

#[tokio::test]
async fn a_token_may_be_for_any_listed_audience_or_for_an_advertised_resource() {
    let issuer = Issuer::elliptic("a");
    let settings = "[auth.jwt]\nissuer = 'https://id.example.com'\naudience = ['skep', 'api://b']\n\
                    scopes = ['openid', 'skep.call']\njwks_file = 'jwks.json'\n";
    for public_url in ["", "public_url = 'https://agents.example.com/skep'\n"] {
        let home = Home::with_fixture("").file("jwks.json", jwks(&[&issuer]));
        let server = home.file("skep.toml", format!("{public_url}{settings}")).serve().await;
        let metadata =
            async |path: &str| server.get(&format!("/.well-known/oauth-protected-resource{path}")).await;
        assert_eq!(metadata("/mcp").await["scopes_supported"], json!(["openid", "skep.call"]));
        let challenge = server.request(reqwest::Method::POST, "/mcp").send().await.unwrap();
        assert_contains(
            challenge.headers()["www-authenticate"].to_str().unwrap(),
            r#"scope="openid skep.call""#,
        );

        let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
        let whole = metadata("/mcp").await.string("resource");
        for (audience, statuses) in [
            ("api://b".into(), [200; 3]),
            (format!("{whole}/"), [200; 3]),
            (whole, [200; 3]),
            (metadata("/agents/echo/mcp").await.string("resource"), [200, 403, 403]),
            ("https://agents.example.com/mcp".into(), [401; 3]),
            ("http://elsewhere.example/mcp".into(), [401; 3]),
        ] {
            let client = issuer.client(&server, json!({ "aud": audience })).with("Host", "elsewhere.example");
            let replies = [
                client.post("/agents/echo/mcp", list.clone()).await,
                client.post("/agents/fixture/mcp", list.clone()).await,
                client.get("/a2a/tasks").await,
            ];
            assert_eq!(replies.map(|reply| reply.status), statuses, "{audience}");
        }
    }
}

fn home(more: &str) -> Home {
    Home::with_fixture("").file(
        "skep.toml",
        format!("[auth.jwt]\nissuer = 'https://id.example.com'\naudience = 'skep'\n{more}"),
    )
}

#[tokio::test]
async fn a_token_is_checked_for_signature_algorithm_issuer_audience_and_time() {
    let (rsa, elliptic, shared) =
        (Issuer::rsa("r"), Issuer::elliptic("e"), Issuer::shared_secret("s", b"listed by mistake"));
    let server =
        home("jwks_file = 'jwks.json'").file("jwks.json", jwks(&[&rsa, &elliptic, &shared])).serve().await;
    assert_contains(
        &rsa.client(&server, json!({})).call("fixture", "task").await.data(),
        r#""caller":"jwt:ann""#,
    );
    assert_eq!(elliptic.client(&server, json!({ "sub": "bob" })).get("/a2a/tasks").await["total"], 0);

    let unsigned = Issuer { jwk: rsa.jwk.clone(), algorithm: "none", sign: Box::new(|_| Vec::new()) };
    let confused = Issuer::shared_secret("r", rsa.jwk["n"].as_str().unwrap().as_bytes());
    for (token, why) in [
        (rsa.token(json!({ "exp": now() - 2 })), "expired"),
        (rsa.token(json!({ "exp": 0 })), "the token"),
        (rsa.token(json!({ "exp": null })), "needs well-formed claims"),
        (rsa.token(json!({ "nbf": now() + 600 })), "not valid yet"),
        (rsa.token(json!({ "iss": "https://id.example.org" })), "another issuer"),
        (rsa.token(json!({ "iss": null })), "needs well-formed claims"),
        (rsa.token(json!({ "aud": "other" })), "another audience"),
        (rsa.token(json!({ "aud": null })), "needs well-formed claims"),
        (rsa.token(json!({ "sub": "" })), "`sub`"),
        (Issuer::elliptic("e").token(json!({})), "not signed by"),
        (unsigned.token(json!({})), "not a signed JWT"),
        (confused.token(json!({})), "algorithm"),
        (shared.token(json!({})), "algorithm"),
    ] {
        server.bearing(&token).get("/a2a/agents").await.assert_refused(401, why);
        assert!(!server.log().contains(&token[20..]));
    }
}

#[tokio::test]
async fn the_first_grant_that_matches_replaces_the_permissions() {
    let settings = "jwks_file = 'jwks.json'\nagents = ['echo']\nrate = '2/h'\n\
        [[auth.jwt.grants]]\nclaim = { groups = 'team' }\nagents = ['fixture']\n\
        [[auth.jwt.grants]]\nclaim = { groups = 'ops' }\nrole = 'admin'";
    let issuer = Issuer::elliptic("e");
    let server = home(settings).file("jwks.json", jwks(&[&issuer])).serve().await;
    for (subject, groups, expected) in [
        ("ann", json!(null), [200, 403, 429]),
        ("bob", json!("strangers"), [200, 403, 429]),
        ("cat", json!(["ops", "team"]), [403, 200, 429]),
        ("dan", json!("ops"), [200, 200, 429]),
    ] {
        let client = issuer.client(&server, json!({ "sub": subject, "groups": groups }));
        let statuses = [
            client.call("echo", "").await.status,
            client.call("fixture", "").await.status,
            client.get("/a2a/tasks").await.status,
        ];
        assert_eq!(statuses, expected, "{subject}");
    }
}

#[tokio::test]
async fn whoami_gives_the_rate_of_the_grant_that_matched() {
    let settings = "jwks_file = 'jwks.json'\nrate = '2/h'\n\
        [[auth.jwt.grants]]\nclaim = { groups = 'team' }\n\
        [[auth.jwt.grants]]\nclaim = { groups = 'ops' }\nrate = '50/h'";
    let issuer = Issuer::elliptic("e");
    let server = home(settings).file("jwks.json", jwks(&[&issuer])).serve().await;
    for (groups, count) in [("strangers", 2), ("team", 2), ("ops", 50)] {
        let who = issuer.client(&server, json!({ "groups": groups })).get("/a2a/whoami").await;
        assert_eq!(who["rate"], json!({ "count": count, "periodMillis": 3_600_000 }), "{groups}");
    }
}

#[tokio::test]
async fn keys_rotate_in_a_file() {
    let (old, new) = (Issuer::elliptic("old"), Issuer::elliptic("new"));
    let server = home("jwks_file = 'jwks.json'").file("jwks.json", jwks(&[&old])).serve().await;
    server.home.file("jwks.json", jwks(&[&new]));
    until("the old key is refused", async || old.status(&server).await == 401).await;
    assert_eq!(new.status(&server).await, 200);
    assert_contains(
        home("jwks_file = 'jwks.json'").file("jwks.json", "{}").run(&["--listen", "0"]).await.error(),
        "not a JWKS",
    );
}

#[tokio::test]
async fn keys_rotate_at_a_url_that_may_be_down() {
    let (old, new) = (Issuer::elliptic("old"), Issuer::elliptic("new"));
    let (document, fetches) = (Arc::new(Mutex::new(None::<String>)), Arc::new(Mutex::new(0)));
    let (served, counted) = (document.clone(), fetches.clone());
    let url = crate::harness::serve_http(axum::Router::new().fallback(async move || {
        *counted.lock() += 1;
        served.lock().clone().ok_or(axum::http::StatusCode::BAD_GATEWAY)
    }))
    .await;
    let server = home(&format!("jwks_url = '{url}/jwks.json'")).serve().await;
    assert_eq!(old.status(&server).await, 503);

    *document.lock() = Some(jwks(&[&old]));
    assert_eq!(old.status(&server).await, 200);
    *document.lock() = Some(jwks(&[&new]));
    assert_eq!([new.status(&server).await, old.status(&server).await], [200, 401]);

    *document.lock() = None;
    let before = *fetches.lock();
    let strangers = futures_util::future::join_all((0..40).map(|_| old.status(&server))).await;
    assert!(strangers == [401; 40] && *fetches.lock() - before < 10, "unknown keys share their fetches");
    assert_eq!(new.status(&server).await, 200, "the last good keys stay in use");
}

#[tokio::test]
async fn a_withdrawn_signing_key_ends_its_tokens_streams_and_holds_back_their_webhooks() {
    let (old, new, receiver) = (Issuer::elliptic("old"), Issuer::elliptic("new"), Receiver::start().await);
    let settings = format!("jwks_file = 'jwks.json'\n[webhooks]\nallow = ['{}']", receiver.origin);
    let server = home(&settings).file("jwks.json", jwks(&[&old, &new])).serve().await;
    let (leaving, staying) = (old.client(&server, json!({})), new.client(&server, json!({})));
    let id = leaving.start("fixture", "sleep 600000").await;
    let set_hook = async |client: &Client, path: &str| {
        client
            .rpc("notification/config/set", json!({ "taskId": id, "url": receiver.origin.clone() + path }))
            .await
    };
    set_hook(&leaving, "/old").await;
    set_hook(&staying, "/new").await;
    let mut frames = leaving.follow(&id).await;
    frames.next().await;

    server.home.file("jwks.json", jwks(&[&new]));
    assert!(frames.rest().await.iter().all(|frame| frame["kind"] != "end"));
    staying.cancel(&id).await;
    server.logs("a webhook is held back").await;
    receiver.up_to(|post| post.path == "/new" && post.json["state"] == "CANCELLED").await;
    assert!(!receiver.posts().iter().any(|post| post.path == "/old" && post.json["state"] == "CANCELLED"));
}

#[tokio::test]
async fn an_expiry_ends_a_wait_but_not_the_call_that_sent_the_task() {
    let issuer = Issuer::elliptic("e");
    let server = home("jwks_file = 'jwks.json'").file("jwks.json", jwks(&[&issuer])).serve().await;
    let lasting = issuer.client(&server, json!({}));
    let endless = lasting.start("fixture", "sleep 600000").await;
    let brief = issuer.client(&server, json!({ "exp": now() + 3 }));
    let (waited, called) = tokio::join!(brief.wait(&endless), brief.call("fixture", "sleep 5000"));
    assert_eq!((waited.status, called.data()), (401, "slept".into()));
}
