//! Calling agents.

use super::*;

#[tokio::test]
async fn a_call_carries_every_kind_of_part_and_field_unharmed() {
    let server = Home::with_fixture("").serve().await;
    let client = client(&server.address);
    let huge: Json = r#"{"n":123456789012345678901234567890}"#.parse().unwrap();
    let parts = [
        Part::text("naïve"),
        Part::data(huge),
        Part::data(json!(null)),
        Part { filename: Some("three.bin".into()), ..Part::bytes([0, 255, 7], "application/x-three") },
        Part::url("https://example.com/x"),
    ];
    let request = parts.iter().cloned().fold(Request::to("echo"), Request::part);
    let echoed = client.send(request.context("chat").parent("earlier")).await.unwrap();
    assert_eq!(echoed.parts, parts);
    let task = client.status(&echoed.task_id).await.unwrap();
    assert_eq!((task.state, &*task.agent, &*task.context_id), (State::Completed, "echo", "chat"));
    assert_eq!((task.parent_id.as_deref(), task.result), (Some("earlier"), Some(echoed.text)));

    let add = Request::to("fixture").skill("add").data(json!({ "a": 9_007_199_254_740_992_i64, "b": 1 }));
    assert_eq!(client.send(add).await.unwrap().text, "9007199254740993");
    let made = client.send(fixture("artifact")).await.unwrap();
    assert_eq!(
        (&*made.artifacts[0].name, &*made.artifacts[0].parts),
        ("report", &[Part::text("contents")][..])
    );
    assert_eq!(made.metadata, Some(json!({ "k": "v" }).into()));

    let failed = client.send(fixture("fail no luck")).await.unwrap();
    assert_eq!(failed.state, State::Failed);
    assert_eq!(failed.completed().unwrap_err().to_string(), "no luck (agent_error)");
}

#[tokio::test]
async fn a_task_is_started_awaited_answered_cancelled_and_listed() {
    let server = Home::with_fixture("").serve().await;
    let client = client(&server.url);
    let asking = client.start(fixture("ask").idempotency_key("once")).await.unwrap();
    assert_eq!(client.start(fixture("ask").idempotency_key("once")).await.unwrap(), asking);
    let question = soon(client.wait(&asking)).await.unwrap();
    assert_eq!((question.state, &*question.text), (State::InputRequired, "Which city?"));
    assert_eq!(client.answer(&asking, "Oslo").await.unwrap().text, "before You said Oslo");
    assert!(matches!(client.answer(&asking, "Rome").await, Err(Error::Conflict(_))));

    let sleeping = client.start(fixture("sleep 600000")).await.unwrap();
    let (waited, cancelled) = tokio::join!(soon(client.wait(&sleeping)), client.cancel(&sleeping));
    cancelled.unwrap();
    assert_eq!(waited.unwrap().state, State::Cancelled);
    assert!(matches!(client.cancel(&sleeping).await, Err(Error::NotFound(_))));

    let echo = client.send(Request::to("echo")).await.unwrap().task_id;
    let ids = async |query| {
        client.tasks(&query).await.unwrap().tasks.into_iter().map(|task| task.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(Query::default()).await, [&*echo, &sleeping, &asking]);
    assert_eq!(ids(Query { state: Some(State::Cancelled), ..Query::default() }).await, [&*sleeping]);
    assert_eq!(ids(Query { agent: Some("echo".into()), ..Query::default() }).await, [echo]);
    assert_eq!(ids(Query { limit: Some(1), offset: 1, ..Query::default() }).await, [sleeping]);
}

#[tokio::test]
async fn a_sync_call_outlasts_sync_wait_and_a_lost_connection() {
    let server = Home::new().file("skep.toml", "tasks.sync_wait = '1ms'").serve().await;
    let agent = builder(&server.url).register(Card::new("worker", "")).await.unwrap();
    let relay = Relay::to(&server).await;
    let relayed = client(&relay.address);
    let interrupt = async {
        until("the call turns to waiting", async || relay.has_carried("/wait")).await;
        relay.cut().await;
        relay.turns_someone_away().await;
        relay.join(&server);
        agent.serve(1, async |job: Job| Ok(job.text)).await
    };
    tokio::select! {
        outcome = soon(relayed.send(job("at last"))) => assert_eq!(outcome.unwrap().text, "at last"),
        served = interrupt => panic!("{served:?}"),
    }
}

#[tokio::test]
async fn a_stream_spans_questions_and_its_chunks_add_up_to_the_result() {
    let server = Home::with_fixture("").serve().await;
    let client = client(&server.url);
    let mut stream = client.stream(fixture("ask")).await.unwrap();
    let (text, question) = rest(&mut stream).await;
    assert_eq!((&*text, question.state, &*question.text), ("before ", State::InputRequired, "Which city?"));
    assert_eq!(stream.next().await.unwrap(), None);
    stream.answer("Oslo").await.unwrap();
    let (text, outcome) = rest(&mut stream).await;
    assert_eq!((&*text, &*outcome.text), ("You said Oslo", "before You said Oslo"));

    let late = rest(&mut client.follow(stream.task_id()).await.unwrap()).await;
    assert_eq!(late, (outcome.text.clone(), outcome));
    let (text, failed) = rest(&mut client.stream(fixture("fail no")).await.unwrap()).await;
    assert_eq!((&*text, &*failed.text, failed.error.as_deref()), ("", "", Some("no")));
}

#[tokio::test]
async fn a_cut_stream_resumes_with_no_chunk_lost_or_repeated() {
    let server = Home::new().serve().await;
    let gate = Gate::shut();
    let handler_gate = gate.clone();
    let _worker = work(builder(&server.url), 1, move |job| {
        let gate = handler_gate.clone();
        async move {
            job.status("thinking").await?;
            for chunk in ["één ", "two ", "three "] {
                gate.clone().pass().await;
                job.chunk(chunk).await?;
            }
            Ok("done")
        }
    })
    .await;
    let relay = Relay::to(&server).await;
    let mut stream = client(&relay.address).stream(job("")).await.unwrap();
    assert_eq!(next(&mut stream).await, Update::Status("thinking".into()));
    gate.admit(1);
    assert_eq!(next(&mut stream).await, Update::Chunk("één ".into()));

    relay.cut().await;
    let mut witness = client(&server.url).follow(stream.task_id()).await.unwrap();
    gate.admit(1);
    assert_eq!([next(&mut witness).await, next(&mut witness).await][1], Update::Chunk("two ".into()));
    relay.join(&server);
    assert_eq!(next(&mut stream).await, Update::Chunk("two ".into()));
    gate.admit(1);
    assert_eq!(rest(&mut stream).await.0, "three done");
}

#[tokio::test]
async fn each_mistake_has_its_own_error() {
    let keys = key_entry("ann", "agents = ['echo']") + &key_entry("slow", "rate = '1/h'");
    let server = Home::with_fixture("").file("skep.toml", keys).serve().await;
    let with_key = |key| builder(&server.url).key(key).build().unwrap();
    let ann = with_key("ann-secret\n");
    assert!(!format!("{ann:?}").contains("secret"));
    assert!(matches!(client(&server.url).agents().await, Err(Error::Unauthorized(_))));
    assert!(matches!(ann.send(fixture("echo")).await, Err(Error::Forbidden(_))));
    assert!(matches!(ann.subscribe("news", Start::Now).await, Err(Error::Forbidden(_))));
    assert!(matches!(ann.publish(&Event::new("news", "note")).await, Err(Error::Forbidden(_))));
    assert!(matches!(ann.publish_call("news", "note", json!({})).await, Err(Error::Rpc { .. })));
    assert!(matches!(ann.publish_call("news", "note", json!([])).await, Err(Error::Invalid(_))));
    assert!(matches!(ann.status("a/b?c").await, Err(Error::NotFound(why)) if why.contains("no such task")));
    let slow = with_key("slow-secret");
    assert!(matches!(slow.send(Request::to("ecko")).await, Err(Error::Invalid(why)) if why.contains("echo")));
    assert!(matches!(slow.agents().await, Err(Error::Busy { retry_after: Some(_), .. })));

    // Bound, so that the port stays ours, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let vacant = socket.local_addr().unwrap().to_string();
    let error = client(&vacant).wait("any").await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }) && error.is_transient());
    assert_contains(&error.to_string(), &format!("can't connect to http://{vacant}: Connection refused"));

    let website = client(&serve_http(axum::Router::new().fallback(async || "<html>")).await);
    assert!(matches!(website.agents().await, Err(Error::Unexpected { .. })));
    assert!(matches!(website.subscribe("news", Start::Now).await, Err(Error::Unexpected { .. })));
    for url in ["", "ftp://localhost", "localhost:port", "http://me:secret@localhost", "localhost/?x"] {
        assert_contains(&builder(url).build().unwrap_err().to_string(), "write it like http://");
    }
    assert_contains(&builder(&vacant).key("a\nb").build().unwrap_err().to_string(), "line break");
}

#[tokio::test]
async fn agents_and_load_errors_are_listed() {
    let server = Home::with_fixture("").file("agents/broken.wasm", "not wasm").serve().await;
    let sparse = json!({ "name": "Old", "skills": [{ "id": null, "name": "page", "tags": null }] });
    assert_eq!(server.post("/a2a/cards/card/acme/ops/old.pager", sparse).await.status, 204);
    let client = client(&server.url);
    let agents = client.agents().await.unwrap();
    let named = |name| agents.iter().find(|agent| agent.name == name).unwrap();
    assert_eq!((named("fixture").status, &*named("fixture").skills()[0].id), (Presence::Online, "add"));
    assert_eq!(
        (&*named("old-pager").id, &*named("old-pager").skills()[0].id),
        ("acme/ops/old.pager", "page")
    );
    let errors = client.load_errors().await.unwrap();
    assert_eq!(errors.iter().map(|error| &*error.name).collect::<Vec<_>>(), ["broken"]);
}
