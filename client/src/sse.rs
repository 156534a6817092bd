//! A response as server-sent events.

use std::io;

use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use sse_stream::{Sse, SseStream};

use crate::Result;
use crate::error::root_cause;
use crate::transport::{READ_TIMEOUT, Transport};

pub struct Frames(BoxStream<'static, Result<Sse, sse_stream::Error>>);

impl Frames {
    pub fn of(response: Response, transport: &Transport) -> Result<Self> {
        let content_type = response.headers().get(CONTENT_TYPE);
        if !content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream")) {
            return Err(transport.unexpected("its reply is no event stream"));
        }
        // A quiet stream still carries heartbeats, so silence means a dead connection.
        let bytes = stream::try_unfold(response, |mut response| async {
            let chunk =
                tokio::time::timeout(READ_TIMEOUT, response.chunk()).await?.map_err(io::Error::other)?;
            io::Result::Ok(chunk.map(|chunk| (chunk, response)))
        });
        Ok(Self(SseStream::from_bytes_stream(bytes).boxed()))
    }

    /// The end of the stream is an error too, since readers stop at the last event that they expect.
    pub async fn next(&mut self, transport: &Transport) -> Result<Sse> {
        match self.0.next().await {
            Some(Ok(frame)) => Ok(frame),
            Some(Err(sse_stream::Error::Body(cause))) => Err(transport.disconnected(root_cause(&*cause))),
            Some(Err(error)) => Err(transport.unexpected(format!("in its event stream, {error}"))),
            None => Err(transport.disconnected("the stream was closed")),
        }
    }
}
