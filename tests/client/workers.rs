//! Serving as a remote agent.

use super::*;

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
    let worker = work(builder(&relay.address).heartbeat(TIMEOUT * 2), 1, async |job: Job| Ok(job.text)).await;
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
