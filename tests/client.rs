//! The Rust client, against the real gateway.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use skep_client::{
    Builder, Card, Client, Content, Delivery, Error, Event, HandlerError, Job, Json, Outcome, Part, Payload,
    Presence, Query, Reply, Request, Role, Skill, Start, State, Subscription, TaskStream, Update,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{Home, PATIENCE, Server, assert_contains, key_entry, serve_http, until};

const QUICK: Duration = Duration::from_millis(20);

fn builder(address: &str) -> Builder {
    Client::builder(address).reconnect_for(PATIENCE)
}

fn client(address: &str) -> Client {
    builder(address).build().unwrap()
}

fn fixture(command: &str) -> Request {
    Request::to("fixture").text(command)
}

fn job(text: &str) -> Request {
    Request::to("worker").text(text)
}

/// The client waits without limit, and a test must not.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it never happened")
}

async fn next(stream: &mut TaskStream) -> Update {
    soon(stream.next()).await.unwrap().unwrap()
}

/// The chunks up to the end of the turn, joined.
async fn rest(stream: &mut TaskStream) -> (String, Outcome) {
    let mut text = String::new();
    loop {
        match next(stream).await {
            Update::Chunk(chunk) => text += &chunk,
            Update::Settled(outcome) => return (text, outcome),
            other => panic!("{other:?}"),
        }
    }
}

async fn event(subscription: &mut Subscription) -> Event {
    match soon(subscription.next()).await.unwrap() {
        Delivery::Event { event, .. } => *event,
        Delivery::Gap => panic!("a gap"),
    }
}

/// Serves as the agent `worker` while the handle lives.
async fn work<F, R>(
    builder: Builder,
    concurrency: usize,
    handler: impl Fn(Job) -> F + Send + Sync + 'static,
) -> AbortOnDropHandle<skep_client::Result<()>>
where
    F: Future<Output = Result<R, HandlerError>> + Send,
    R: Into<Reply>,
{
    let agent = builder.register(Card::new("worker", "Works")).await.unwrap();
    AbortOnDropHandle::new(tokio::spawn(async move { agent.serve(concurrency, handler).await }))
}

/// Holds handlers back until the test lets them on.
#[derive(Clone)]
struct Gate(Arc<Semaphore>);

impl Gate {
    fn shut() -> Self {
        Self(Arc::new(Semaphore::new(0)))
    }

    fn admit(&self, count: usize) {
        self.0.add_permits(count);
    }

    async fn pass(self) {
        self.0.acquire().await.unwrap().forget();
    }
}

/// One address in front of a gateway, which a test can cut off or point at the next gateway.
struct Relay {
    address: String,
    state: Arc<Mutex<Relayed>>,
}

#[derive(Default)]
struct Relayed {
    target: Option<String>,
    connections: Vec<AbortOnDropHandle<std::io::Result<()>>>,
    turned_away: usize,
    requests: String,
}

impl Relay {
    async fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let shared = relay.state.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let mut state = shared.lock();
                let Some(target) = state.target.clone() else {
                    state.turned_away += 1;
                    continue;
                };
                state.connections.push(AbortOnDropHandle::new(tokio::spawn(Self::carry(
                    near,
                    target,
                    shared.clone(),
                ))));
            }
        });
        relay.join(server);
        relay
    }

    async fn carry(mut near: TcpStream, target: String, state: Arc<Mutex<Relayed>>) -> std::io::Result<()> {
        let (mut far, mut up, mut down) = (TcpStream::connect(target).await?, [0; 1024], [0; 1024]);
        loop {
            tokio::select! {
                Ok(length @ 1..) = near.read(&mut up) => {
                    state.lock().requests += &String::from_utf8_lossy(&up[..length]);
                    far.write_all(&up[..length]).await?;
                }
                length = far.read(&mut down) => match length? {
                    0 => return Ok(()),
                    length => near.write_all(&down[..length]).await?,
                }
            }
        }
    }

    fn join(&self, server: &Server) {
        self.state.lock().target = Some(server.address.clone());
    }

    async fn cut(&self) {
        let connections = std::mem::take(&mut *self.state.lock()).connections;
        for connection in connections {
            connection.abort();
            let _ = connection.await;
        }
    }

    async fn turns_someone_away(&self) {
        until("the client tries again", async || self.state.lock().turned_away > 0).await;
    }
}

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
        until("the call turns to waiting", async || relay.state.lock().requests.contains("/wait")).await;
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

#[tokio::test]
async fn events_arrive_as_they_were_published() {
    let server = Home::new().serve().await;
    let client = client(&server.url);
    client.publish(&Event::new("news.old", "note")).await.unwrap();
    let mut news = client.subscribe("news.>", Start::Now).await.unwrap();
    client.publish(&Event::new("sport.local", "note")).await.unwrap();
    let note = || Event::new("news.local", "note");
    let events = [
        note().json(r#"{"n":123456789012345678901234567890}"#.parse::<Json>().unwrap()),
        note().json(json!("a JSON string")),
        note().text("two\nlines ☃").attribute("place", "Tromsø").attribute("rank", 3),
        note().bytes([0, 159, 146, 150], "application/octet-stream"),
        note(),
    ];
    for sent in &events {
        client.publish(sent).await.unwrap();
        assert_eq!(&event(&mut news).await, sent);
    }

    let before = news.position();
    let published =
        client.publish_call("news.local", "message/send", json!({ "message": "hi" })).await.unwrap();
    let mut resumed = client.subscribe("news.>", before).await.unwrap();
    let call = event(&mut resumed).await;
    assert_eq!((&call.id, resumed.position()), (&published.event_id, Start::After(published.offset)));
    assert_eq!(call.attributes["a2amethod"], "message/send");
    assert!(matches!(call.payload, Some(Payload::Json(json)) if json.as_str().contains(r#""message":"hi""#)));
    assert_eq!(
        event(&mut client.subscribe("news.*", Start::Earliest).await.unwrap()).await.topic,
        "news.old"
    );
}

#[tokio::test]
async fn a_subscription_misses_nothing_over_a_cut_and_a_crash() {
    let server = Home::new().serve().await;
    let relay = Relay::to(&server).await;
    let publish = async |server: &Server, kind| client(&server.url).publish(&Event::new("news", kind)).await;
    publish(&server, "too early").await.unwrap();
    let mut news = client(&relay.address).subscribe("news", Start::Now).await.unwrap();

    // Before any event, only the response's header says where it was.
    relay.cut().await;
    publish(&server, "first").await.unwrap();
    relay.join(&server);
    assert_eq!(event(&mut news).await.kind, "first");

    relay.cut().await;
    publish(&server, "second").await.unwrap();
    let server = server.crash_and_restart().await;
    publish(&server, "third").await.unwrap();
    let (second, ()) = tokio::join!(event(&mut news), async {
        relay.turns_someone_away().await;
        relay.join(&server);
    });
    assert_eq!([second.kind, event(&mut news).await.kind], ["second", "third"]);
}

#[tokio::test]
async fn a_subscription_reports_a_long_absence_and_a_gap_and_goes_on() {
    let server =
        Home::new().file("skep.toml", "topics.retention = '50ms'\ntasks.sweep = '20ms'").serve().await;
    let (direct, relay) = (client(&server.url), Relay::to(&server).await);
    let impatient = builder(&relay.address).reconnect_for(QUICK).build().unwrap();
    let mut news = impatient.subscribe("news", Start::Now).await.unwrap();
    relay.cut().await;
    assert!(matches!(soon(news.next()).await, Err(Error::Disconnected { .. })));

    direct.publish(&Event::new("news", "missed")).await.unwrap();
    until("retention deletes it", async || {
        direct.subscribe("news", news.position()).await.unwrap().next().await.unwrap() == Delivery::Gap
    })
    .await;
    relay.join(&server);
    assert_eq!(soon(news.next()).await.unwrap(), Delivery::Gap);
    direct.publish(&Event::new("news", "fresh")).await.unwrap();
    assert_eq!(event(&mut news).await.kind, "fresh");
}

#[tokio::test]
async fn a_card_comes_back_when_forgotten_and_goes_offline_when_dropped() {
    let server = Home::new().file("skep.toml", "cards.ttl = '500ms'").serve().await;
    let path = "/a2a/cards/card/acme/ops/pager.eu";
    let skill = Skill::new("page", "Pages someone").takes(json!({ "type": "object" }));
    let card = Card::new("pager.eu", "Pages").owner("acme", "ops").version("2").skill(skill.clone());
    let register = async || builder(&server.url).heartbeat(QUICK).register(card.clone()).await.unwrap();
    let agent = register().await;
    let listed = agent.agents().await.unwrap().into_iter().find(|it| it.name == agent.name()).unwrap();
    assert_eq!((&*listed.name, &*listed.version, listed.skills()), ("pager-eu", "2", vec![skill]));
    let rival = builder(&server.url).register(Card::new("pager-eu", "")).await;
    assert!(matches!(rival, Err(Error::Conflict(_))));

    assert_eq!(server.delete(path).await.status, 204);
    until("it registers again", async || server.get(path).await["status"] == "online").await;
    drop(agent);
    until("it is offline", async || server.get(path).await["status"] == "offline").await;
    register().await.deregister().await.unwrap();
    assert_eq!(server.get(path).await.status, 404);
}

#[tokio::test]
async fn a_handler_can_end_a_turn_in_every_way() {
    let server = Home::new().file("skep.toml", "limits.body = '64KiB'").serve().await;
    let _worker = work(builder(&server.url), 1, async |job: Job| match (job.skill.as_deref(), &*job.text) {
        (Some("double"), _) => Ok(json!(job.arguments::<[u64; 1]>()?[0] * 2).into()),
        (_, "who") => Ok(format!("{} {} {}", job.caller, job.method, job.metadata.ok_or("none")?).into()),
        (_, "ask") => Ok(Reply::ask("Which city?")),
        (_, "reject") => Ok(Reply::reject("not mine")),
        (_, "fail") => Err("no luck".into()),
        (_, "panic") => panic!("as asked"),
        (_, "huge") => Ok("x".repeat(100_000).into()),
        (_, "file") => Ok(Reply::from("made").artifact("report", job.parts)),
        (_, answer) => {
            let history: Vec<_> =
                job.history.iter().map(|turn| (turn.role, &turn.parts[0].content)).collect();
            let said = |text: &str| Content::Text(text.into());
            assert_eq!(history, [(Role::User, &said("ask")), (Role::Agent, &said("Which city?"))]);
            Ok(answer.to_uppercase().into())
        }
    })
    .await;
    let client = client(&server.url);
    let send = async |request| soon(client.send(request)).await.unwrap();
    for (text, error) in [
        ("reject", "not mine (rejected)"),
        ("fail", "no luck (agent_error)"),
        ("panic", "the agent panicked (agent_error)"),
        ("huge", "the agent's reply was not accepted"),
    ] {
        assert_contains(&send(job(text)).await.completed().unwrap_err().to_string(), error);
    }
    let double = Request::to("worker").skill("double").data(json!([9_007_199_254_740_993_u64]));
    assert_eq!(send(double).await.text, "18014398509481986");
    assert_eq!(send(job("who").metadata(json!({ "k": 1 }))).await.text, r#"anonymous message/send {"k":1}"#);
    assert_eq!(send(job("file")).await.artifacts[0].parts, [Part::text("file")]);
    let asked = send(job("ask")).await;
    assert_eq!(soon(client.answer(&asked.task_id, "Oslo")).await.unwrap().text, "OSLO");
}

#[tokio::test]
async fn a_worker_takes_only_what_it_has_room_for_and_drains_when_stopped() {
    let server = Home::new().serve().await;
    let agent = builder(&server.url).register(Card::new("worker", "")).await.unwrap();
    let mut ids = Vec::new();
    for _ in 0..5 {
        ids.push(agent.start(job("")).await.unwrap());
    }
    let (gate, begun) = (Gate::shut(), Arc::new(AtomicUsize::new(0)));
    let (handler_gate, counter) = (gate.clone(), begun.clone());
    let handler = move |_| {
        counter.fetch_add(1, Ordering::SeqCst);
        let gate = handler_gate.clone();
        async move {
            gate.pass().await;
            Ok("done")
        }
    };
    let stop = async {
        until("two run at once", async || begun.load(Ordering::SeqCst) == 2).await;
        gate.admit(1);
        until("a third takes the free place", async || begun.load(Ordering::SeqCst) == 3).await;
        gate.admit(2);
    };
    soon(agent.serve_until(stop, 2, handler)).await.unwrap();
    let mut states = Vec::new();
    for id in &ids {
        states.push(agent.status(id).await.unwrap().state);
    }
    assert_eq!(states, [[State::Completed; 3].as_slice(), &[State::Submitted; 2]].concat());
}

#[tokio::test]
async fn a_silent_handler_is_kept_alive_and_is_dropped_once_its_task_is_cancelled() {
    let server = Home::new().file("skep.toml", "cards.ttl = '2s'").serve().await;
    let (lives, mut begun) = mpsc::unbounded_channel();
    let _worker = work(builder(&server.url).heartbeat(QUICK), 1, move |_| {
        let (life, death) = oneshot::channel::<()>();
        lives.send(death).unwrap();
        async move {
            let _life = life;
            std::future::pending::<Result<Reply, _>>().await
        }
    })
    .await;
    let client = client(&server.url);
    let id = client.start(job("")).await.unwrap();
    let death = soon(begun.recv()).await.unwrap();

    // A task that is taken later, by a worker that says nothing, shows that the ttl has passed.
    let abandoned = client.start(job("")).await.unwrap();
    assert_eq!(server.get("/a2a/inbox/worker").await["params"]["taskId"], abandoned);
    assert_eq!(soon(client.wait(&abandoned)).await.unwrap().error_code.as_deref(), Some("interrupted"));
    assert_eq!(client.status(&id).await.unwrap().state, State::Working);

    client.cancel(&id).await.unwrap();
    soon(death).await.unwrap_err();
}

#[tokio::test]
async fn a_worker_and_a_stream_outlive_a_crash() {
    let server = Home::new().file("agents/worker.toml", "idempotent = true").serve().await;
    let (relay, tries) = (Relay::to(&server).await, AtomicUsize::new(0));
    let _worker = work(builder(&relay.address).heartbeat(QUICK), 1, move |job| {
        let is_first = tries.fetch_add(1, Ordering::SeqCst) == 0;
        async move {
            if is_first {
                job.chunk("a false start").await?;
                std::future::pending::<()>().await;
            }
            Ok("done")
        }
    })
    .await;
    let mut stream = client(&relay.address).stream(job("")).await.unwrap();
    assert_eq!(next(&mut stream).await, Update::Chunk("a false start".into()));
    relay.cut().await;
    let server = server.crash_and_restart().await;
    relay.join(&server);
    assert_eq!(next(&mut stream).await, Update::Restarted);
    assert_eq!(rest(&mut stream).await.0, "done");
}

#[tokio::test]
async fn a_worker_registers_with_a_gateway_that_never_knew_it_and_stops_when_refused() {
    let first = Home::new().serve().await;
    let relay = Relay::to(&first).await;
    // With no heartbeat to do it, the poll must notice.
    let worker =
        work(builder(&relay.address).heartbeat(PATIENCE * 2), 1, async |job: Job| Ok(job.text)).await;
    relay.cut().await;
    relay.turns_someone_away().await;
    let second = Home::new().serve().await;
    relay.join(&second);
    until("it serves again", async || second.call("worker", "hi").await["data"] == "hi").await;

    let locked = Home::new().file("skep.toml", key_entry("ann", "")).serve().await;
    relay.cut().await;
    relay.join(&locked);
    assert!(matches!(soon(worker).await.unwrap(), Err(Error::Unauthorized(_))));
}

#[tokio::test]
async fn a_stream_starts_over_when_another_worker_takes_the_task() {
    let home = Home::new().file("agents/worker.toml", "idempotent = true");
    let server = home.file("skep.toml", "cards.ttl = '1s'").serve().await;
    let serving = || builder(&server.url).heartbeat(QUICK);
    let doomed = work(serving(), 1, async |job: Job| {
        job.chunk("a false start").await?;
        std::future::pending::<Result<Reply, _>>().await
    })
    .await;
    let mut stream = client(&server.url).stream(job("")).await.unwrap();
    assert_eq!(next(&mut stream).await, Update::Chunk("a false start".into()));
    drop(doomed);
    let _successor = work(serving(), 1, async |_| Ok("done")).await;
    assert_eq!(next(&mut stream).await, Update::Restarted);
    assert_eq!(rest(&mut stream).await.0, "done");
}
