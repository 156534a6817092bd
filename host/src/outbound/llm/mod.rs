//! A client for OpenAI's chat-completions and embeddings APIs.

mod body;
mod calls;
mod deltas;
mod forward;
mod merge;
mod message;
mod retry;
mod stream;

use std::collections::BTreeMap;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Response};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::time::Instant;

pub use self::forward::Forwarded;
use self::stream::Chunks;
use super::{OutboundError, Reach, Result};
use crate::config::{Model, SecretSource, Size};
use crate::model::{Json, Trace, Usage, text};

const MAX_ERROR: Size = Size(64 << 10);
/// A server's error message is shortened to this length.
const MAX_ERROR_TEXT: usize = 2000;

/// The values of `finish_reason` that mean a complete reply.
const FINISHED: [&str; 11] = [
    "stop",
    "tool_calls",
    "tool_call",
    "tool_use",
    "function_call",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
    "complete",
    "completed",
];

/// A `finish_reason` that contains one of these means that a content filter stopped the reply.
const FILTERED: [&str; 7] = ["filter", "safety", "refusal", "prohibited", "blocklist", "recitation", "spii"];

#[derive(Clone, Copy, PartialEq)]
pub enum Endpoint {
    Chat,
    Embeddings,
}

impl Endpoint {
    fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Embeddings => "embeddings",
        }
    }

    /// Its name in traces.
    pub fn operation(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Embeddings => "embeddings",
        }
    }
}

pub struct Chat<'a> {
    pub model: &'a Model,
    pub endpoint: Endpoint,
    /// The request's fields. The operator's model takes the place of any that they name.
    pub fields: &'a BTreeMap<String, Json>,
    pub stream: bool,
    pub limit: Size,
    pub trace: Option<Trace>,
}

#[derive(Debug)]
pub struct ChatError {
    pub cause: OutboundError,
    /// Whether the server is at fault rather than the request, so that a fallback may succeed.
    pub is_down: bool,
}

impl ChatError {
    /// Whether the call timed out. The model has then used tokens all the same.
    pub fn was_late(&self) -> bool {
        matches!(self.cause, OutboundError::TooSlow(_))
    }

    fn down(why: String) -> Self {
        Self { cause: OutboundError::Failed(why), is_down: true }
    }

    fn refused(why: String) -> Self {
        Self { cause: OutboundError::Failed(why), is_down: false }
    }
}

impl From<OutboundError> for ChatError {
    fn from(cause: OutboundError) -> Self {
        use OutboundError::{Failed, TooSlow, Unreachable};
        Self { is_down: matches!(cause, Unreachable(_) | TooSlow(_) | Failed(_)), cause }
    }
}

/// Follows a reply as it arrives. An error ends the call.
pub trait Listener: Send {
    /// This many more bytes are being kept.
    fn hold(&mut self, bytes: usize) -> Result<()>;

    fn text(&mut self, text: &str) -> Result<()>;

    /// The tokens of the call so far. A later report replaces an earlier one.
    fn usage(&mut self, _: Usage) {}
}

type Message = Map<String, Value>;

#[derive(Deserialize)]
struct Completion {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    message: Option<Message>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

/// Parses a reply that is not streamed, and reports its usage. Fails if it holds an error.
fn first_choice(body: &[u8], listener: &mut impl Listener) -> Result<Option<Choice>, ChatError> {
    let Completion { choices, usage, error } = serde_json::from_slice(body).map_err(malformed)?;
    report_usage(usage, listener);
    let choice = choices.into_iter().flatten().next();
    if let Some(error) = error.as_ref().or(choice.as_ref().and_then(|choice| choice.error.as_ref())) {
        return Err(ChatError::down(error_text(error)));
    }
    Ok(choice)
}

fn report_usage(usage: Option<Value>, listener: &mut impl Listener) {
    let Some(usage) = usage else { return };
    let count = |names: [&str; 2]| names.iter().find_map(|name| usage[name].as_u64()).unwrap_or(0);
    let input = count(["prompt_tokens", "input_tokens"]);
    let mut output = count(["completion_tokens", "output_tokens"]);
    // Some servers count a model's thinking only in the total.
    output = output.max(usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(input));
    if input > 0 || output > 0 {
        listener.usage(Usage { input, output, estimated: 0 });
    }
}

fn malformed(why: impl std::fmt::Display) -> ChatError {
    ChatError::down(format!("its reply is not a chat completion: {}", text::shorten(&why.to_string(), 200)))
}

/// OpenAI sends an object with a `message`, Gemini a list of them, and some other servers a string.
fn error_text(error: &Value) -> String {
    let message = error["message"].as_str().or(error[0]["error"]["message"].as_str());
    let text = message.or(error.as_str()).map_or_else(|| error.to_string(), Into::into);
    text::shorten(&text, MAX_ERROR_TEXT).into_owned()
}

/// Redacts secrets from an error, since a server may quote the key that it rejects.
fn without_secrets(model: &Model, mut error: ChatError) -> ChatError {
    if let OutboundError::Failed(why) = &mut error.cause {
        for secret in model.secrets() {
            *why = why.replace(&secret, "…");
        }
    }
    error
}

impl Chat<'_> {
    /// Returns the reply's message.
    pub async fn run(self, listener: &mut impl Listener) -> Result<Json, ChatError> {
        let replied = super::within(self.model.timeout, async {
            let response = self.send().await?;
            if super::is_event_stream(&response) {
                self.read_stream(response, listener).await
            } else {
                self.read_whole(response, listener).await
            }
        });
        replied.await.map(|message| Json::of(&message)).map_err(|error| without_secrets(self.model, error))
    }

    fn request(&self, key: Option<&str>, asks_for_usage: bool) -> Result<Request> {
        let mut url = self.model.url.0.clone();
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/{}", self.endpoint.path()));

        let mut request = Request::new(Method::POST, url);
        *request.body_mut() = Some(body::write(self, asks_for_usage).into());
        *request.headers_mut() = self.model.headers.clone();
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        super::inject_trace(self.trace.as_ref(), request.headers_mut());
        if let Some(key) = key {
            request.headers_mut().insert(AUTHORIZATION, super::secret_header(&format!("Bearer {key}"))?);
        }
        Ok(request)
    }

    async fn send(&self) -> Result<Response, ChatError> {
        let key = self.model.key().map(SecretSource::read).transpose();
        let key = key.map_err(ChatError::refused)?;
        let key = key.as_deref();
        let deadline = Instant::now() + self.model.timeout.0;
        let mut tries = 0;
        let mut asks_for_usage = self.stream;
        loop {
            tries += 1;
            let (error, delay) = match super::send(self.request(key, asks_for_usage)?, Reach::Private).await {
                Ok(response) if response.status().is_success() => return Ok(response),
                // A strict server refuses the field that asks for a stream's usage.
                Ok(response) if asks_for_usage && matches!(response.status().as_u16(), 400 | 422) => {
                    asks_for_usage = false;
                    continue;
                }
                Ok(response) => refusal(response, tries).await,
                Err(error @ OutboundError::Unreachable(_)) => (error.into(), retry::backoff(tries)),
                Err(error) => return Err(error.into()),
            };
            match delay.filter(|delay| Instant::now() + *delay < deadline) {
                Some(delay) => tokio::time::sleep(delay).await,
                None => return Err(error),
            }
        }
    }

    async fn read_whole(
        &self,
        response: Response,
        listener: &mut impl Listener,
    ) -> Result<Message, ChatError> {
        let body = super::read_body(response, self.limit, |bytes| listener.hold(bytes)).await?;
        let choice = first_choice(&body, listener)?;
        let Choice { message, finish_reason, .. } = choice.ok_or_else(|| malformed("it has no message"))?;
        if let Some(reason) = &finish_reason
            && !reason.is_empty()
        {
            self.check_finish(reason)?;
        }
        let message = message::for_agent(message.ok_or_else(|| malformed("it has no message"))?);
        if let Some(text) = message.get("content").and_then(Value::as_str).filter(|text| !text.is_empty()) {
            listener.text(text)?;
        }
        Ok(message)
    }

    async fn read_stream(
        &self,
        response: Response,
        listener: &mut impl Listener,
    ) -> Result<Message, ChatError> {
        let mut chunks = Chunks::new(response, self.limit);
        while let Some(chunk) = chunks.next(listener).await? {
            if let Some(reason) = chunk.finish_reason {
                self.check_finish(&reason)?;
            }
        }
        Ok(message::for_agent(chunks.take_message()))
    }

    /// Fails if the reply was cut short, since the message has no field that would tell the agent so.
    fn check_finish(&self, reason: &str) -> Result<(), ChatError> {
        let is_set = |name: &&str| self.fields.get(*name).is_some_and(|limit| limit.as_str() != "null");
        match reason.to_lowercase().as_str() {
            reason if FINISHED.contains(&reason) => Ok(()),
            // The agent asked for no more than this.
            "length" | "max_tokens" if body::TOKEN_LIMITS.iter().any(is_set) => Ok(()),
            "length" | "max_tokens" | "model_length" => Err(ChatError::refused(
                "it ran out of tokens; send less, or allow more in its [llm] table, \
                 with `options = { max_tokens = 8192 }`"
                    .into(),
            )),
            reason if FILTERED.iter().any(|word| reason.contains(word)) => {
                Err(ChatError::refused("its content filter stopped the reply".into()))
            }
            _ => Err(ChatError::down(format!(
                "its reply was cut short, for the reason {}",
                text::quoted(reason)
            ))),
        }
    }
}

/// The error, and how long to wait if another try may help.
async fn refusal(response: Response, tries: u32) -> (ChatError, Option<std::time::Duration>) {
    let status = response.status();
    let headers = response.headers().clone();
    let body = super::read_body(response, MAX_ERROR, |_| Ok(())).await.unwrap_or_default();
    let error = match serde_json::from_slice::<Value>(&body) {
        Ok(json) => json.get("error").unwrap_or(&json).clone(),
        Err(_) => String::from_utf8_lossy(&body).trim().into(),
    };
    let cause = OutboundError::Failed(format!("it answered {status}: {}", error_text(&error)));
    (ChatError { cause, is_down: retry::is_outage(status) }, retry::delay(status, &headers, &error, tries))
}
