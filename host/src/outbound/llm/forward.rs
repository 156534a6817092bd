//! A model's reply, passed on in the server's own format to an agent that has a client of its own.

use bytes::Bytes;
use serde::de::IgnoredAny;
use tokio::time::{Instant, timeout_at};

use super::stream::Chunks;
use super::{Chat, ChatError, Listener, first_choice, without_secrets};
use crate::config::Model;
use crate::model::Json;
use crate::outbound::{self, OutboundError};

pub struct Forwarded {
    model: Model,
    deadline: Instant,
    /// Absent once all of it has been passed on.
    body: Option<Body>,
    message: Json,
}

enum Body {
    Whole(Bytes),
    Stream { chunks: Box<Chunks>, wants_usage: bool },
}

impl Chat<'_> {
    /// Returns once a stream has begun, or another reply is whole.
    pub async fn forward(self, listener: &mut impl Listener) -> Result<Forwarded, ChatError> {
        let deadline = Instant::now() + self.model.timeout.0;
        let begun = outbound::within(self.model.timeout, async {
            let response = self.send().await?;
            if outbound::is_event_stream(&response) {
                let options = self.fields.get("stream_options");
                let wants_usage = options.and_then(|it| it.field("include_usage")).unwrap_or(false);
                let chunks = Chunks::new(response, self.limit).into();
                return Ok((Body::Stream { chunks, wants_usage }, Json::default()));
            }
            let body = outbound::read_body(response, self.limit, |bytes| listener.hold(bytes)).await?;
            let choice = first_choice(&body, listener)?;
            Ok((Body::Whole(body.into()), Json::of(&choice.and_then(|choice| choice.message))))
        });
        let (body, message) = begun.await.map_err(|error| without_secrets(self.model, error))?;
        Ok(Forwarded { model: self.model.clone(), deadline, body: Some(body), message })
    }
}

impl Forwarded {
    pub fn content_type(&self) -> &'static str {
        if matches!(self.body, Some(Body::Stream { .. })) { "text/event-stream" } else { "application/json" }
    }

    /// The reply's message, once [`Self::next`] has given the last of the body. Null for embeddings.
    pub fn message(&self) -> Option<&Json> {
        self.body.is_none().then_some(&self.message)
    }

    pub async fn next(&mut self, listener: &mut impl Listener) -> Result<Option<Bytes>, ChatError> {
        let timeout = self.model.timeout;
        let read = timeout_at(self.deadline, self.read(listener)).await;
        let read = read.unwrap_or_else(|_| Err(OutboundError::TooSlow(timeout).into()));
        read.map_err(|error| without_secrets(&self.model, error))
    }

    async fn read(&mut self, listener: &mut impl Listener) -> Result<Option<Bytes>, ChatError> {
        let last = match &mut self.body {
            None => return Ok(None),
            Some(Body::Whole(bytes)) => bytes.clone(),
            Some(Body::Stream { chunks, wants_usage }) => {
                while let Some(chunk) = chunks.next(listener).await? {
                    // The gateway always asks for usage. A client that did not may fail on its chunk.
                    if *wants_usage || has_choices(&chunk.json) {
                        return Ok(Some(format!("data: {}\n\n", chunk.json.replace('\n', " ")).into()));
                    }
                }
                self.message = Json::of(&chunks.take_message());
                Bytes::from_static(b"data: [DONE]\n\n")
            }
        };
        self.body = None;
        Ok(Some(last))
    }
}

fn has_choices(chunk: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct Chunk {
        choices: Vec<IgnoredAny>,
    }
    serde_json::from_str(chunk).is_ok_and(|Chunk { choices }| !choices.is_empty())
}
