//! A response's body is received as it arrives, whether or not the agent is reading it. So it holds its
//! connection only as long as its server takes, and all of it is in the journal before a pause.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Interruption, TurnContext};
use crate::turn::CallResult;

type Body = BoxStream<'static, CallResult<Bytes>>;

/// Gives the body for the agent to read. If that drops it, nothing more of it is received.
pub fn read_ahead(context: Arc<TurnContext>, mut body: Body) -> Body {
    // The queue is bounded by `limits.http_size`, and counts as the turn's memory.
    let (sender, mut queue) = mpsc::unbounded_channel();
    let lease = Arc::new(Mutex::new(context.new_lease()));
    let senders_lease = lease.clone();
    let receiving = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Some(chunk) = body.next().await {
            let charged = senders_lease.lock().charge(size_of_chunk(&chunk));
            if let Err(failure) = charged {
                context.interrupt(Interruption::Failed(failure));
                // To end here would pass a part of the body off as the whole.
                return std::future::pending().await;
            }
            let _ = sender.send(chunk);
        }
    }));
    let chunks = stream::poll_fn(move |cx| queue.poll_recv(cx)).inspect(move |chunk| {
        let _stops_when_dropped = &receiving;
        lease.lock().refund(size_of_chunk(chunk));
    });
    chunks.boxed()
}

fn size_of_chunk(chunk: &CallResult<Bytes>) -> usize {
    size_of_val(chunk) + chunk.as_ref().map_or(0, Bytes::len)
}
