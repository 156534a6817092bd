//! JSON-RPC batches, which MCP had until 2025-03-26.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::model::Json;
use crate::wire::jsonrpc::{self, INTERNAL_ERROR, Malformed, Message, RpcError};

/// The versions that have batches.
pub const VERSIONS: [&str; 2] = ["2025-03-26", "2024-11-05"];
/// The limit on the total size of one batch's responses, in bytes.
const MAX_REPLY: usize = 64 << 20;

pub fn is_batch(text: &str) -> bool {
    text.trim_start().starts_with('[')
}

pub fn members(text: &str, limit: usize) -> Result<Vec<Result<Message, Malformed>>, Malformed> {
    match jsonrpc::split_batch(text, limit) {
        Ok(members) if members.is_empty() => Err(Malformed::empty_batch()),
        Ok(members) => Ok(members.into_iter().map(jsonrpc::parse).collect()),
        Err(error) => Err(Malformed::unreadable_batch(text, &error)),
    }
}

/// Counts the bytes of a batch's responses.
#[derive(Default)]
pub struct Budget(AtomicUsize);

impl Budget {
    /// `response`, or an error in its place once the batch has grown too large.
    pub fn admit(&self, id: &Json, response: String) -> String {
        let used_before = self.0.fetch_add(response.len(), Relaxed);
        if used_before + response.len() <= MAX_REPLY {
            return response;
        }
        jsonrpc::error(id, &RpcError::new(INTERNAL_ERROR, "it ran, but the batch's results pass 64MiB"))
    }
}

/// Absent if the batch held no request.
pub fn reply(responses: &[String]) -> Option<String> {
    (!responses.is_empty()).then(|| format!("[{}]", responses.join(",")))
}
