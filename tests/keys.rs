//! API keys: making, using, limiting and revoking them.

use std::fs;

use futures_util::future::join_all;

use crate::harness::{Client, Home, Server, assert_contains, key_entry, until};

async fn create(home: &Home, args: &[&str]) -> String {
    home.run(&[&["key", "create"], args].concat()).await.output().trim().to_owned()
}

async fn gets(client: &Client, status: u16) {
    until(&format!("the status is {status}"), async || client.get("/a2a/tasks").await.status == status).await;
}

#[tokio::test]
async fn a_new_key_turns_auth_on_and_nothing_turns_it_off() {
    let server = Home::with_fixture("").serve().await;
    let (first, second) = (create(&server.home, &["first"]).await, create(&server.home, &["second"]).await);
    gets(&server, 401).await;
    gets(&server.with("X-API-Key", &second), 200).await;
    server.bearing(&second).call("echo", "").await.data();
    assert_eq!(server.bearing(&first).get("/a2a/tasks").await["total"], 1, "the first key is an admin's");

    let settings = fs::read_to_string(server.home.path("skep.toml")).unwrap();
    assert!(!settings.contains(&first) && settings.contains("role = \"caller\""));
    server.home.file("skep.toml", &settings[..settings.rfind("[[auth.keys]]").unwrap()]);
    gets(&server.bearing(&second), 401).await;

    server.home.file("skep.toml", "[[auth.keys]]\nnam = 'typo'");
    server.logs("The previous keys are still in use").await;
    gets(&server.bearing(&first), 200).await;
    fs::remove_file(server.home.path("skep.toml")).unwrap();
    gets(&server.bearing(&first), 401).await;
    assert_eq!(server.get("/a2a/tasks").await.status, 401);
}

#[tokio::test]
async fn key_create_keeps_the_file_as_it_was_written() {
    for before in [
        "\u{feff}# mine\r\n[limits]\r\nbody = '1MiB' # small",
        "auth = { keys = [] } # mine\n",
        "[auth]\n# mine\nkeys = []\n",
    ] {
        let home = Home::with_fixture("").file("skep.toml", before);
        let key = create(&home, &["a \"b\"", "--role", "caller", "--agent", "echo"]).await;
        assert_contains(&fs::read_to_string(home.path("skep.toml")).unwrap(), "# mine");
        assert_contains(home.run(&["key", "create", "a \"b\""]).await.error(), "already has a key named");
        let server = home.serve().await;
        assert_eq!(
            [
                server.bearing(&key).call("echo", "").await.status,
                server.bearing(&key).call("fixture", "").await.status
            ],
            [200, 403]
        );
    }
}

#[tokio::test]
async fn keys_that_are_created_at_once_are_all_kept() {
    let home = Home::new();
    let keys = join_all(["a", "b", "c", "d"].map(async |name| create(&home, &[name]).await)).await;
    let server = home.serve().await;
    for key in keys {
        assert_eq!(server.bearing(&key).get("/a2a/agents").await.status, 200);
    }
}

#[tokio::test]
async fn past_its_rate_a_key_gets_429_and_others_do_not() {
    let keys = key_entry("slow", "rate = '3/h'") + &key_entry("free", "");
    let server = Home::new().file("skep.toml", &keys).serve().await;
    let slow = server.bearing("slow-secret");
    for _ in 0..3 {
        assert_eq!(slow.get("/a2a/agents").await.status, 200);
    }
    server.home.file("skep.toml", keys + &key_entry("new", ""));
    gets(&server.bearing("new-secret"), 200).await;
    let refused = slow.get("/a2a/agents").await;
    refused.assert_refused(429, "too many requests");
    assert!((1000..=1200).contains(&refused.headers["retry-after"].to_str().unwrap().parse().unwrap()));
    assert_eq!(server.bearing("free-secret").get("/a2a/agents").await.status, 200);
}

#[tokio::test]
async fn no_credential_is_logged_or_echoed() {
    let home = Home::with_fixture("").file("skep.toml", key_entry("good", ""));
    let mut command = home.command(&["--listen", "0"]);
    command.env("SKEP_LOG", "trace");
    let mut server = Server::start(&home, command).await;
    let mut seen = String::new();
    for (header, value, status) in [
        ("Authorization", "bearer  good-secret", 200),
        ("Authorization", "good-secret", 401),
        ("Authorization", "Bearer bad-secret", 401),
        ("X-API-Key", "a.token-secret.c", 401),
    ] {
        let reply = server.with(header, value).call("fixture", "task").await;
        assert_eq!(reply.status, status, "{value}");
        seen += &reply.text;
    }
    home.file("skep.toml", "[[auth.keys]]\nname = 'oops'\nsha256 = 'pasted-secret'");
    server.logs("not the key").await;
    server.stop().await;
    assert!(!(seen + &server.log() + &server.stdout()).contains("secret"));
}
