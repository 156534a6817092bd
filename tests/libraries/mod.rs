//! Agents that use their language's ordinary libraries, unmodified. The agents are in the folders here.

use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
use serde_json::{Value, json};

use crate::harness::{Home, Outside, Reply, Server, assert_contains, built, until};

/// One gateway for all the behaviours of a language, since a large agent takes long to compile.
struct Trial {
    server: Server,
    outside: Outside,
}

impl Trial {
    async fn start(language: &str) -> Self {
        let outside = Outside::start().await;
        let settings = format!(
            "env.GREETING = 'hello'\nlimits.cpu = '5m'\n[allow]\nagents = ['echo']\nllm = ['default']\nhttp = ['{}']",
            outside.origin
        );
        let model = outside.model().replace("small", "metered") + "key_env = 'KEY'";
        let home =
            Home::new().agent("echo", "echo").file("skep.toml", format!("tasks.grace = '1ms'\n{model}"));
        home.file(
            "agents/it.wasm",
            built(&format!("tests/libraries/{language}"), &format!("libraries-{language}")),
        );
        Self {
            server: home.file("agents/it.toml", settings).serve_in(&[("KEY", "sk-operator")]).await,
            outside,
        }
    }

    async fn call(&self, skill: &str, message: impl Into<Value>) -> Reply {
        let body = json!({ "targetAgent": "it", "skill": skill, "message": message.into() });
        self.server.post("/a2a/tasks", body).await
    }

    /// For a skill that takes the web API's origin.
    async fn result_of(&self, skill: &str) -> String {
        self.call(skill, &*self.outside.origin).await.data()
    }

    /// The server answers none of the ten until it has them all.
    async fn calls_run_side_by_side_stream_and_are_cancelled(&self) {
        assert_eq!(self.result_of("together").await, "0123456789");
        assert_eq!(self.result_of("modelsTogether").await, "0123456789");
        assert_eq!(self.result_of("drip").await, "one+two");
        // The question has the turn replayed, with its timeout.
        let asked = self.call("giveUp", &*self.outside.origin).await;
        until("the request is dropped", async || self.outside.silent_requests() == 0).await;
        assert_eq!(self.server.answer(&asked.string("taskId"), "yes").await.data(), "TimeoutError yes");
    }

    async fn a_turn_ends_once_its_posts_are_sent_and_waits_for_no_get(&self) {
        let requests = self.outside.requests().len();
        assert_eq!(self.result_of("unawaited").await, "hello");
        assert_eq!(self.outside.requests().len(), requests + 1);

        let won = self.call("race", &*self.outside.origin).await;
        assert_eq!(won.data(), "GET:");
        let details = self.server.details(&won.string("taskId")).await;
        let timed_out = details["calls"].as_array().unwrap().iter().find(|call| call["outcome"] == "failed");
        assert_eq!(timed_out, None);
    }

    async fn openais_client_uses_the_operators_model(&self) {
        let reply = self.call("openai", "hi").await;
        let result = reply.data();
        let (answers, refusal) = result.rsplit_once('\n').unwrap();
        assert_eq!(answers, "You said hi\nYou said hi\n0.5,0.25");
        assert_contains(refusal, "403");
        assert_contains(refusal, "under [allow] in it.toml");
        assert_eq!(self.outside.requests().last().unwrap().0["authorization"], "Bearer sk-operator");

        let details = self.server.details(&reply.string("taskId")).await;
        assert_eq!(
            self.server.task(&reply.string("taskId")).await["usage"],
            json!({ "inputTokens": 23, "outputTokens": 10 })
        );
        let calls = details["calls"].as_array().unwrap();
        let outline =
            Vec::from_iter(calls.iter().map(|call| json!([call["kind"], call["target"], call["outcome"]])));
        let ok = json!(["llm", "default", "ok"]);
        assert_eq!(outline, [ok.clone(), ok.clone(), ok, json!(["llm", "other", "denied"])]);
        assert_contains(calls[1]["response"].as_str().unwrap(), "You said hi");
    }
}

#[tokio::test]
async fn javascript() {
    let mut trial = Trial::start("js").await;
    trial.calls_run_side_by_side_stream_and_are_cancelled().await;
    trial.a_turn_ends_once_its_posts_are_sent_and_waits_for_no_get().await;
    trial.openais_client_uses_the_operators_model().await;
    assert_eq!(trial.call("aiTools", r#"use add {"a": 2, "b": 3}"#).await.data(), "It is 5 0.5,0.25");

    let redirects = trial.result_of("redirects").await;
    assert!(redirects.starts_with("true /echo GET:\n302\nHostError: denied: it may not call"), "{redirects}");
    assert_eq!(trial.result_of("bodies").await, "unpacked true");
    assert_eq!(trial.result_of("readLater").await, "GET:");
    assert_contains(&trial.call("tokyo", "now").await.string("error"), "an agent has no Intl");

    let secret = "0123456789abcdef0123456789abcdef";
    let claims = json!({ "sub": "ada" });
    let token = jsonwebtoken::encode(
        &Header::default(),
        &claims,
        &EncodingKey::from_secret(secret.as_bytes()).unwrap(),
    );
    let token = trial.call("tokens", json!({ "token": token.unwrap(), "secret": secret })).await.data();
    let mut validation = Validation::default();
    validation.required_spec_claims.clear();
    let signed = jsonwebtoken::decode::<Value>(
        &token,
        &DecodingKey::from_secret(secret.as_bytes()).unwrap(),
        &validation,
    );
    assert_eq!(signed.unwrap().claims["sub"], "ada,ada,ada,ada");

    // The model's first reply stalls half-way, and its second says something else.
    let body = json!({ "targetAgent": "it", "skill": "aiStream", "message": "fickle" });
    let mut frames = trial.server.stream(body).await;
    let mut frame = Value::Null;
    while !frame["data"].as_str().is_some_and(|text| text.contains('1')) {
        frame = frames.next().await.unwrap();
    }
    trial.server.stop().await;
    let server = trial.server.home.serve_in(&[("KEY", "sk-operator")]).await;
    assert_eq!(server.wait(frame["taskId"].as_str().unwrap()).await.result(), "Try 2");
}

#[tokio::test]
async fn python() {
    let trial = Trial::start("python").await;
    trial.calls_run_side_by_side_stream_and_are_cancelled().await;
    trial.a_turn_ends_once_its_posts_are_sent_and_waits_for_no_get().await;
    trial.openais_client_uses_the_operators_model().await;
    assert_eq!(trial.result_of("countdown").await, "21hello");
    assert_eq!(trial.result_of("gzip").await, "unpacked unpacked");
    assert_eq!(trial.result_of("hoard").await, "GET:300");
    assert_eq!(trial.result_of("twice").await, "GET:GET:");
    assert_eq!(trial.result_of("headers").await, "caféGET:");
    assert_eq!(trial.outside.requests().last().unwrap().0["x-name"].as_bytes(), "café".as_bytes());

    let requests = trial.outside.requests().len();
    let asked = trial.call("notify", &*trial.outside.origin).await;
    assert_eq!(trial.outside.requests().len(), requests + 1);
    assert_eq!(trial.server.answer(&asked.string("taskId"), "yes").await.data(), "yes POST:please answer");

    let origin = &trial.outside.origin;
    let clients =
        async |url: &str| Vec::from_iter(trial.call("clients", url).await.data().lines().map(String::from));
    assert_eq!(clients(&format!("{origin}/echo")).await, ["POST:sent"; 3]);
    assert_eq!(clients(&format!("{origin}/redirect?to=/echo")).await, ["GET:"; 3]);
    for (url, errors, why) in [
        (
            "https://localhost:1/".into(),
            ["ConnectError", "ConnectionError", "RequestError"],
            "may not call https://localhost:1",
        ),
        (format!("{origin}/silent"), ["ReadTimeout", "ReadTimeout", "TimeoutError"], ""),
    ] {
        for (outcome, error) in clients(&url).await.iter().zip(errors) {
            assert!(outcome.starts_with(error) && outcome.contains(why), "{outcome}");
        }
    }
}
