//! The settings for NATS, and what is said when they are wrong.

use super::{join, nodes};
use crate::harness::{Home, Nats, Ran, assert_contains};

async fn refusal(home: &Home, store: &str, settings: &str) -> String {
    let mut command = home.file("skep.toml", settings).command(&["serve", "--listen", "0", "--store", store]);
    command.env("SECRET", "wrong-password");
    let error = Ran::of(command, "").await.error().to_owned();
    assert!(!error.contains("wrong-password"), "{error}");
    error
}

#[tokio::test]
async fn a_password_and_tls_are_settings_and_wrong_ones_are_named() {
    let (home, issued) =
        (Home::with_fixture(""), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    home.file("cert.pem", issued.cert.pem()).file("key.pem", issued.signing_key.serialize_pem());
    home.file("other.pem", rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap().cert.pem());
    let tls =
        format!("tls {{ cert_file: {:?}, key_file: {:?} }}", home.path("cert.pem"), home.path("key.pem"));
    let nats = Nats::start(1, &format!("{tls}\nauthorization {{ user: me, password: \"p@ss\" }}"));
    let (url, good) = (nats.url(), "[nats]\nca = 'cert.pem'\nuser = 'me'\npassword_env = 'SECRET'\n");
    for (store, settings, why) in [
        (&*url, good, "Check `credentials`"),
        (&url.replace("//", "//me:wrong-password@"), "nats.ca = 'cert.pem'", "Check `credentials`"),
        (&url, &good.replace("cert.pem", "other.pem"), "Check `ca`"),
        (&url, &good.replace("cert.pem", "absent.pem"), "absent.pem"),
        (&url, &good.replace("SECRET", "UNSET"), "UNSET is not set"),
        (&url, "nats.credentials = 'cert.pem'", "not a NATS .creds file"),
        (&url, "nats.user = 'me'", "go together"),
        (&url, "nats.prefix = 'a.b'", "`prefix` must be"),
        (&url, "fsync = true", "`fsync` can't hold with NATS"),
        ("nats://me:wrong-password@host:port", "", "nats://HOST:4222"),
    ] {
        assert_contains(&refusal(&home, store, settings).await, why);
    }
    let by_settings =
        home.file("skep.toml", format!("store = '{url}'\n{good}")).serve_in(&[("SECRET", "p@ss")]).await;
    let id = by_settings.call("echo", "hi").await.string("taskId");
    let by_url = home
        .file("skep.toml", "nats.ca = 'cert.pem'")
        .serve_with(&["--store", &url.replace("//", "//me:p%40ss@")])
        .await;
    assert_eq!(by_url.task(&id).await["result"], "hi");
}

#[tokio::test]
async fn a_server_that_cannot_hold_the_data_is_refused() {
    let (nats, small) = (Nats::start(1, ""), Nats::start(1, "max_payload: 64KB"));
    assert_contains(&refusal(&Home::new(), &nats.url(), "nats.replicas = 3").await, "not in a cluster");
    assert_contains(&refusal(&Home::new(), &small.url(), "").await, "`max_payload`");
}

#[tokio::test]
async fn only_replicas_on_an_old_server_get_a_warning() {
    for servers in [1, 3] {
        let nats = Nats::start(servers, "");
        let [node] = nodes(&nats, [Home::with_fixture("")]).await;
        node.logs("loaded fixture").await;
        let first = nats.url().split(',').next().unwrap().to_owned();
        let version = async_nats::connect(first).await.unwrap().server_info().version;
        let is_old = version.split('.').flat_map(str::parse::<u32>).lt([2, 10, 27]);
        assert_eq!(node.log().contains("upgrade it to 2.10.27"), servers == 3 && is_old, "{}", node.log());
    }
}

#[tokio::test]
async fn clusters_with_other_prefixes_share_nothing_and_a_lost_index_is_made_again() {
    let nats = Nats::start(1, "");
    let [mut a] = nodes(&nats, [Home::with_fixture("")]).await;
    let [other] = nodes(&nats, [Home::new().file("skep.toml", "nats.prefix = 'other'")]).await;
    let id = a.with("Idempotency-Key", "k").call("echo", "hi").await.string("taskId");
    assert_eq!((other.task(&id).await.status, other.call("echo", "hi").await.status), (404, 400));

    a.stop().await;
    let a = join(&nats, &a.home.file(".skep/index-1.db", "not a database")).await;
    assert_eq!(a.get("/a2a/tasks").await["tasks"][0]["taskId"], id);
    assert_eq!(a.with("Idempotency-Key", "k").call("echo", "hi").await["taskId"], id);
}
