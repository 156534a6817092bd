//! WASI commands.

use std::process::Command;
use std::sync::Once;

use serde_json::json;

use super::{assert_failed, command, mcp, send_parts};
use crate::harness::{Home, assert_contains, repository};

fn program(name: &str) -> Vec<u8> {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| {
        assert!(Command::new(repository().join("scripts/build-programs")).status().unwrap().success())
    });
    std::fs::read(repository().join(format!("target/programs/{name}.wasm"))).unwrap()
}

#[tokio::test]
async fn programs_in_go_zig_and_assemblyscript_answer_by_every_protocol() {
    let names = ["shout-go", "shout-zig", "shout-as"];
    let home = Home::new().file("agents/shout-go.toml", "description = 'Shouts'");
    for name in names {
        home.file(&format!("agents/{name}.wasm"), program(name));
    }
    let server = home.serve_in(&[]).await;
    // It is more than their first memory holds, so their heaps grow over where the adapter would be.
    let long = "quiet ".repeat(150_000) + "end";
    for name in names {
        assert_eq!(server.call(name, "hello").await.data(), "HELLO");
        assert!(server.call(name, &long).await.data() == long.to_uppercase(), "{name}");
        assert_eq!(send_parts(&server, name, json!([{ "data": { "a": "b" } }])).await.data(), r#"{"A":"B"}"#);
        let called =
            mcp(&server, name, "tools/call", json!({ "name": "ask", "arguments": { "message": "hi" } }));
        assert_eq!(called.await["content"][0]["text"], "HI");
        let message = json!({ "messageId": "m", "role": "ROLE_USER", "parts": [{ "text": "a2a" }] });
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": message } });
        let reply = server.with("a2a-version", "1.0").post(&format!("/agents/{name}"), request).await;
        assert_eq!(reply["result"]["task"]["artifacts"][0]["parts"][0]["text"], "A2A", "{}", reply.text);
    }
    assert_failed(&server.call("shout-go", "fail").await, "agent_error", "it broke");
    server.logs("it broke").await;
    assert_eq!(server.get("/a2a/cards/card/default/default/shout-go").await["card"]["description"], "Shouts");
    assert_eq!(home.run(&["run", "agents/shout-zig.wasm", "run"]).await.output(), "RUN\n");
    assert_contains(home.run(&["inspect", "agents/shout-zig.wasm"]).await.output(), "Kind: WASI command");
}

#[tokio::test]
async fn arguments_and_variables_work_up_to_their_limit_and_are_refused_past_it() {
    let home = Home::new().file("agents/shout.wasm", program("shout-go"));
    let run = async |settings: String| {
        home.file("agents/shout.toml", settings).run(&["run", "agents/shout.wasm", "hi"]).await
    };
    let many = String::from_iter((0..2200).map(|n| format!("env.V{n} = 'x'\n")));
    for most in
        [format!("env.A = '{}'", "x".repeat(49_000)), format!("args = ['{}']", "x".repeat(49_000)), many]
    {
        assert_eq!(run(most).await.output(), "HI\n");
    }
    let refused = run(format!("env.A = '{}'", "x".repeat(70_000))).await;
    assert_contains(refused.error(), "take more than the 48KiB");
}

#[tokio::test]
async fn programs_from_npm_run_as_they_are() {
    let home = Home::new().file("agents/minify.wasm", program("esbuild"));
    let server = home.file("agents/minify.toml", "args = ['--minify']").serve_in(&[]).await;
    let source = "function twice(number) { return number * 2; }";
    assert_eq!(server.call("minify", source).await.data(), "function twice(n){return n*2}\n");
    assert_failed(&server.call("minify", "let = =").await, "agent_error", "Unexpected \"=\"");
}

#[tokio::test]
async fn a_command_has_its_arguments_its_variables_its_folders_and_all_of_its_memory() {
    let strings = |kind: &str| {
        format!(
            "(drop (call ${kind}_sizes_get (i32.const 16) (i32.const 20)))
             (drop (call ${kind}_get (i32.const 100) (i32.const 200)))
             ;; From the second string on.
             (call $print (i32.load (i32.const 104))
                (i32.sub (i32.add (i32.const 200) (i32.load (i32.const 20))) (i32.load (i32.const 104))))"
        )
    };
    let wipe = "(drop (memory.grow (i32.const 2)))
        (memory.fill (i32.const 0) (i32.const 255) (i32.mul (memory.size) (i32.const 65536)))";
    let read_file = "(memory.init $name (i32.const 300) (i32.const 0) (i32.const 4))
        (memory.copy (i32.const 400) (i32.const 300) (i32.const 4))
        (drop (call $path_open (i32.const 3) (i32.const 0) (i32.const 400) (i32.const 4) (i32.const 0)
            (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 16)))
        (i32.store (i32.const 24) (i32.const 500)) (i32.store (i32.const 28) (i32.const 99))
        (drop (call $fd_read (i32.load (i32.const 16)) (i32.const 24) (i32.const 1) (i32.const 20)))
        (call $print (i32.load (i32.const 24)) (i32.load (i32.const 20)))";
    let body = [&strings("args"), wipe, &strings("environ"), wipe, read_file].concat();
    let settings =
        "args = ['-é', 'a b']\nenv = { A = 'first', B = 2 }\nallow.dirs = [{ host = '../in', guest = '/' }]";
    let home =
        Home::new().file("agents/it.wasm", command(r#"(data $name "note")"#, &body)).file("in/note", "noted");
    let ran = home.file("agents/it.toml", settings).run(&["run", "agents/it.wasm"]).await;
    assert_eq!(ran.output(), "-é\0a b\0B=2\0noted\n");

    for (settings, why) in
        [("reuse = true", "Take `reuse` out of it.toml"), ("env = { 'A=' = '' }", "without `=`")]
    {
        assert_contains(
            home.file("agents/it.toml", settings).run(&["run", "agents/it.wasm"]).await.error(),
            why,
        );
    }
}

#[tokio::test]
async fn output_streams_while_it_is_text_and_is_one_file_if_it_is_not() {
    // Copies stdin to stdout, a byte at a time.
    let copy =
        "(loop $more (i32.store (i32.const 24) (i32.const 500)) (i32.store (i32.const 28) (i32.const 1))
        (drop (call $fd_read (i32.const 0) (i32.const 24) (i32.const 1) (i32.const 20)))
        (if (i32.load (i32.const 20)) (then (call $print (i32.const 500) (i32.const 1)) (br $more))))";
    let home = Home::new().file("agents/copy.wasm", command("", copy));
    let server = home.file("agents/copy.toml", "limits.output = '1KiB'").serve().await;
    let frames = server.stream(json!({ "targetAgent": "copy", "message": "é😀" })).await.outline().await;
    assert_eq!(frames.last().unwrap(), "end completed é😀");
    assert!(frames.iter().any(|frame| frame.starts_with("chunk working é")), "{frames:?}");
    // Text and then other bytes; other bytes alone; and text that ends within a character.
    for raw in ["JVBERv8A", "/w==", "YcM="] {
        let reply = send_parts(&server, "copy", json!([{ "raw": raw }])).await;
        assert_eq!(
            reply["parts"].as_array().map(|parts| (parts.len(), &parts[0]["raw"])),
            Some((1, &json!(raw)))
        );
    }
    assert_failed(&server.call("copy", &"x".repeat(1025)).await, "output_limit", "`limits.output`");
}

#[tokio::test]
async fn a_command_goes_on_after_a_stop_with_the_same_random_bytes() {
    let letters = "(drop (call $random_get (i32.const 100) (i32.const 8)))
        (i64.store (i32.const 100)
            (i64.or (i64.and (i64.load (i32.const 100)) (i64.const 0x0f0f0f0f0f0f0f0f)) (i64.const 0x6060606060606060)))
        (call $print (i32.const 100) (i32.const 8))";
    let sleep = "(i32.store (i32.const 216) (i32.const 1)) (i64.store (i32.const 224) (i64.const 3000000000))
        (drop (call $poll_oneoff (i32.const 200) (i32.const 300) (i32.const 1) (i32.const 400)))";
    let home = Home::new().file("agents/it.wasm", command("", &[letters, sleep, letters].concat()));
    let mut server = home.file("skep.toml", "tasks.grace = '1ms'").serve().await;
    let id = server.start("it", "").await;
    let mut frames = server.follow(&id).await;
    let mut first = String::new();
    while first.is_empty() {
        first = frames.next().await.unwrap()["data"].as_str().unwrap_or_default().into();
    }
    server.stop().await;
    let result = home.serve().await.wait(&id).await.result();
    assert!(result.starts_with(&first) && result.len() == 16, "{first} then {result}");
}
