//! Server-sent events, with their names and ids.

use reqwest::{RequestBuilder, Response};
use serde_json::Value;

pub struct Sse {
    response: Response,
    unread: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Frame {
    pub name: Option<String>,
    pub id: Option<u64>,
    pub data: Value,
}

impl Sse {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.header("Accept", "text/event-stream").send().await.unwrap();
        if response.headers().get("content-type").is_none_or(|kind| kind != "text/event-stream") {
            panic!("not a stream: {} {}", response.status(), response.text().await.unwrap());
        }
        Self { response, unread: Vec::new() }
    }

    /// The next frame that has data, or `None` at the stream's end.
    pub async fn frame(&mut self) -> Option<Frame> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.response.chunk().await.unwrap()?);
                continue;
            };
            let mut frame = Frame::default();
            for line in String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap().lines() {
                match line.split_once(": ") {
                    Some(("event", name)) => frame.name = Some(name.into()),
                    Some(("id", id)) => frame.id = Some(id.parse().unwrap()),
                    Some(("data", data)) => frame.data = serde_json::from_str(data).unwrap(),
                    _ => assert!(line.is_empty() || line.starts_with(':'), "{line}"),
                }
            }
            if !frame.data.is_null() {
                return Some(frame);
            }
        }
    }

    pub async fn next(&mut self) -> Value {
        self.frame().await.unwrap().data
    }

    /// The `message` of the next event, which was published as JSON-RPC.
    pub async fn message(&mut self) -> Value {
        self.next().await["data"]["params"]["message"].take()
    }

    pub async fn rest(mut self) -> Vec<Value> {
        let mut rest = Vec::new();
        while let Some(frame) = self.frame().await {
            rest.push(frame.data);
        }
        rest
    }
}
