//! Passes MCP requests from stdio on to a gateway.

use std::time::Duration;

use anyhow::{Context, bail};
use async_trait::async_trait;
use futures_util::StreamExt;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, USER_AGENT};
use reqwest::{Method, Request};
use sse_stream::SseStream;
use tokio::sync::mpsc;
use url::Url;

use crate::api::mcp::{Transport, headers_for};
use crate::model::{Json, TaskId};
use crate::outbound::{self, Reach};
use crate::wire::jsonrpc::{self, INTERNAL_ERROR, Message, RpcError};
use crate::wire::object;

const RECONNECT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Relay {
    url: Url,
    headers: HeaderMap,
}

/// Tells the gateway of a request that was dropped, since an older one isn't cancelled by hanging up.
struct Unanswered<'a>(&'a Relay, Option<Json>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.1.take() {
            let request = self.0.request(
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
        let (scheme, base) =
            (if url.contains("://") { "" } else { "http://" }, url.trim().trim_end_matches('/'));
        let url = format!("{scheme}{}/mcp", base.trim_end_matches("/mcp")).parse();
        let mut headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            // It tells this relay's request ids from another's.
            (USER_AGENT, format!("skep-mcp/{}", TaskId::generate()).parse()?),
        ]);
        if let Some(key) = key {
            headers.insert(AUTHORIZATION, outbound::secret_header(&format!("Bearer {}", key.trim()))?);
        }
        Ok(Self { url: url.context("--url must be an address like http://127.0.0.1:10105")?, headers })
    }

    fn request(&self, method: Method, body: String) -> Request {
        let mut request = Request::new(method, self.url.clone());
        (*request.headers_mut(), *request.body_mut()) = (self.headers.clone(), Some(body.into()));
        request
    }

    /// Passes on what comes back, up to and with the response.
    async fn exchange(&self, request: Request, out: &mpsc::Sender<String>) -> anyhow::Result<()> {
        let response = outbound::send(request, Reach::Private)
            .await
            .context("can't reach the gateway; is it running at --url?")?;
        let is_response = |text: &str| matches!(jsonrpc::parse(text), Ok(Message::Response(..)));
        if response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
            let (status, text) = (response.status(), response.text().await?);
            if !is_response(&text) {
                bail!("the gateway answered {status}: {}", crate::model::text::shorten(&text, 500));
            }
            return Ok(out.send(text).await?);
        }
        let mut events = std::pin::pin!(SseStream::new(reqwest::Body::from(response)));
        while let Some(event) = events.next().await {
            let Some(text) = event?.data else { continue };
            let is_last = is_response(&text);
            out.send(text).await?;
            if is_last {
                return Ok(());
            }
        }
        bail!("the gateway hung up before it answered")
    }
}

#[async_trait]
impl Transport for Relay {
    async fn answer(&self, request: jsonrpc::Request, out: mpsc::Sender<String>) {
        let mut sent = self.request(Method::POST, request.to_text());
        sent.headers_mut().extend(headers_for(&request));
        let mut unanswered = Unanswered(self, request.id);
        let exchanged = self.exchange(sent, &out).await;
        if let (Some(id), Err(error)) = (unanswered.1.take(), exchanged) {
            // A closed channel means that stdout is.
            let _ = out.send(jsonrpc::error(&id, &RpcError::new(INTERNAL_ERROR, format!("{error:#}")))).await;
        }
    }

    async fn tell_changes(&self, out: mpsc::Sender<String>) {
        loop {
            // Requests report what is wrong with the gateway.
            let _ = self.exchange(self.request(Method::GET, String::new()), &out).await;
            tokio::time::sleep(RECONNECT).await;
        }
    }
}
