//! The Rust client, against the real gateway.

mod relay;
mod tasks;
mod topics;
mod workers;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use skep_client::{
    Builder, Card, Client, Content, Delivery, Error, Event, HandlerError, Job, Json, Outcome, Part, Payload,
    Presence, Query, Reply, Request, Role, Skill, Start, State, Subscription, TaskStream, Update,
};
use tokio::net::TcpSocket;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use self::relay::Relay;
use crate::harness::{Home, Server, TIMEOUT, assert_contains, key_entry, serve_http, until};

const QUICK: Duration = Duration::from_millis(20);

fn builder(address: &str) -> Builder {
    Client::builder(address).reconnect_for(TIMEOUT)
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
    tokio::time::timeout(TIMEOUT, future).await.expect("it never happened")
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
