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
        let mut in_hand = Vec::new();
        let (code, reason) = tokio::select! {
            end = reading => end,
            _ = self.write_until_failure(&mut in_hand) => return,
        };
        let closing = async {
            // After the peer's own close frame this fails, and the flush below still answers it.
            self.take_queued(&mut in_hand);
            self.feed(&mut in_hand).await;
            let _ = self.sink.feed(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
            self.sink.close().await
        };
        let _ = timeout(CLOSE_TIMEOUT, closing).await;
    }

    async fn write_until_failure(&mut self, in_hand: &mut Vec<Unsent>) -> Option<()> {
        let mut pings = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        loop {
            tokio::select! {
                _ = pings.tick() => {
                    timeout(PEER_TIMEOUT, self.sink.feed(Message::Ping(Default::default()))).await.ok()?.ok()?;
                }
                Some(text) = self.replies.recv() => in_hand.push(Unsent::new(self.outgoing.hold(text))),
                Some(held) = self.pushed.recv() => in_hand.push(Unsent::new(held)),
            }
            self.take_queued(in_hand);
            let written = async {
                self.feed(in_hand).await?;
                self.sink.flush().await.ok()
            };
            timeout(PEER_TIMEOUT, written).await.ok()??;
        }
    }

    /// So that many messages go out in one write.
    fn take_queued(&mut self, in_hand: &mut Vec<Unsent>) {
        let replies = std::iter::from_fn(|| self.replies.try_recv().ok()).take(MAX_UNSENT);
        let pushed = std::iter::from_fn(|| self.pushed.try_recv().ok()).take(MAX_UNSENT);
        in_hand.extend(replies.map(|text| self.outgoing.hold(text)).chain(pushed).map(Unsent::new));
    }

    /// A large message goes in fragments, since the socket copies each frame whole. If this is dropped
    /// half-way, `in_hand` has what is left.
    async fn feed(&mut self, in_hand: &mut Vec<Unsent>) -> Option<()> {
        for Unsent { held, has_begun } in in_hand.iter_mut() {
            while held.size_left() > 0 {
                std::future::poll_fn(|cx| self.sink.poll_ready_unpin(cx)).await.ok()?;
                let block = held.next()?.ok()?;
                let kind = if std::mem::replace(has_begun, true) { Data::Continue } else { Data::Text };
                let frame = Frame::message(block, OpCode::Data(kind), held.size_left() == 0);
                self.sink.start_send_unpin(Message::Frame(frame)).ok()?;
            }
        }
        in_hand.clear();
        Some(())
    }
}

struct Unsent {
    held: Held,
    has_begun: bool,
}

impl Unsent {
    fn new(held: Held) -> Self {
        Self { held, has_begun: false }
    }
}
