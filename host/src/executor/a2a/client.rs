//! A2A's JSON-RPC binding, in 1.0 and 0.3, as a caller.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::Limited;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sse_stream::SseStream;

use super::card::Interface;
use super::reply::{Reply, Task};
use crate::config::{Span, WebServer};
use crate::executor::outside::{CHECK_TIME, MAX_MESSAGE, REFUSES_CREDENTIALS, UNREACHABLE};
use crate::model::A2aVersion::{Current, Legacy};
use crate::model::text::shorten;
use crate::model::{Json, Trace};
use crate::outbound::{self, OutboundError, Reach};
use crate::wire::a2a::Outgoing;
use crate::wire::{object, read_object};

pub const VERSION_HEADER: &str = "a2a-version";
/// For a request that starts no work.
const REQUEST_TIME: Span = Span::secs(30);
const MAX_ERROR_TEXT: usize = 2000;

pub struct Client {
    server: WebServer,
    interface: Interface,
}

#[derive(thiserror::Error, Debug)]
pub enum RpcFailure {
    /// Nothing was sent.
    #[error("{UNREACHABLE}: {0}")]
    Unreachable(String),
    /// It answered with a JSON-RPC error.
    #[error("{text}")]
    Error { code: i32, text: String },
    /// It answered with a status of the 400s, so it has done nothing.
    #[error("it answered {0}")]
    Refused(reqwest::StatusCode),
    /// It may have taken the request or not.
    #[error("{0}")]
    Unknown(String),
}

pub type Replies = BoxStream<'static, Result<Reply, RpcFailure>>;

#[derive(Deserialize)]
struct Envelope {
    result: Option<Json>,
    error: Option<ErrorIn>,
}

#[derive(Deserialize)]
struct ErrorIn {
    code: i32,
    message: String,
}

impl From<OutboundError> for RpcFailure {
    fn from(error: OutboundError) -> Self {
        match error {
            OutboundError::Unreachable(why) => Self::Unreachable(why),
            other => Self::Unknown(other.to_string()),
        }
    }
}

fn unreadable(why: impl std::fmt::Display) -> RpcFailure {
    RpcFailure::Unknown(format!("its reply is unreadable: {why}"))
}

fn result_in(text: &str) -> Result<Json, RpcFailure> {
    match read_object(text).map_err(unreadable)? {
        Envelope { error: Some(ErrorIn { code, message }), .. } => {
            Err(RpcFailure::Error { code, text: shorten(&message, MAX_ERROR_TEXT).into_owned() })
        }
        Envelope { result, .. } => result.ok_or_else(|| unreadable("it has no result")),
    }
}

async fn whole_result(response: Response) -> Result<Json, RpcFailure> {
    let status = response.status();
    let body = outbound::read_body(response, MAX_MESSAGE, |_| Ok(())).await?;
    match result_in(&String::from_utf8_lossy(&body)) {
        _ if matches!(status.as_u16(), 401 | 403) => Err(RpcFailure::Refused(status)),
        Err(RpcFailure::Unknown(_)) if status.is_client_error() => Err(RpcFailure::Refused(status)),
        Err(RpcFailure::Unknown(_)) if !status.is_success() => {
            Err(RpcFailure::Unknown(format!("it answered {status}")))
        }
        result => result,
    }
}

impl Client {
    pub fn new(server: WebServer, interface: Interface) -> Self {
        Self { server, interface }
    }

    /// The failure, for a caller to read.
    pub fn explain(&self, failure: &RpcFailure) -> String {
        self.server.redact(&failure.to_string())
    }

    /// Asks for a task that it doesn't have, to see that it takes the gateway's requests.
    pub async fn check(&self) -> Result<(), String> {
        match outbound::within(CHECK_TIME, self.task(&uuid::Uuid::nil().to_string())).await {
            Ok(_) | Err(RpcFailure::Error { .. }) => Ok(()),
            Err(RpcFailure::Refused(status)) if matches!(status.as_u16(), 401 | 403) => {
                Err(REFUSES_CREDENTIALS.into())
            }
            Err(failure) => Err(format!("a request to the path in its card failed: {failure}")),
        }
    }

    /// The replies end when the task settles, or before if the agent doesn't stream.
    pub async fn send(&self, message: Outgoing<'_>, trace: Option<&Trace>) -> Result<Replies, RpcFailure> {
        let Interface { version, streams, .. } = self.interface;
        let method = if streams {
            ("SendStreamingMessage", "message/stream")
        } else {
            ("SendMessage", "message/send")
        };
        // So that the task's id comes at once, and can be stored.
        let at_once = if version == Current {
            json!({ "returnImmediately": true })
        } else {
            json!({ "blocking": false })
        };
        let params = object()
            .put("message", message.json(version))
            .maybe("configuration", (!streams).then_some(at_once));
        let response = self.post(method, params.maybe("tenant", self.tenant()), trace).await?;
        if !outbound::is_event_stream(&response) {
            let reply = Reply::read(&whole_result(response).await?).map_err(unreadable);
            return Ok(stream::iter([reply]).boxed());
        }
        // A stream that passes this is cut, and its task is then polled.
        let body = Limited::new(reqwest::Body::from(response), MAX_MESSAGE.0);
        let body = http_body_util::BodyExt::map_err(body, |_| OutboundError::Failed(String::new()));
        let events = SseStream::new(body).map_err(|_| RpcFailure::Unknown("its stream broke off".into()));
        let replies = events.try_filter_map(async |event| {
            let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else { return Ok(None) };
            Reply::read(&result_in(&data)?).map(Some).map_err(unreadable)
        });
        Ok(replies.boxed())
    }

    pub async fn task(&self, id: &str) -> Result<Task, RpcFailure> {
        self.request(("GetTask", "tasks/get"), object().put("id", id).maybe("tenant", self.tenant())).await
    }

    pub async fn cancel(&self, id: &str) -> Result<Task, RpcFailure> {
        self.request(("CancelTask", "tasks/cancel"), object().put("id", id).maybe("tenant", self.tenant()))
            .await
    }

    pub fn can_list(&self) -> bool {
        self.interface.version != Legacy
    }

    /// The task that a message began, among the latest of its context.
    pub async fn find(&self, context: &str, message_id: &str) -> Option<Task> {
        #[derive(Deserialize)]
        struct Page {
            tasks: Vec<Task>,
        }
        let params = object().put("contextId", context).put("pageSize", 100).put("historyLength", 1000);
        let page: Page = self.request(("ListTasks", ""), params.maybe("tenant", self.tenant())).await.ok()?;
        page.tasks.into_iter().find(|task| task.has_received(message_id))
    }

    fn tenant(&self) -> Option<&str> {
        self.interface.tenant.as_deref()
    }

    async fn request<T: DeserializeOwned>(
        &self,
        method: (&str, &str),
        params: impl Serialize,
    ) -> Result<T, RpcFailure> {
        let answering = async { whole_result(self.post(method, params, None).await?).await };
        read_object(outbound::within(REQUEST_TIME, answering).await?.as_str()).map_err(unreadable)
    }

    /// `method` is its name in 1.0, and in 0.3.
    async fn post(
        &self,
        method: (&str, &str),
        params: impl Serialize,
        trace: Option<&Trace>,
    ) -> Result<Response, RpcFailure> {
        let (method, version) =
            if self.interface.version == Current { (method.0, "1.0") } else { (method.1, "0.3") };
        let body =
            object().put("jsonrpc", "2.0").put("id", 1).put("method", method).put("params", params).json();
        let mut request = Request::new(Method::POST, self.interface.url.clone());
        *request.body_mut() = Some(body.into_string().into());
        let headers = request.headers_mut();
        *headers = outbound::headers_for(&self.server).await?;
        headers.insert(VERSION_HEADER, HeaderValue::from_static(version));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        outbound::inject_trace(trace, headers);
        Ok(outbound::send(request, Reach::Private).await?)
    }
}
