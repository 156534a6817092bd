//! Reads request bodies within limits of size, transfer rate and total memory.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::error::{HttpError, Result};
use crate::config::{Limits, Size, Span};
use crate::large::lane;
use crate::model::text;

/// After the first `read_timeout`, a body must arrive at this many bytes a second or more.
const MIN_RATE: f64 = 16_384.0;
/// Each request may buffer this many bytes without using the shared memory budget.
const UNMETERED_SIZE: usize = 16 << 10;
/// The shared memory budget holds this many bodies of the largest size.
const LARGEST_AT_ONCE: usize = 32;
/// The smallest shared memory budget, in bytes.
const MIN_BUDGET: usize = 256 << 20;
const KIB: usize = 1024;

pub struct Bodies {
    pub limit: Size,
    read_timeout: Span,
    /// The memory shared by all bodies that are being read, with one permit for each KiB.
    budget: Semaphore,
}

impl Bodies {
    pub fn new(limits: &Limits) -> Self {
        let budget = (limits.body.0 * LARGEST_AT_ONCE).max(MIN_BUDGET) / KIB;
        Self { limit: limits.body, read_timeout: limits.read_timeout, budget: Semaphore::new(budget) }
    }

    /// Reads `body` as text, whatever its declared type, and gives that to `parse`.
    pub async fn parse<T>(&self, body: Body, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T> {
        parse(&as_text(&self.read(body).await?)?).map_err(HttpError::invalid)
    }

    pub async fn read(&self, mut body: Body) -> Result<Vec<u8>> {
        self.check_size(announced_size(&body))?;
        let mut bytes = Vec::new();
        let began = Instant::now();
        let mut reserved = self.reserve(0)?;
        while let Some(data) = self.next_chunk(&mut body, began, bytes.len()).await? {
            let length = bytes.len() + data.len();
            self.check_size(length)?;
            if length > UNMETERED_SIZE {
                let needed_kib = (length - UNMETERED_SIZE) / KIB;
                let more = self.reserve(needed_kib - reserved.num_permits())?;
                reserved.merge(more);
            }
            bytes.extend_from_slice(&data);
        }
        lane::enter_for(bytes.len()).await;
        Ok(bytes)
    }

    /// The next chunk of a body that has sent `so_far` bytes since it `began`. Fails if it is too slow.
    pub async fn next_chunk(&self, body: &mut Body, began: Instant, so_far: usize) -> Result<Option<Bytes>> {
        if body.is_end_stream() {
            return Ok(None);
        }
        let frame = match body.frame().now_or_never() {
            Some(frame) => frame,
            None => {
                let earned = Duration::from_secs_f64(so_far as f64 / MIN_RATE);
                let due = Instant::now().min(began + earned) + self.read_timeout.0;
                timeout_at(due, body.frame()).await.map_err(|_| self.too_slow())?
            }
        };
        let frame = frame
            .transpose()
            .map_err(|error| HttpError::invalid(format!("the body can't be read: {error}")))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    fn check_size(&self, length: usize) -> Result<()> {
        if length > self.limit.0 {
            let text =
                format!("the body is larger than {}; `limits.body` in skep.toml allows more", self.limit);
            return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, text));
        }
        Ok(())
    }

    fn reserve(&self, kib: usize) -> Result<tokio::sync::SemaphorePermit<'_>> {
        self.budget.try_acquire_many(u32::try_from(kib).unwrap_or(u32::MAX)).map_err(|_| {
            HttpError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "too many large requests are arriving at once; try again later",
            )
        })
    }

    fn too_slow(&self) -> HttpError {
        let text = format!(
            "the body came too slowly: it may pause for {}, and must average 16KiB a second",
            self.read_timeout
        );
        HttpError::new(StatusCode::REQUEST_TIMEOUT, text)
    }
}

pub fn announced_size(body: &Body) -> usize {
    usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX)
}

pub fn as_text(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>> {
    text::decode(bytes).ok_or_else(|| HttpError::invalid("the body is not UTF-8; send JSON as UTF-8"))
}
