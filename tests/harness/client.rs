//! A caller of the REST API.

use std::ops::Index;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use super::{TIMEOUT, assert_contains, until};

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub http: reqwest::Client,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.json[field]
    }
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        Self::try_of(request).await.unwrap()
    }

    pub async fn try_of(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    #[track_caller]
    pub fn string(&self, field: &str) -> String {
        self[field]
            .as_str()
            .unwrap_or_else(|| panic!("no {field} in {} {}", self.status, self.text))
            .to_owned()
    }

    /// The result of a sync call that must have completed.
    /// Of the record of a task that has completed.
    #[track_caller]
    pub fn result(&self) -> String {
        assert_eq!(self["state"], "COMPLETED", "{}", self.text);
        self.string("result")
    }

    #[track_caller]
    pub fn data(&self) -> String {
        assert_eq!(self["state"], "COMPLETED", "{}", self.text);
        self.string("data")
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, why: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        assert_contains(&self.string("error"), why);
    }
}

impl Client {
    pub fn new(url: &str) -> Self {
        let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT);
        // Well within `limits.read_timeout`, or the gateway may close a connection just as it is reused.
        let http = builder.pool_idle_timeout(Duration::from_secs(2)).build().unwrap();
        Self { url: url.into(), http, headers: Vec::new() }
    }

    /// A client that sends this header too.
    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((header, value.into()));
        client
    }

    pub fn bearing(&self, credential: &str) -> Self {
        self.with("Authorization", &format!("Bearer {credential}"))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::DELETE, path)).await
    }

    pub async fn deploy(&self, name: &str, wasm: impl Into<reqwest::Body>) -> Reply {
        Reply::of(self.request(Method::PUT, &format!("/a2a/agents/{name}/wasm")).body(wasm)).await
    }

    pub async fn details(&self, id: &str) -> Reply {
        self.get(&format!("/a2a/tasks/{id}/details")).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.post_bytes(path, body.to_string()).await
    }

    pub async fn post_bytes(&self, path: &str, body: impl Into<Vec<u8>>) -> Reply {
        Reply::of(self.request(Method::POST, path).body(body.into())).await
    }

    pub async fn call(&self, agent: &str, message: &str) -> Reply {
        self.post("/a2a/tasks", json!({ "targetAgent": agent, "message": message })).await
    }

    /// Submits an async task, and returns its id.
    pub async fn start(&self, agent: &str, message: &str) -> String {
        self.post("/a2a/tasks?mode=async", json!({ "targetAgent": agent, "message": message }))
            .await
            .string("taskId")
    }

    pub async fn answer(&self, id: &str, message: &str) -> Reply {
        self.post("/a2a/tasks", json!({ "taskId": id, "message": message })).await
    }

    pub async fn task(&self, id: &str) -> Reply {
        self.get(&format!("/a2a/tasks/{id}")).await
    }

    pub async fn wait(&self, id: &str) -> Reply {
        self.get(&format!("/a2a/tasks/{id}/wait?timeout=80000")).await
    }

    pub async fn cancel(&self, id: &str) -> Reply {
        self.delete(&format!("/a2a/tasks/{id}")).await
    }

    pub async fn reaches(&self, id: &str, state: &str) {
        until(&format!("the task is {state}"), async || self.task(id).await["state"] == state).await;
    }

    pub async fn follow(&self, id: &str) -> Frames {
        Frames::of(self.request(Method::GET, &format!("/a2a/tasks/{id}/stream"))).await
    }

    pub async fn stream(&self, body: Value) -> Frames {
        Frames::of(self.request(Method::POST, "/a2a/tasks?mode=stream").json(&body)).await
    }
}

/// Reads SSE as strictly as EventMesh's Java client does: a frame is one line that begins `data: `.
pub struct Frames {
    response: Response,
    unread: Vec<u8>,
}

impl Frames {
    async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.headers()["content-type"].to_str().unwrap()),
            (200, "text/event-stream")
        );
        Self { response, unread: Vec::new() }
    }

    /// The next frame or comment, as it was sent.
    pub async fn next_block(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                return Some(String::from_utf8(self.unread.drain(..end + 2).take(end).collect()).unwrap());
            }
            self.unread.extend(self.response.chunk().await.unwrap()?);
        }
    }

    pub async fn next(&mut self) -> Option<Value> {
        let mut block = self.next_block().await?;
        while block.starts_with(':') {
            block = self.next_block().await?;
        }
        assert!(!block.contains(['\n', '\r']), "{block}");
        Some(serde_json::from_str(block.strip_prefix("data: ").unwrap()).unwrap())
    }

    pub async fn rest(mut self) -> Vec<Value> {
        let mut frames = Vec::new();
        while let Some(frame) = self.next().await {
            frames.push(frame);
        }
        frames
    }

    /// The remaining frames, each as `kind state data`.
    pub async fn outline(self) -> Vec<String> {
        let line = |frame: &Value| {
            ["kind", "state", "data"].map(|field| frame[field].as_str().unwrap_or("-").to_owned()).join(" ")
        };
        self.rest().await.iter().map(line).collect()
    }
}
