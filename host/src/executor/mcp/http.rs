//! rmcp's HTTP client, with the server's key read anew for each request.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
    StreamableHttpResponseLimits,
};
use sse_stream::Sse;

use crate::config::WebServer;
use crate::executor::outside::MAX_MESSAGE;
use crate::outbound;

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub struct KeyedClient {
    pub client: &'static reqwest::Client,
    pub server: Arc<WebServer>,
}

impl KeyedClient {
    /// While the key can't be read, the one from the start of the connection stays.
    fn with_key(&self, mut headers: Headers) -> Headers {
        let mut fresh = reqwest::header::HeaderMap::new();
        if outbound::add_bearer_token(self.server.key(), &mut fresh).is_ok() {
            headers.extend(fresh.iter().map(|(name, value)| (name.clone(), value.clone())));
        }
        headers
    }
}

impl StreamableHttpClient for KeyedClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        self.client.post_message(uri, message, session, auth, self.with_key(headers)).await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Outcome<StreamableHttpPostResponse> {
        let headers = self.with_key(headers);
        self.client.post_message_with_response_limits(uri, message, session, auth, headers, limits).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.client.delete_session(uri, session, auth, self.with_key(headers)).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxStream<'static, Result<Sse, SseError>>> {
        let headers = self.with_key(headers);
        self.client
            .get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, MAX_MESSAGE.0)
            .await
    }
}
