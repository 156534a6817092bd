//! Passes MCP requests from stdio on to a gateway.

use std::time::Duration;

use anyhow::{Context, bail};
use async_trait::async_trait;
use futures_util::StreamExt;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use sse_stream::SseStream;
use tokio::sync::mpsc;
use url::Url;

use crate::api::mcp::{HEADER_MISMATCH, SESSION, Transport, headers_for};
use crate::model::{Json, TaskId};
use crate::outbound::{self, Reach};
use crate::wire::jsonrpc::{self, INTERNAL_ERROR, Message, RpcError};
use crate::wire::object;

const RECONNECT_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Relay {
    url: Url,
    headers: HeaderMap,
}

/// Sends `notifications/cancelled` if a request is dropped before its response. In older MCP versions,
/// closing the connection doesn't cancel a request.
struct CancelOnDrop<'a> {
    relay: &'a Relay,
    /// `None` for a notification, and once the request has finished.
    request_id: Option<Json>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.request_id.take() {
            let request = self.relay.request(
                Method::POST,
                jsonrpc::notification("notifications/cancelled", object().put("requestId", id)),
            );
            tokio::spawn(outbound::send(request, Reach::Private));
        }
    }
}

impl Relay {
    /// `url` is a gateway's, or that of one of its MCP endpoints.
    pub fn new(url: &str, key: Option<&str>) -> anyhow::Result<Self> {
        let scheme = if url.contains("://") { "" } else { "http://" };
        let base = url.trim().trim_end_matches('/');
        let url = format!("{scheme}{}/mcp", base.strip_suffix("/mcp").unwrap_or(base)).parse();
        let mut headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            // The session id keeps this relay's request ids apart from other relays'.
            (HeaderName::from_static(SESSION), TaskId::generate().to_string().parse()?),
        ]);
        if let Some(key) = key {
            headers.insert(AUTHORIZATION, outbound::secret_header(&format!("Bearer {}", key.trim()))?);
        }
        Ok(Self { url: url.context("--url must be an address like http://127.0.0.1:10105")?, headers })
    }

    fn request(&self, method: Method, body: String) -> Request {
        let mut request = Request::new(method, self.url.clone());
        *request.headers_mut() = self.headers.clone();
        *request.body_mut() = Some(body.into());
        request
    }

    async fn post(
        &self,
        request: &jsonrpc::Request,
        schema: Option<&Json>,
        out: &mpsc::Sender<String>,
    ) -> anyhow::Result<String> {
        let mut sent = self.request(Method::POST, request.to_text());
        sent.headers_mut().extend(headers_for(request, schema));
        self.exchange(sent, out).await
    }

    /// A tool may need arguments repeated as headers. If the gateway reports a header mismatch, this
    /// fetches the tool's schema and sends the request again.
    async fn forward(&self, request: &jsonrpc::Request, out: &mpsc::Sender<String>) -> anyhow::Result<()> {
        let mut response = self.post(request, None, out).await?;
        if let Ok(Message::Response(_, Err(error))) = jsonrpc::parse(&response)
            && error.field("code") == Some(HEADER_MISMATCH)
            && let Some(schema) = self.schema_of_tool(request, out).await
        {
            response = self.post(request, Some(&schema), out).await?;
        }
        Ok(out.send(response).await?)
    }

    async fn schema_of_tool(&self, call: &jsonrpc::Request, out: &mpsc::Sender<String>) -> Option<Json> {
        let params = call.params.as_ref()?;
        let name = params.field::<String>("name")?;
        let meta = params.field::<Json>("_meta")?;
        let mut cursor: Option<String> = None;
        loop {
            let params = Some(object().put("_meta", &meta).maybe("cursor", cursor).json());
            let list = jsonrpc::Request { id: call.id.clone(), method: "tools/list".into(), params };
            let response = self.post(&list, None, out).await.ok()?;
            let Message::Response(_, Ok(page)) = jsonrpc::parse(&response).ok()? else { return None };
            let tools: Vec<Json> = page.field("tools")?;
            if let Some(tool) = tools.iter().find(|tool| tool.field::<String>("name").as_ref() == Some(&name))
            {
                return tool.field("inputSchema");
            }
            cursor = Some(page.field("nextCursor")?);
        }
    }

    /// Passes on the notifications that come back, and returns the response.
    async fn exchange(&self, request: Request, out: &mpsc::Sender<String>) -> anyhow::Result<String> {
        let response = outbound::send(request, Reach::Private).await.with_context(|| {
            format!("can't reach a gateway at {}", self.url.origin().ascii_serialization())
        })?;
        let is_response = |text: &str| matches!(jsonrpc::parse(text), Ok(Message::Response(..)));
        if response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
            let status = response.status();
            let text = response.text().await?;
            if !is_response(&text) {
                bail!("the gateway answered {status}: {}", crate::model::text::shorten(&text, 500));
            }
            return Ok(text);
        }
        let mut events = std::pin::pin!(SseStream::new(reqwest::Body::from(response)));
        while let Some(event) = events.next().await {
            let Some(text) = event?.data else { continue };
            if is_response(&text) {
                return Ok(text);
            }
            out.send(text).await?;
        }
        bail!("the gateway hung up before it answered")
    }
}

#[async_trait]
impl Transport for Relay {
    async fn answer(&self, request: jsonrpc::Request, out: mpsc::Sender<String>) {
        let mut cancel_on_drop = CancelOnDrop { relay: self, request_id: request.id.clone() };
        let exchanged = self.forward(&request, &out).await;
        let request_id = cancel_on_drop.request_id.take();
        if let (Some(id), Err(error)) = (request_id, exchanged) {
            // This fails only if stdout is closed.
            let _ = out.send(jsonrpc::error(&id, &RpcError::new(INTERNAL_ERROR, format!("{error:#}")))).await;
        }
    }

    async fn notify_list_changes(&self, out: mpsc::Sender<String>) {
        loop {
            // Errors are ignored here, since the client's own requests will report them.
            let _ = self.exchange(self.request(Method::GET, String::new()), &out).await;
            tokio::time::sleep(RECONNECT_DELAY).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_name_the_gateway_or_an_endpoint() {
        for (given, path) in
            [("h:1", "/mcp"), (" http://h:1/mcp/ ", "/mcp"), ("h:1/agents/mcp/mcp", "/agents/mcp/mcp")]
        {
            assert_eq!(Relay::new(given, None).unwrap().url.as_str(), format!("http://h:1{path}"));
        }
    }
}
