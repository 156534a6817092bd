//! Deploying over HTTP, and the other operating routes and commands.

use std::collections::BTreeSet;
use std::fs;

use futures_util::stream;
use serde_json::json;

use crate::harness::{Home, Server, assert_contains, guest, key_entry};

fn wasm(name: &str) -> Vec<u8> {
    fs::read(guest(name)).unwrap()
}

fn files(server: &Server) -> Vec<String> {
    let names = fs::read_dir(server.home.path("agents"))
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    BTreeSet::from_iter(names).into_iter().collect()
}

#[tokio::test]
async fn a_deployed_agent_is_live_at_once_is_replaced_outlasts_a_crash_and_is_removed() {
    let server = Home::new().serve().await;
    assert_eq!(server.deploy("it", wasm("echo")).await.status, 204);
    assert_eq!(server.call("it", "version").await.data(), "version");
    server.home.file("agents/it.toml", "config.version = '2'");
    assert_eq!(server.deploy("it", wasm("fixture")).await.status, 204);
    assert_eq!(server.call("it", "version").await.data(), "2");

    let server = server.crash_and_restart().await;
    assert_eq!(server.call("it", "version").await.data(), "2");
    assert_eq!(server.delete("/a2a/agents/it/wasm").await.status, 204);
    server.call("it", "").await.assert_refused(400, "unknown agent");
    server.delete("/a2a/agents/it/wasm").await.assert_refused(404, "no wasm agent it");
    assert_eq!(files(&server), ["it.toml"]);
}

#[tokio::test]
async fn an_upload_that_cant_load_says_why_and_changes_nothing() {
    let server = Home::new().agent("it", "echo").file("skep.toml", "limits.wasm = '1MiB'").serve().await;
    let echo = wasm("echo");
    for (bytes, why) in [
        (Vec::new(), "empty"),
        (echo[..999].to_vec(), "it.wasm: can't load"),
        (wasm("card-traps"), "its card"),
    ] {
        server.deploy("it", bytes).await.assert_refused(400, why);
    }
    server.deploy("it", vec![0; (1 << 20) + 1]).await.assert_refused(413, "`limits.wasm`");
    let unannounced = stream::iter([1 << 20, 1].map(|size| Ok::<_, std::io::Error>(vec![0; size])));
    server.deploy("it", reqwest::Body::wrap_stream(unannounced)).await.assert_refused(413, "`limits.wasm`");
    server
        .with("content-type", "multipart/form-data")
        .deploy("it", "--")
        .await
        .assert_refused(400, "-T FILE");
    for name in ["..%2Fit", ".it", "it.wasm", "registry"] {
        server.deploy(name, echo.clone()).await.assert_refused(400, "can't be used");
        server.delete(&format!("/a2a/agents/{name}/wasm")).await.assert_refused(400, "can't be used");
    }
    server.post("/a2a/cards/card/o/u/pager", json!({ "name": "Pager" })).await;
    server.deploy("pager", echo.clone()).await.assert_refused(409, "o/u/pager has that name");

    assert_eq!(files(&server), ["it.wasm"]);
    assert_eq!(fs::read(server.home.path("agents/it.wasm")).unwrap(), echo);
    assert_eq!(server.get("/a2a/load-errors").await.json, json!([]));
}

#[tokio::test]
async fn without_auth_only_a_gateway_that_is_local_takes_uploads() {
    let home = Home::new().agent("it", "echo").file("skep.toml", "public_url = 'https://agents.example.com'");
    let server = home.serve_with(&["--no-auth"]).await;
    server.deploy("it", "").await.assert_refused(403, "skep key create");
    server.delete("/a2a/agents/it/wasm").await.assert_refused(403, "skep key create");
    assert_eq!(server.get("/a2a/whoami").await["deploy"], false);
}

#[tokio::test]
async fn skep_deploy_uploads_a_file_under_its_name_or_another() {
    let server =
        Home::new().file("skep.toml", key_entry("team", "agents = ['a-*']\ndeploy = true")).serve().await;
    let desk = Home::empty()
        .file("a-one.wasm", wasm("echo"))
        .file("a-one.toml", "reuse = true")
        .file("a-bad.wasm", "text");
    let deploy = async |args: &[&str]| {
        desk.run(&[&["deploy", "--url", &server.url, "--key", "team-secret"], args].concat()).await
    };
    let ran = deploy(&["a-one.wasm"]).await;
    assert_eq!(ran.output(), "a-one is live\n");
    assert_contains(&ran.stderr, "a-one.toml was not sent");
    assert_contains(deploy(&["a-one.wasm", "--name", "b-one"]).await.error(), "does not own \"b-one\"");
    assert_contains(deploy(&["a-bad.wasm"]).await.error(), "a-bad.wasm: can't load");
    assert_contains(deploy(&["missing.wasm"]).await.error(), "can't read missing.wasm");
    assert_eq!(files(&server), ["a-one.wasm"]);
}

#[tokio::test]
async fn settings_show_grants_and_limits_but_no_secret() {
    let origins = ["https://*.example.org", "http://localhost:*", "http://[::1]:81"];
    let settings = format!(
        "limits.cpu = '2s'\nallow.http = {origins:?}\nconfig.token = 'hush'\n\
         [[secrets]]\norigin = 'https://a.example.org'\nheader = 'X-Key'\nenv = 'KEY'"
    );
    let server = Home::with_fixture(&settings).serve_in(&[("KEY", "hush")]).await;
    let shown = server.get("/a2a/agents/fixture/settings").await;
    assert_eq!(
        json!([shown["limits"]["cpu"], shown["limits"]["memory"], shown["allow"]["http"], shown["config"]]),
        json!(["2s", "128MiB", origins, ["token"]])
    );
    assert!(!shown.text.contains("hush"));
    server.get("/a2a/agents/fixtur/settings").await.assert_refused(404, "did you mean");
}

#[tokio::test]
async fn the_openapi_description_lists_exactly_the_routes_that_are_served() {
    let description = Home::new().serve().await.get("/openapi.json").await;
    let mut described = BTreeSet::new();
    for (path, item) in description["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().iter().filter(|(_, it)| it.get("responses").is_some());
        described.extend(methods.map(|(method, _)| format!("{} {path}", method.to_uppercase())));
    }
    let served =
        skep::routes().into_iter().map(|(method, path)| format!("{method} {}", path.replace('*', "")));
    assert_eq!(described, served.collect());
    assert_eq!(description["info"]["version"], env!("CARGO_PKG_VERSION"));
}

#[tokio::test]
async fn the_console_is_served_under_a_strict_policy_and_nothing_beside_it_is() {
    let server = Home::new().serve().await;
    let page = server.get("/").await;
    assert_contains(page.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'");
    assert_eq!(
        server.with("if-none-match", page.headers["etag"].to_str().unwrap()).get("/").await.status,
        304
    );
    for path in ["/console/..%2FCargo.toml", "/console/css", "/console//etc/hosts"] {
        server.get(path).await.assert_refused(404, "no such file");
    }
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let home = Home::empty();
    let script = home.run(&["completions", "bash"]).await.output().to_owned();
    let complete = |words: &str| {
        let ask = format!("COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))");
        let line = format!(
            "{script}\n{ask}; _skep skep ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        home.file("complete", line);
        let ran = std::process::Command::new("bash").arg(home.path("complete")).output().unwrap();
        String::from_utf8(ran.stdout).unwrap()
    };
    assert_eq!([complete("skep comp"), complete("skep deploy --na")], ["completions\n", "--name\n"]);
}
