//! A web service on loopback, for sinks and webhooks.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::Value;

use crate::harness::{serve_http_on, until};

#[derive(Clone, Debug)]
pub struct Post {
    pub path: String,
    pub headers: HeaderMap,
    pub json: Value,
    /// What it was answered with.
    pub status: u16,
}

impl Post {
    /// The `message` of an event that was published as JSON-RPC, in either mode.
    pub fn message(&self) -> &str {
        self.json.get("data").unwrap_or(&self.json)["params"]["message"].as_str().unwrap_or_default()
    }
}

type Rule = Box<dyn FnMut(&Post) -> u16 + Send>;

pub struct Receiver {
    pub origin: String,
    posts: Arc<Mutex<Vec<Post>>>,
    rule: Arc<Mutex<Rule>>,
}

impl Receiver {
    /// Answers 200 until told otherwise. A redirect points to `/moved`.
    pub async fn start() -> Self {
        Self::start_on("127.0.0.1:0").await
    }

    pub async fn start_on(address: &str) -> Self {
        let (posts, rule) =
            (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Box::new(|_: &Post| 200_u16) as Rule)));
        let (seen, status_of) = (posts.clone(), rule.clone());
        let receive = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let json = serde_json::from_slice(&body).unwrap_or_default();
            let post = Post { path: uri.path().into(), headers, json, status: 0 };
            let status = status_of.lock()(&post);
            seen.lock().push(Post { status, ..post });
            (StatusCode::from_u16(status).unwrap(), [("location", "/moved")])
        };
        Self { origin: serve_http_on(address, Router::new().fallback(receive)).await, posts, rule }
    }

    pub fn answer(&self, rule: impl FnMut(&Post) -> u16 + Send + 'static) {
        *self.rule.lock() = Box::new(rule);
    }

    /// A `[[sinks]]` entry that posts here.
    pub fn sink(&self, name: &str, filter: &str) -> String {
        format!("[[sinks]]\nname = '{name}'\ntopic = '{filter}'\nurl = '{}/{name}'\n", self.origin)
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().clone()
    }

    /// Waits for such a post, and returns all up to it.
    pub async fn up_to(&self, wanted: impl Fn(&Post) -> bool) -> Vec<Post> {
        until("the post arrives", async || self.posts.lock().iter().any(&wanted)).await;
        let mut posts = self.posts();
        posts.truncate(posts.iter().position(wanted).unwrap() + 1);
        posts
    }
}
