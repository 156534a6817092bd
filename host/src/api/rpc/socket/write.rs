//! The sending half of a WebSocket.

use std::sync::Arc;
use std::time::Duration;

use futures_util::SinkExt;
use futures_util::stream::SplitSink;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval_at, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::frame::{CloseFrame, Frame};

use super::{CloseReason, PEER_TIMEOUT, WebSocket};
use crate::api::sse::HEARTBEAT;
use crate::large::{Held, Outgoing};

/// The capacity of each queue of outgoing messages. Senders wait while it is full, which bounds memory.
pub const MAX_UNSENT: usize = 8;
/// How long the remaining messages and the close frame get to be sent.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Writer {
    pub sink: SplitSink<WebSocket, Message>,
    pub outgoing: Arc<Outgoing>,
    /// Responses, and the updates that come before them.
    pub replies: mpsc::Receiver<String>,
    /// What subscriptions and served agents send, and large responses.
    pub pushed: mpsc::Receiver<Held>,
}

impl Writer {
    /// Writes messages and pings until `reading` ends, and then sends a close frame with its reason.
    pub async fn run(mut self, reading: impl Future<Output = CloseReason>) {
        let mut pending = Vec::new();
        let (code, reason) = tokio::select! {
            end = reading => end,
            _ = self.write_until_failure(&mut pending) => return,
        };
        let closing = async {
            // These writes fail if the peer has sent its own close frame. `close` still answers that.
            self.take_queued(&mut pending);
            self.feed(&mut pending).await;
            let _ = self.sink.feed(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
            self.sink.close().await
        };
        let _ = timeout(CLOSE_TIMEOUT, closing).await;
    }

    async fn write_until_failure(&mut self, pending: &mut Vec<Unsent>) -> Option<()> {
        let mut pings = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        loop {
            tokio::select! {
                _ = pings.tick() => {
                    timeout(PEER_TIMEOUT, self.sink.feed(Message::Ping(Default::default()))).await.ok()?.ok()?;
                }
                Some(text) = self.replies.recv() => pending.push(Unsent::new(self.outgoing.hold(text))),
                Some(held) = self.pushed.recv() => pending.push(Unsent::new(held)),
            }
            self.take_queued(pending);
            let written = async {
                self.feed(pending).await?;
                self.sink.flush().await.ok()
            };
            timeout(PEER_TIMEOUT, written).await.ok()??;
        }
    }

    /// Moves the queued messages to `pending`, so that they go out in one write.
    fn take_queued(&mut self, pending: &mut Vec<Unsent>) {
        let replies = std::iter::from_fn(|| self.replies.try_recv().ok()).take(MAX_UNSENT);
        let pushed = std::iter::from_fn(|| self.pushed.try_recv().ok()).take(MAX_UNSENT);
        pending.extend(replies.map(|text| self.outgoing.hold(text)).chain(pushed).map(Unsent::new));
    }

    /// A large message goes in fragments, since the socket copies each frame whole. If this is dropped
    /// half-way, `pending` has what is left.
    async fn feed(&mut self, pending: &mut Vec<Unsent>) -> Option<()> {
        for Unsent { held, has_begun } in pending.iter_mut() {
            while held.size_left() > 0 {
                std::future::poll_fn(|cx| self.sink.poll_ready_unpin(cx)).await.ok()?;
                let block = held.next()?.ok()?;
                let kind = if *has_begun { Data::Continue } else { Data::Text };
                *has_begun = true;
                let frame = Frame::message(block, OpCode::Data(kind), held.size_left() == 0);
                self.sink.start_send_unpin(Message::Frame(frame)).ok()?;
            }
        }
        pending.clear();
        Some(())
    }
}

/// A message, some of whose fragments may have been written.
struct Unsent {
    held: Held,
    has_begun: bool,
}

impl Unsent {
    fn new(held: Held) -> Self {
        Self { held, has_begun: false }
    }
}
