//! How a call's task is cancelled: by dropping the call or, for an older client over HTTP, by a
//! notification that names the request.

use super::headers::{self, SESSION};
use super::server::{Call, Server};
use crate::model::{Digest, Json, TaskId};
use crate::tasks::Watch;

pub enum Running<'a> {
    CancelsOnDrop(&'a Server, TaskId),
    Listed(&'a Server, Digest, &'a Watch),
    Done,
}

impl Server {
    fn session(&self) -> Option<&str> {
        self.headers.as_ref().and_then(|all| headers::text(all, SESSION))
    }

    fn call_key(&self, request_id: &Json) -> Digest {
        Digest::of(Json::of(&(&self.caller.id, &self.agent, self.session(), request_id)).as_str().as_bytes())
    }

    pub fn cancel_request(&self, request_id: &Json) {
        self.gateway.cancel_call(self.call_key(request_id), self.session().is_some());
    }
}

impl<'a> Running<'a> {
    pub fn new(call: &Call<'a>, watch: &'a Watch) -> Self {
        match &call.request.id {
            _ if watch.current().summary.state.is_settled() => Self::Done,
            _ if call.is_modern || call.server.drop_cancels => Self::CancelsOnDrop(call.server, watch.id()),
            Some(request_id) if call.server.headers.is_some() => {
                let key = call.server.call_key(request_id);
                call.server.gateway.list_call(key, watch);
                Self::Listed(call.server, key, watch)
            }
            _ => Self::Done,
        }
    }

    pub fn finish(self) {
        if let Self::Listed(server, key, watch) = &self {
            server.gateway.unlist_call(key, watch.id());
        }
        // Skips `drop`, which is only for abandoned calls. Nothing leaks, since `self` owns nothing.
        std::mem::forget(self);
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        match *self {
            Self::CancelsOnDrop(server, id) => {
                let gateway = server.gateway.clone();
                let caller = server.caller.clone();
                tokio::spawn(async move { gateway.cancel(&caller, id).await });
            }
            // A client may disconnect before its cancel notification arrives, so the call stays
            // listed until its task settles.
            Self::Listed(server, key, watch) => {
                let gateway = server.gateway.clone();
                let watch = watch.clone();
                tokio::spawn(async move {
                    drop(watch.settled().await);
                    gateway.unlist_call(&key, watch.id());
                });
            }
            Self::Done => {}
        }
    }
}
