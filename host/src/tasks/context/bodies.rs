//! The responses that a turn has begun to receive. Before it pauses, the rest of each is read into the
//! journal, since its connection won't last and its request may not be safe to send again.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, Fuse};
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;

use crate::turn::CallResult;

type Body = BoxStream<'static, CallResult<Bytes>>;
type SharedBody = Mutex<Fuse<Body>>;

#[derive(Default)]
pub struct OpenBodies(Mutex<Vec<Weak<SharedBody>>>);

impl OpenBodies {
    /// Gives the body for the agent to read. If that drops it, nothing more of it is read.
    pub fn track(&self, body: Body) -> Body {
        let shared = Arc::new(Mutex::new(body.fuse()));
        let mut open = self.0.lock();
        open.retain(|body| body.strong_count() > 0);
        open.push(Arc::downgrade(&shared));
        reader(shared).boxed()
    }

    /// Reading a body is what records it.
    pub async fn read_to_end(&self) {
        let open = std::mem::take(&mut *self.0.lock());
        for body in open.iter().filter_map(Weak::upgrade) {
            reader(body).count().await;
        }
    }
}

fn reader(body: Arc<SharedBody>) -> impl Stream<Item = CallResult<Bytes>> {
    stream::poll_fn(move |cx| body.lock().poll_next_unpin(cx))
}
