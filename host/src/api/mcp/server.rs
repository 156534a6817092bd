//! Answers one MCP request, whichever transport brought it.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::fault::{Fault, Result, UNSUPPORTED_VERSION};
use super::headers;
use crate::gateway::Gateway;
use crate::model::Trace;
use crate::model::text::quoted;
use crate::model::{Caller, Json, Summary};
use crate::wire::jsonrpc::{self, METHOD_NOT_FOUND, Request, RpcError};
use crate::wire::{Fields, Object, object};

pub const MODERN: &str = "2026-07-28";
/// The newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const LISTS: [&str; 4] = ["tools/list", "resources/list", "resources/templates/list", "prompts/list"];
const LEGACY_ONLY: [&str; 5] =
    ["initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"];
const OTHERS: [&str; 6] = [
    "tools/call",
    "resources/read",
    "prompts/get",
    "completion/complete",
    "server/discover",
    "subscriptions/listen",
];

pub fn has_method(method: &str) -> bool {
    LISTS.iter().chain(&LEGACY_ONLY).chain(&OTHERS).any(|known| *known == method)
}

#[derive(Clone)]
pub struct Server {
    pub gateway: Arc<Gateway>,
    pub caller: Arc<Caller>,
    /// The one agent that it serves. Without one it serves all that the caller may use.
    pub agent: Option<String>,
    /// Present on MCP's own HTTP transport, which has rules for them.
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
    protocol_version: Option<String>,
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
            if name == "traceparent" { &self.traceparent } else { &self.tracestate }.as_ref()?.as_str()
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

fn info() -> impl Serialize {
    object().put("name", "skep").put("version", env!("CARGO_PKG_VERSION"))
}

impl Server {
    pub fn new(gateway: Arc<Gateway>, caller: Arc<Caller>) -> Self {
        Self { gateway, caller, agent: None, headers: None, updates: None, drop_cancels: false }
    }

    pub(super) fn read<'a>(&'a self, request: &'a Request) -> Result<Call<'a>> {
        let mut params: Params = request.params()?;
        let meta = params.meta.take().unwrap_or_default();
        let is_modern = self.settle_version(request, &params, &meta)?;
        Ok(Call { server: self, request, params, meta, is_modern })
    }

    pub async fn answer(&self, request: &Request) -> Result<Json> {
        let call = self.read(request)?;
        match request.method.as_str() {
            "tools/call" => call.call_tool().await,
            _ => Box::pin(call.answer_other()).await,
        }
    }

    /// Says whether the request is in the 2026-07-28 style.
    fn settle_version(&self, request: &Request, params: &Params, meta: &Meta) -> Result<bool> {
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
        self.headers.iter().try_for_each(|all| headers::check_standard(all, &request.method, params))?;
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

fn versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

impl Call<'_> {
    async fn answer_other(&self) -> Result<Json> {
        let (method, changes) = (self.request.method.as_str(), json!({ "listChanged": true }));
        let capabilities =
            json!({ "tools": changes, "prompts": changes, "resources": changes, "completions": {} });
        Ok(match method {
            _ if LISTS.contains(&method) => self.list(method).await?,
            "resources/read" => self.read_resource().await?,
            "prompts/get" => self.get_prompt().await?,
            "completion/complete" => self.result(object().put("completion", json!({ "values": [] })), None),
            "subscriptions/listen" => self.listen().await?,
            "server/discover" => {
                let found = object().put("supportedVersions", versions()).put("capabilities", capabilities);
                stamped(found.put("ttlMs", 0).put("cacheScope", "private"), Some("complete"), None)
            }
            "initialize" if !self.is_modern => {
                let wanted = LEGACY
                    .into_iter()
                    .find(|version| self.params.protocol_version.as_deref() == Some(version));
                object()
                    .put("protocolVersion", wanted.unwrap_or(LEGACY[0]))
                    .put("capabilities", capabilities)
                    .put("serverInfo", info())
                    .json()
            }
            _ if LEGACY_ONLY.contains(&method) && !self.is_modern => object().json(),
            _ => {
                let error = RpcError::new(
                    METHOD_NOT_FOUND,
                    format!("{} is not a method of this version of MCP", quoted(method)),
                );
                return Err(Fault {
                    error,
                    status: if self.is_modern { StatusCode::NOT_FOUND } else { StatusCode::OK },
                });
            }
        })
    }

    /// `task` is the one that made the result.
    pub fn result(&self, result: Object<impl Fields>, task: Option<&Summary>) -> Json {
        stamped(result, self.is_modern.then_some("complete"), task)
    }

    /// Agents come and go and may answer anew each time, so nothing stays fresh.
    pub fn cacheable(&self, result: Object<impl Fields>, task: Option<&Summary>) -> Json {
        self.result(
            result
                .maybe("ttlMs", self.is_modern.then_some(0))
                .maybe("cacheScope", self.is_modern.then_some("private")),
            task,
        )
    }
}

/// Only the modern style has a `kind` of result.
pub fn stamped(result: Object<impl Fields>, kind: Option<&str>, task: Option<&Summary>) -> Json {
    let meta = object().maybe("io.modelcontextprotocol/serverInfo", kind.map(|_| info()));
    let meta =
        meta.maybe("_contextId", task.map(Summary::context)).maybe("_taskId", task.map(|task| task.id));
    result.maybe("resultType", kind).maybe("_meta", (kind.is_some() || task.is_some()).then_some(meta)).json()
}
