//! Answers one MCP request, whichever transport brought it.

use std::sync::Arc;

use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::fault::{Fault, Result, UNSUPPORTED_VERSION};
use super::headers;
use super::operation::Operation;
use super::reply::Reply;
use crate::gateway::Gateway;
use crate::model::Trace;
use crate::model::text::quoted;
use crate::model::{Caller, Json};
use crate::wire::jsonrpc::{self, Request, RpcError};

pub const MODERN: &str = "2026-07-28";
/// The newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Clone)]
pub struct Server {
    pub gateway: Arc<Gateway>,
    pub caller: Arc<Caller>,
    /// The one agent that it serves. Without one it serves all that the caller may use.
    pub agent: Option<String>,
    /// The request's headers. Present only on MCP's own HTTP transport, which must validate them.
    pub headers: Option<Arc<HeaderMap>>,
    /// Where notifications go, if the transport can carry them.
    pub updates: Option<mpsc::Sender<String>>,
    /// Whether dropping a call means to cancel it in either style, as on stdio.
    pub drop_cancels: bool,
}

/// The params that any request may have.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params {
    #[serde(rename = "_meta", default)]
    pub meta: Option<Meta>,
    pub name: Option<String>,
    pub uri: Option<String>,
    pub arguments: Option<Json>,
    pub cursor: Option<String>,
    pub request_state: Option<String>,
    pub input_responses: Option<Json>,
    pub notifications: Option<Value>,
    pub protocol_version: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<String>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<Json>,
    #[serde(rename = "progressToken")]
    pub progress_token: Option<Json>,
    pub traceparent: Option<Value>,
    pub tracestate: Option<Value>,
}

impl Meta {
    pub fn trace(&self) -> Option<Trace> {
        Trace::read(|name| {
            let value = if name == "traceparent" { &self.traceparent } else { &self.tracestate };
            value.as_ref()?.as_str()
        })
    }
}

pub struct Call<'a> {
    pub server: &'a Server,
    pub request: &'a Request,
    pub params: Params,
    pub meta: Meta,
    pub is_modern: bool,
}

impl Server {
    pub fn new(gateway: Arc<Gateway>, caller: Arc<Caller>) -> Self {
        Self { gateway, caller, agent: None, headers: None, updates: None, drop_cancels: false }
    }

    pub(super) fn read<'a>(&'a self, request: &'a Request) -> Result<Call<'a>> {
        let mut params: Params = request.params()?;
        let meta = params.meta.take().unwrap_or_default();
        let is_modern = self.check_version(request, &params, &meta)?;
        Ok(Call { server: self, request, params, meta, is_modern })
    }

    pub async fn answer(&self, request: &Request) -> Result<Json> {
        let mut call = self.read(request)?;
        let operation = Operation::read(request, &mut call.params, call.is_modern)?;
        Ok(call.run(operation).await?.into_json(call.is_modern))
    }

    /// Validates the protocol version. Returns whether the request is in the 2026-07-28 style.
    fn check_version(&self, request: &Request, params: &Params, meta: &Meta) -> Result<bool> {
        let in_header = self.headers.as_ref().and_then(|all| headers::text(all, headers::VERSION));
        let is_legacy = |version: &str| LEGACY.contains(&version);
        let stated = meta.version.as_deref();
        if stated.is_none() && (in_header.is_none_or(is_legacy) || params.protocol_version.is_some()) {
            return Ok(false);
        }
        if let (Some(all), Some(stated)) = (&self.headers, stated) {
            headers::check(all, headers::VERSION, stated)?;
        }
        if let Some(version) =
            stated.or(in_header).filter(|version| *version != MODERN && !is_legacy(version))
        {
            let error = RpcError::new(UNSUPPORTED_VERSION, format!("MCP {} is not served", quoted(version)));
            return Err(Fault::bad_request(
                error.with(json!({ "supported": versions(), "requested": version })),
            ));
        }
        if stated.is_some_and(is_legacy) {
            return Ok(false);
        }
        if stated.is_none() || !meta.capabilities.as_ref().is_some_and(Json::is_object) {
            let text = "`_meta` needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities";
            return Err(Fault::bad_request(RpcError::params(text)));
        }
        if let Some(all) = &self.headers {
            headers::check_standard(all, &request.method, params)?;
        }
        Ok(true)
    }

    pub async fn notify(&self, method: &str, params: impl Serialize) {
        let text = jsonrpc::notification(method, params);
        if let Some(updates) = &self.updates {
            // A closed channel means that the request is being dropped.
            let _ = updates.send(text).await;
        }
    }
}

pub fn versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

impl Call<'_> {
    async fn run(&self, operation: Operation) -> Result<Reply> {
        // The rarer operations are boxed, so that a tool call's future stays small.
        match operation {
            Operation::CallTool(call) => self.call_tool(call).await,
            Operation::List { list, cursor } => Box::pin(self.list(list, cursor.as_deref())).await,
            Operation::ReadResource { uri } => Box::pin(self.read_resource(uri)).await,
            Operation::GetPrompt { name, arguments } => Box::pin(self.get_prompt(&name, arguments)).await,
            Operation::Listen { kinds } => Box::pin(self.listen(&kinds)).await,
            Operation::Complete => Ok(Reply::NoCompletions),
            Operation::Discover => Ok(Reply::Discovered),
            Operation::Acknowledge => Ok(Reply::Acknowledged),
            Operation::Initialize { wanted_version } => {
                let wanted = LEGACY.into_iter().find(|version| wanted_version.as_deref() == Some(version));
                Ok(Reply::Initialized { version: wanted.unwrap_or(LEGACY[0]) })
            }
        }
    }
}
