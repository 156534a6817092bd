//! MCP's requests as typed values.

use axum::http::StatusCode;

use super::fault::{Fault, Result};
use super::server::Params;
use crate::model::Json;
use crate::model::text::quoted;
use crate::wire::Input;
use crate::wire::jsonrpc::{METHOD_NOT_FOUND, Request, RpcError};

const MAX_URI: usize = 8192;

pub enum Operation {
    Initialize {
        wanted_version: Option<String>,
    },
    Discover,
    /// An older request that needs nothing done, such as `ping`.
    Acknowledge,
    List {
        list: List,
        cursor: Option<String>,
    },
    CallTool(ToolCall),
    ReadResource {
        uri: String,
    },
    GetPrompt {
        name: String,
        arguments: Option<Json>,
    },
    Complete,
    /// Asks for notifications of changes to these kinds of thing.
    Listen {
        kinds: Vec<&'static str>,
    },
}

pub struct ToolCall {
    pub name: String,
    /// The error goes back as the tool's result, so that the model can correct its call.
    pub input: std::result::Result<Input, String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

#[derive(Clone, Copy)]
enum Method {
    Initialize,
    Discover,
    Acknowledge,
    List(List),
    CallTool,
    ReadResource,
    GetPrompt,
    Complete,
    Listen,
}

/// The kinds of thing whose changes a client can be told of.
pub const KINDS: [&str; 3] = ["tools", "prompts", "resources"];

pub fn has_method(name: &str) -> bool {
    Method::parse(name).is_some()
}

pub fn is_list_method(name: &str) -> bool {
    matches!(Method::parse(name), Some(Method::List(_)))
}

impl List {
    /// The field that holds its entries, in a result and in an agent's card.
    pub fn field(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
            Self::Prompts => "prompts",
        }
    }
}

impl Method {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "tools/call" => Self::CallTool,
            "tools/list" => Self::List(List::Tools),
            "resources/list" => Self::List(List::Resources),
            "resources/templates/list" => Self::List(List::Templates),
            "prompts/list" => Self::List(List::Prompts),
            "resources/read" => Self::ReadResource,
            "prompts/get" => Self::GetPrompt,
            "completion/complete" => Self::Complete,
            "server/discover" => Self::Discover,
            "subscriptions/listen" => Self::Listen,
            "initialize" => Self::Initialize,
            "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => {
                Self::Acknowledge
            }
            _ => return None,
        })
    }

    fn is_legacy_only(self) -> bool {
        matches!(self, Self::Initialize | Self::Acknowledge)
    }
}

impl Operation {
    /// Takes what it needs out of `params`.
    pub fn read(request: &Request, params: &mut Params, is_modern: bool) -> Result<Self> {
        let method = Method::parse(&request.method).filter(|method| !(is_modern && method.is_legacy_only()));
        Ok(match method.ok_or_else(|| unknown_method(&request.method, is_modern))? {
            Method::Initialize => Self::Initialize { wanted_version: params.protocol_version.take() },
            Method::Discover => Self::Discover,
            Method::Acknowledge => Self::Acknowledge,
            Method::List(list) => {
                Self::List { list, cursor: params.cursor.take().filter(|cursor| !cursor.is_empty()) }
            }
            Method::CallTool => Self::CallTool(ToolCall::read(request, params)?),
            Method::ReadResource => {
                let uri = params.uri.take().filter(|uri| uri.len() <= MAX_URI);
                let why = "the resource's `uri` is missing, or longer than 8KiB";
                Self::ReadResource { uri: uri.ok_or_else(|| Fault::params(why))? }
            }
            Method::GetPrompt => Self::GetPrompt {
                name: params.name.take().unwrap_or_default(),
                arguments: params.arguments.take(),
            },
            Method::Complete => Self::Complete,
            Method::Listen => {
                let wanted = params.notifications.take().ok_or_else(cannot_listen)?;
                let is_wanted = |kind: &&str| wanted[format!("{kind}ListChanged")] == true;
                Self::Listen { kinds: KINDS.into_iter().filter(is_wanted).collect() }
            }
        })
    }
}

impl ToolCall {
    pub fn read(request: &Request, params: &mut Params) -> Result<Self> {
        let name = params.name.take().ok_or_else(|| Fault::params("the tool's `name` is missing"))?;
        let input = Input::of_tool_call(request.params.as_ref().unwrap_or(&Json::default()));
        Ok(Self { name, input })
    }
}

pub fn cannot_listen() -> Fault {
    Fault::params("listening takes `notifications`, and Accept: text/event-stream")
}

fn unknown_method(name: &str, is_modern: bool) -> Fault {
    let text = format!("{} is not a method of this version of MCP", quoted(name));
    let status = if is_modern { StatusCode::NOT_FOUND } else { StatusCode::OK };
    Fault { error: RpcError::new(METHOD_NOT_FOUND, text), status }
}
