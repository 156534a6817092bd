//! How a call's task is cancelled: by dropping the call or, for an older client over HTTP, by a
//! notification that names the request.

use std::sync::LazyLock;

use dashmap::DashMap;

use super::headers::{self, SESSION};
use super::server::{Call, Server};
use crate::gateway::Watch;
use crate::model::{Digest, Json, TaskId};

/// Older clients' calls that are under way. Two that send no session id can share a key.
static CALLS: LazyLock<DashMap<Digest, Vec<TaskId>>> = LazyLock::new(DashMap::new);

pub enum Running<'a> {
    CancelsOnDrop(&'a Server, TaskId),
    Listed(Digest, &'a Watch),
    Done,
}

impl Server {
    fn call_key(&self, request_id: &Json) -> Digest {
        let client = self.headers.as_ref().and_then(|all| headers::text(all, SESSION));
        Digest::of(Json::of(&(&self.caller.id, &self.agent, client, request_id)).as_str().as_bytes())
    }

    /// Does nothing if the id could mean more than one call.
    pub fn cancel_request(&self, request_id: &Json) {
        if let Some([only]) = CALLS.get(&self.call_key(request_id)).as_deref().map(Vec::as_slice) {
            self.cancel_task(*only);
        }
    }

    fn cancel_task(&self, id: TaskId) {
        let (gateway, caller) = (self.gateway.clone(), self.caller.clone());
        tokio::spawn(async move { gateway.cancel(&caller, id).await });
    }
}

impl<'a> Running<'a> {
    pub fn new(call: &Call<'a>, watch: &'a Watch) -> Self {
        match &call.request.id {
            _ if watch.current().summary.state.is_settled() => Self::Done,
            _ if call.is_modern || call.server.drop_cancels => Self::CancelsOnDrop(call.server, watch.id()),
            Some(request_id) if call.server.headers.is_some() => {
                let key = call.server.call_key(request_id);
                CALLS.entry(key).or_default().push(watch.id());
                Self::Listed(key, watch)
            }
            _ => Self::Done,
        }
    }

    pub fn finish(self) {
        if let Self::Listed(key, watch) = &self {
            unlist(key, watch.id());
        }
        // It owns nothing, and its drop is for a call that was abandoned.
        std::mem::forget(self);
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        match self {
            Self::CancelsOnDrop(server, id) => server.cancel_task(*id),
            // Clients hang up as they cancel, so the notification may come second.
            Self::Listed(key, watch) => {
                let (key, watch) = (*key, watch.clone());
                tokio::spawn(async move {
                    drop(watch.settled().await);
                    unlist(&key, watch.id());
                });
            }
            Self::Done => {}
        }
    }
}

fn unlist(key: &Digest, id: TaskId) {
    CALLS.remove_if_mut(key, |_, tasks| {
        tasks.retain(|other| *other != id);
        tasks.is_empty()
    });
}
