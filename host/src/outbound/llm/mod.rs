//! A client for OpenAI's chat-completions API.

mod deltas;
mod retry;

use std::collections::BTreeMap;

use futures_util::StreamExt;
use http_body_util::Limited;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Response};
use serde::Deserialize;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::Instant;

use self::deltas::Deltas;
use super::{OutboundError, Reach, Result};
use crate::config::{Model, Size};
use crate::model::{Json, Trace, text};

const MAX_ERROR: Size = Size(64 << 10);
/// A stream wraps each token in some hundreds of bytes.
const STREAM_OVERHEAD: usize = 4;

pub struct Chat<'a> {
    pub model: &'a Model,
    /// The request's fields. The operator's model takes the place of any that they name.
    pub fields: BTreeMap<String, Json>,
    pub stream: bool,
    pub limit: Size,
    pub trace: Option<Trace>,
}

/// Follows a reply as it arrives. An error ends the call.
pub trait Listener: Send {
    /// This many more bytes are about to be kept.
    fn hold(&mut self, bytes: usize) -> Result<()>;

    fn text(&mut self, text: &str) -> Result<()>;
}

#[derive(Deserialize)]
struct Completion {
    choices: Option<Vec<Choice>>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    message: Json,
    finish_reason: Option<String>,
}

fn malformed(why: impl std::fmt::Display) -> OutboundError {
    OutboundError::Failed(format!(
        "its reply is not a chat completion: {}",
        text::shorten(&why.to_string(), 200)
    ))
}

/// OpenAI sends an object with a `message`, and some other servers a string.
fn error_text(error: &Value) -> String {
    let text = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), Into::into);
    text::shorten(&text, 2000).into_owned()
}

impl Chat<'_> {
    /// Returns the reply's message.
    pub async fn run(self, listener: &mut impl Listener) -> Result<Json> {
        let key = self.model.key_env.as_ref().map(|variable| variable.read()).transpose();
        let key = key.map_err(OutboundError::Failed)?;
        let replied = super::within(self.model.timeout, async {
            let response = self.send(key.as_deref()).await?;
            let kind = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
            if kind.starts_with(b"text/event-stream") {
                self.read_stream(response, listener).await
            } else {
                self.read_whole(response, listener).await
            }
        });
        // A server may quote the key that it turns down.
        match (replied.await, key) {
            (Err(OutboundError::Failed(why)), Some(key)) => {
                Err(OutboundError::Failed(why.replace(&key, "…")))
            }
            (replied, _) => replied,
        }
    }

    fn request(&self, key: Option<&str>) -> Result<Request> {
        let mut url = self.model.url.0.clone();
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let ours = [("model", Json::of(&self.model.model)), ("stream", Json::of(&self.stream))];
        let mut fields: BTreeMap<_, _> = self.fields.iter().map(|(name, value)| (&**name, value)).collect();
        fields.remove("stream_options");
        fields.extend(ours.iter().map(|(name, value)| (*name, value)));

        let mut request = Request::new(Method::POST, url);
        *request.body_mut() = Some(Json::of(&fields).into_string().into());
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        super::carry(self.trace.as_ref(), request.headers_mut());
        if let Some(key) = key {
            request.headers_mut().insert(AUTHORIZATION, super::secret_header(&format!("Bearer {key}"))?);
        }
        Ok(request)
    }

    async fn send(&self, key: Option<&str>) -> Result<Response> {
        let (mut tries, deadline) = (0, Instant::now() + self.model.timeout.0);
        loop {
            tries += 1;
            let (error, pause) = match super::send(self.request(key)?, Reach::Private).await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => refusal(response, tries).await,
                Err(error @ OutboundError::Unreachable(_)) => (error, retry::backoff(tries)),
                Err(error) => return Err(error),
            };
            match pause.filter(|pause| Instant::now() + *pause < deadline) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(error),
            }
        }
    }

    async fn read_whole(&self, response: Response, listener: &mut impl Listener) -> Result<Json> {
        let body = super::read_body(response, self.limit, |bytes| listener.hold(bytes)).await?;
        let Completion { choices, error } = serde_json::from_slice(&body).map_err(malformed)?;
        if let Some(error) = error {
            return Err(OutboundError::Failed(error_text(&error)));
        }
        let choice = choices.into_iter().flatten().next().filter(|choice| choice.message.is_object());
        let Choice { message, finish_reason } = choice.ok_or_else(|| malformed("it has no message"))?;
        self.check_finish(finish_reason.as_deref())?;
        if let Some(text) = message.field::<String>("content").filter(|text| !text.is_empty()) {
            listener.text(&text)?;
        }
        Ok(message)
    }

    async fn read_stream(&self, response: Response, listener: &mut impl Listener) -> Result<Json> {
        let body = Limited::new(reqwest::Body::from(response), self.limit.0 * STREAM_OVERHEAD);
        let body = http_body_util::BodyExt::map_err(body, |error| match error.downcast::<reqwest::Error>() {
            Ok(error) => OutboundError::from(*error),
            Err(_) => OutboundError::TooLarge(self.limit),
        });
        let (mut events, mut deltas) = (std::pin::pin!(SseStream::new(body)), Deltas::default());
        while let Some(event) = events.next().await {
            let data = match event {
                Ok(event) => event.data.unwrap_or_default(),
                Err(sse_stream::Error::Body(error)) => {
                    return Err(error.downcast().map_or_else(malformed, |error| *error));
                }
                Err(error) => return Err(malformed(error)),
            };
            match data.trim() {
                "" => {}
                "[DONE]" => {
                    deltas.finish_reason.get_or_insert_default();
                    break;
                }
                chunk => deltas.add(chunk, self.limit, listener)?,
            }
        }
        self.check_finish(Some(deltas.finish_reason.as_deref().ok_or_else(broke_off)?))?;
        Ok(deltas.into_message())
    }

    /// A message has no place to say that it is incomplete, so it must not pass for whole.
    fn check_finish(&self, reason: Option<&str>) -> Result<()> {
        let has_own_limit =
            ["max_tokens", "max_completion_tokens"].iter().any(|field| self.fields.contains_key(*field));
        Err(OutboundError::Failed(match reason {
            Some("content_filter") => "its content filter stopped the reply".into(),
            Some("length") if !has_own_limit => {
                "it ran out of tokens; send less, or set `max_tokens` to accept a cut reply".into()
            }
            _ => return Ok(()),
        }))
    }
}

fn broke_off() -> OutboundError {
    OutboundError::Failed("its reply broke off before the end".into())
}

/// The error, and how long to wait if another try may help.
async fn refusal(response: Response, tries: u32) -> (OutboundError, Option<std::time::Duration>) {
    let (status, headers) = (response.status(), response.headers().clone());
    let body = super::read_body(response, MAX_ERROR, |_| Ok(())).await.unwrap_or_default();
    let error = match serde_json::from_slice::<Value>(&body) {
        Ok(json) => json.get("error").unwrap_or(&json).clone(),
        Err(_) => String::from_utf8_lossy(&body).trim().into(),
    };
    let pause = retry::pause(status, &headers, &error, tries);
    (OutboundError::Failed(format!("it answered {status}: {}", error_text(&error))), pause)
}
