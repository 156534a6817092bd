//! A reply that comes as server-sent events.

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http_body_util::{BodyExt, Limited};
use reqwest::Response;
use sse_stream::{Sse, SseStream};

use super::deltas::Deltas;
use super::{ChatError, Listener, MAX_ERROR_TEXT, Message, malformed};
use crate::config::Size;
use crate::model::text;
use crate::outbound::OutboundError;

/// A stream may be this many times the size limit, since it wraps each token in hundreds of bytes.
const OVERHEAD: usize = 4;

pub struct Chunks {
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    deltas: Deltas,
    limit: Size,
    has_finished: bool,
}

pub struct Chunk {
    pub json: String,
    pub finish_reason: Option<String>,
}

impl Chunks {
    pub fn new(response: Response, limit: Size) -> Self {
        let body = Limited::new(reqwest::Body::from(response), limit.0 * OVERHEAD);
        let body = body.map_err(move |error| match error.downcast::<reqwest::Error>() {
            Ok(error) => OutboundError::from(*error),
            Err(_) => OutboundError::TooLarge(limit),
        });
        Self { events: SseStream::new(body).boxed(), deltas: Deltas::default(), limit, has_finished: false }
    }

    /// `None` at the end of a whole reply.
    pub async fn next(&mut self, listener: &mut impl Listener) -> Result<Option<Chunk>, ChatError> {
        while let Some(event) = self.events.next().await {
            let event = event.map_err(|error| match error {
                sse_stream::Error::Body(error) => {
                    error.downcast::<OutboundError>().map_or_else(malformed, |error| (*error).into())
                }
                error => malformed(error),
            })?;
            match event.data.unwrap_or_default().trim() {
                error if event.event.as_deref() == Some("error") => {
                    let error = text::shorten(error, MAX_ERROR_TEXT);
                    return Err(ChatError::down(format!("its reply broke off: {error}")));
                }
                "" => {}
                "[DONE]" => return Ok(None),
                json => {
                    let finish_reason = self.deltas.add(json, self.limit, listener)?;
                    self.has_finished |= finish_reason.is_some();
                    return Ok(Some(Chunk { json: json.into(), finish_reason }));
                }
            }
        }
        if !self.has_finished {
            return Err(ChatError::down("its reply broke off before the end".into()));
        }
        Ok(None)
    }

    /// The message that the chunks so far add up to.
    pub fn take_message(&mut self) -> Message {
        std::mem::take(&mut self.deltas).into_message()
    }
}
