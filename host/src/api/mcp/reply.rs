//! MCP's results as typed values, and as JSON in either style.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::operation::List;
use super::server::versions;
use crate::model::{Json, Part, Record};
use crate::wire::content::{Blocks, block, contents, uri_of};
use crate::wire::{Fields, Object, object};

pub enum Reply {
    Initialized {
        version: &'static str,
    },
    Discovered,
    Acknowledged,
    Page {
        list: List,
        entries: Vec<Json>,
        next_cursor: Option<String>,
    },
    /// A completed task's output, as a tool's result.
    Tool {
        task: Arc<Record>,
        structured: Option<Json>,
        is_error: bool,
    },
    /// A message from the gateway itself, as a tool's result.
    ToolText {
        text: String,
        is_error: bool,
        task: Option<Arc<Record>>,
    },
    Resource {
        task: Arc<Record>,
        uri: String,
        media_type: Option<String>,
    },
    Prompt(Arc<Record>),
    InputRequired(Question),
    NoCompletions,
    /// With the `_meta` that names the subscription.
    ListenEnded(Json),
}

pub struct Question {
    pub task: Arc<Record>,
    pub input_requests: Json,
    pub request_state: String,
}

impl Reply {
    pub fn into_json(self, is_modern: bool) -> Json {
        // Only the modern style has a type of result.
        let complete = is_modern.then_some("complete");
        match self {
            Self::Initialized { version } => object()
                .put("protocolVersion", version)
                .put("capabilities", capabilities())
                .put("serverInfo", server_info())
                .json(),
            Self::Discovered => {
                let result =
                    object().put("supportedVersions", versions()).put("capabilities", capabilities());
                with_meta(uncached(result, true), Some("complete"), None)
            }
            Self::Acknowledged => object().json(),
            Self::Page { list, entries, next_cursor } => {
                let result = object().put(list.field(), entries).maybe("nextCursor", next_cursor);
                with_meta(uncached(result, is_modern), complete, None)
            }
            Self::Tool { task, structured, is_error } => {
                let result = object()
                    .put("content", Blocks(&task))
                    .put("isError", is_error)
                    .maybe("structuredContent", structured);
                with_meta(result, complete, Some(&task))
            }
            Self::ToolText { text, is_error, task } => {
                let text = Part::text(text);
                let result = object().put("content", [block(&text)]).put("isError", is_error);
                with_meta(result, complete, task.as_deref())
            }
            Self::Resource { task, uri, media_type } => {
                let empty = task.reply().is_empty().then(|| Part::text(""));
                let item =
                    |part| contents(part, uri_of(part).unwrap_or_else(|| uri.clone()), media_type.as_deref());
                let items: Vec<_> = task.reply().iter().chain(&empty).map(item).collect();
                with_meta(uncached(object().put("contents", items), is_modern), complete, Some(&task))
            }
            Self::Prompt(task) => {
                let messages: Vec<_> = task.reply().iter().map(prompt_message).collect();
                with_meta(object().put("messages", messages), complete, Some(&task))
            }
            Self::InputRequired(Question { task, input_requests, request_state }) => {
                let result = object().put("inputRequests", input_requests).put("requestState", request_state);
                with_meta(result, Some("input_required"), Some(&task))
            }
            Self::NoCompletions => {
                with_meta(object().put("completion", json!({ "values": [] })), complete, None)
            }
            Self::ListenEnded(meta) => object().put("resultType", "complete").put("_meta", meta).json(),
        }
    }
}

fn server_info() -> impl Serialize {
    object().put("name", "skep").put("version", env!("CARGO_PKG_VERSION"))
}

fn capabilities() -> Value {
    let changes = json!({ "listChanged": true });
    json!({ "tools": changes, "prompts": changes, "resources": changes, "completions": {} })
}

fn prompt_message(part: &Part) -> impl Serialize {
    let role = part.extra.as_ref().and_then(|extra| extra.field::<String>("role"));
    let role = if role.as_deref() == Some("assistant") { "assistant" } else { "user" };
    object().put("role", role).put("content", block(part))
}

/// Marks a result as not cacheable, since agents come and go and may answer differently each time.
fn uncached(result: Object<impl Fields>, is_modern: bool) -> Object<impl Fields> {
    result.maybe("ttlMs", is_modern.then_some(0)).maybe("cacheScope", is_modern.then_some("private"))
}

/// `task` is the one that made the result.
fn with_meta(result: Object<impl Fields>, result_type: Option<&str>, task: Option<&Record>) -> Json {
    let meta = object()
        .maybe("io.modelcontextprotocol/serverInfo", result_type.map(|_| server_info()))
        .maybe("_contextId", task.map(|task| task.summary.context()))
        .maybe("_taskId", task.map(|task| task.summary.id));
    let has_meta = result_type.is_some() || task.is_some();
    result.maybe("resultType", result_type).maybe("_meta", has_meta.then_some(meta)).json()
}
