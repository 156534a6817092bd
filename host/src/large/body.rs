//! An HTTP body whose large frames wait in [`Outgoing`].

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

use super::outgoing::{Held, Outgoing};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub struct HeldBody<B> {
    outgoing: Arc<Outgoing>,
    /// Dropped at its end, with whatever buffer it has.
    source: Option<B>,
    ready: VecDeque<Ready>,
    reads_ahead: bool,
}

enum Ready {
    Data(Held),
    /// Trailers or an error.
    Last(Result<Frame<Bytes>, BoxError>),
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin> HeldBody<B> {
    /// Whether `body` may have a large frame at all.
    pub fn is_needed_for(body: &B) -> bool {
        body.size_hint().exact().is_none_or(|size| size >= Outgoing::MIN_SIZE as u64)
    }

    pub fn new(source: B, outgoing: Arc<Outgoing>) -> Self {
        let is_in_memory = source.size_hint().exact().is_some();
        let mut body = Self { outgoing, source: Some(source), ready: VecDeque::new(), reads_ahead: false };
        if is_in_memory {
            // Now, since a body isn't polled until its receiver has room.
            let _ = body.read_source(&mut Context::from_waker(Waker::noop()));
        }
        body
    }

    /// For gRPC, whose encoder keeps its own copy of a message until its end has been read. Any other
    /// source might then wait for a turn at the store, and keep that while its client stalls.
    pub fn reading_ahead(self, reads_ahead: bool) -> Self {
        Self { reads_ahead, ..self }
    }

    /// Takes one frame from the source, and gives its size.
    fn read_source(&mut self, cx: &mut Context<'_>) -> Poll<usize> {
        let Some(source) = &mut self.source else { return Poll::Ready(0) };
        let frame = ready!(Pin::new(source).poll_frame(cx)).map(|frame| frame.map_err(Into::into));
        let last = match frame.map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) => {
                let size = data.len();
                self.ready.push_back(Ready::Data(self.outgoing.hold(data)));
                return Poll::Ready(size);
            }
            Some(Ok(Err(trailers))) => Some(Ok(trailers)),
            Some(Err(error)) => Some(Err(error)),
            None => None,
        };
        self.ready.extend(last.map(Ready::Last));
        self.source = None;
        Poll::Ready(0)
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin> Body for HeldBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        loop {
            match self.ready.pop_front() {
                Some(Ready::Last(last)) => return Poll::Ready(Some(last)),
                Some(Ready::Data(mut held)) => {
                    let Some(block) = held.next() else { continue };
                    self.ready.push_front(Ready::Data(held));
                    return Poll::Ready(Some(block.map(Frame::data).map_err(Into::into)));
                }
                None if self.source.is_none() => return Poll::Ready(None),
                None => {
                    if ready!(self.read_source(cx)) >= Outgoing::MIN_SIZE && self.reads_ahead {
                        let _ = self.read_source(cx);
                    }
                }
            }
        }
    }

    fn size_hint(&self) -> SizeHint {
        let size = |ready: &Ready| match ready {
            Ready::Data(held) => held.size_left() as u64,
            Ready::Last(_) => 0,
        };
        // Only a body that has a length of its own may be given one.
        match self.source.as_ref().and_then(|source| source.size_hint().exact()) {
            Some(unread) => SizeHint::with_exact(unread + self.ready.iter().map(size).sum::<u64>()),
            None => SizeHint::default(),
        }
    }
}
