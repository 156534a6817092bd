//! How a call's task is cancelled: by dropping the call or, for an older client over HTTP, by a
//! notification that names the request.

use std::sync::LazyLock;

use axum::http::header;
use dashmap::DashMap;

use super::server::{Call, Server};
use crate::gateway::Watch;
use crate::model::{Json, TaskId};

/// Older clients' calls that are under way. With no sessions, two clients of one caller can share a key.
static CALLS: LazyLock<DashMap<String, Vec<TaskId>>> = LazyLock::new(DashMap::new);

pub enum Running<'a> {
    CancelsOnDrop(&'a Server, TaskId),
    Listed(String, TaskId),
    Done,
}

impl Server {
    fn call_key(&self, request_id: &Json) -> String {
        let program = self.headers.as_ref().and_then(|all| all.get(header::USER_AGENT)?.to_str().ok());
        Json::of(&(&self.caller.id, &self.agent, program, request_id)).into_string()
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
    pub fn new(call: &Call<'a>, watch: &Watch) -> Self {
        match &call.request.id {
            _ if watch.current().summary.state.is_settled() => Self::Done,
            _ if call.is_modern || call.server.drop_cancels => Self::CancelsOnDrop(call.server, watch.id()),
            Some(request_id) if call.server.headers.is_some() => {
                let key = call.server.call_key(request_id);
                CALLS.entry(key.clone()).or_default().push(watch.id());
                Self::Listed(key, watch.id())
            }
            _ => Self::Done,
        }
    }

    pub fn finish(self) {
        if matches!(self, Self::CancelsOnDrop(..)) {
            // It owns nothing, and its drop would only cancel.
            std::mem::forget(self);
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        match self {
            Self::CancelsOnDrop(server, id) => server.cancel_task(*id),
            Self::Listed(key, id) => drop(CALLS.remove_if_mut(key, |_, tasks| {
                tasks.retain(|other| other != id);
                tasks.is_empty()
            })),
            Self::Done => {}
        }
    }
}
