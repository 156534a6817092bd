//! A result that a guest writes as bytes. It streams as text for as long as it is UTF-8. If it turns out
//! not to be, what was streamed is taken back, and all of it becomes one file.

use std::sync::Arc;

use crate::config::Size;
use crate::model::{Content, ErrorCode, Failure, Outcome, Part, Report};
use crate::turn::{Context, Lease};

/// After this many chunks, small writes are joined, since a task may send only so many.
const MAX_SMALL_CHUNKS: usize = 100_000;
const JOINED_CHUNK: usize = 4 << 10;

pub struct Output {
    context: Arc<dyn Context>,
    lease: Lease,
    limit: Size,
    written: Vec<u8>,
    /// How much of `written` has been streamed, and in how many chunks.
    sent: usize,
    chunks: usize,
    is_text: bool,
}

impl Output {
    pub fn new(context: Arc<dyn Context>, limit: Size) -> Self {
        let lease = context.lease();
        Self { context, lease, limit, written: Vec::new(), sent: 0, chunks: 0, is_text: true }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        if self.written.len() + bytes.len() > self.limit.0 {
            let text = format!(
                "the agent sent more than {}; `limits.output` in its settings allows more",
                self.limit
            );
            return Err(Failure::new(ErrorCode::OutputLimit, text));
        }
        // Once here, and once in the task's result.
        self.lease.charge(2 * bytes.len())?;
        self.written.extend_from_slice(bytes);
        let is_due = self.chunks < MAX_SMALL_CHUNKS || self.written.len() - self.sent >= JOINED_CHUNK;
        if is_due { self.send_text() } else { Ok(()) }
    }

    fn send_text(&mut self) -> Result<(), Failure> {
        let unsent = &self.written[self.sent..];
        // A write may end in the middle of a character.
        self.is_text =
            self.is_text && !str::from_utf8(unsent).is_err_and(|error| error.error_len().is_some());
        if !self.is_text {
            return Ok(());
        }
        let text = unsent.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if text.is_empty() {
            return Ok(());
        }
        self.sent += text.len();
        self.chunks += 1;
        self.context.report(Report::Chunk(Part::text(text)))
    }

    /// `media_type` is for a result that is not text.
    pub fn finish(&mut self, media_type: Option<&str>) -> Result<Outcome, Failure> {
        self.send_text()?;
        if self.sent == self.written.len() {
            return Ok(Outcome::Completed(Vec::new()));
        }
        if self.sent > 0 {
            self.context.retract_output();
        }
        let file = Part::new(Content::Bytes(std::mem::take(&mut self.written)));
        Ok(Outcome::Completed(vec![Part { media_type: media_type.map(Into::into), ..file }]))
    }
}
