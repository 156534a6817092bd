//! JSON-RPC 2.0 messages.

use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{keep_null, read_object, syntax};
use crate::model::Json;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
pub const TASK_FAILED: i32 = -32000;

/// The longest id, in bytes of JSON: 1KiB and a string's two quotes.
const MAX_ID: usize = 1024 + 2;

#[derive(Debug, PartialEq)]
pub enum Message {
    Request(Request),
    /// Its outcome is the `result` or the `error`.
    Response(Json, Result<Json, Json>),
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Request {
    /// A notification has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Json>,
    pub method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl RpcError {
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub fn with(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }
}

/// Input that is not a valid message: the id to respond with, and the error.
#[derive(Debug, PartialEq)]
pub struct Malformed(pub Json, pub RpcError);

impl Malformed {
    /// For input whose id is unknown. Its response has the id `null`.
    pub fn without_id(code: i32, why: impl Into<String>) -> Self {
        Self(Json::default(), RpcError::new(code, why))
    }

    pub fn empty_batch() -> Self {
        Self::without_id(INVALID_REQUEST, "the batch is empty")
    }

    /// For the `error` that [`split_batch`] gave for `text`.
    pub fn unreadable_batch(text: &str, error: &serde_json::Error) -> Self {
        if error.is_data() {
            return Self::without_id(INVALID_REQUEST, error.to_string());
        }
        Self::without_id(PARSE_ERROR, format!("the body is not valid JSON: {}", syntax::explain(text, error)))
    }
}

#[derive(Deserialize)]
struct Members {
    jsonrpc: Option<Json>,
    #[serde(default, deserialize_with = "keep_null")]
    id: Option<Json>,
    method: Option<Json>,
    params: Option<Json>,
    #[serde(default, deserialize_with = "keep_null")]
    result: Option<Json>,
    error: Option<Json>,
}

pub fn parse(text: &str) -> Result<Message, Malformed> {
    let Members { jsonrpc, id, method, params, result, error } = read_object(text).map_err(|why| {
        let is_json = serde_json::from_str::<de::IgnoredAny>(text).is_ok();
        Malformed::without_id(if is_json { INVALID_REQUEST } else { PARSE_ERROR }, why)
    })?;
    let is_usable = |id: &Json| id.as_str().len() <= MAX_ID && !id.as_str().starts_with(['{', '[', 't', 'f']);
    let invalid = |why: &str| {
        Err(Malformed(id.clone().filter(is_usable).unwrap_or_default(), RpcError::new(INVALID_REQUEST, why)))
    };
    if !id.as_ref().is_none_or(is_usable) {
        return invalid("`id` must be a number, or a string of up to 1KiB");
    }
    if jsonrpc.is_none_or(|version| version.as_str() != "\"2.0\"") {
        return invalid(r#"a JSON-RPC message needs "jsonrpc": "2.0""#);
    }
    match (method.map(|method| method.read::<String>()), result, error) {
        (Some(_), ..) if params.as_ref().is_some_and(|params| !params.as_str().starts_with(['{', '['])) => {
            invalid("`params` must be an object or an array")
        }
        (Some(Some(method)), ..) if !method.is_empty() => {
            Ok(Message::Request(Request { id, method, params }))
        }
        (Some(_), ..) => invalid("`method` must be a string that is not empty"),
        (None, _, Some(error)) if id.is_some() => Ok(Message::Response(id.unwrap_or_default(), Err(error))),
        (None, Some(result), _) if id.is_some() => Ok(Message::Response(id.unwrap_or_default(), Ok(result))),
        _ => invalid("a request needs a `method`, and a response an `id` with a `result` or an `error`"),
    }
}

impl Request {
    /// Absent params read as an empty object.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T, RpcError> {
        match &self.params {
            Some(params) if !params.is_object() => Err(RpcError::params("`params` must be an object")),
            params => read_object(params.as_ref().map_or("{}", Json::as_str)).map_err(RpcError::params),
        }
    }

    pub fn to_text(&self) -> String {
        versioned(self)
    }
}

/// `members` as a message on one line. In JSON, a line break can only be white space.
fn versioned(members: impl Serialize) -> String {
    let members = Json::of(&members);
    format!(r#"{{"jsonrpc":"2.0",{}"#, &members.as_str()[1..]).replace(['\r', '\n'], " ")
}

pub fn response(id: &Json, outcome: Result<impl Serialize, &RpcError>) -> String {
    #[derive(Serialize)]
    struct Response<'a, T> {
        id: &'a Json,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<T>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a RpcError>,
    }
    let error = outcome.as_ref().err().copied();
    versioned(Response { id, result: outcome.ok(), error })
}

pub fn error(id: &Json, error: &RpcError) -> String {
    response(id, Err::<(), _>(error))
}

pub fn notification(method: &str, params: impl Serialize) -> String {
    Request { id: None, method: method.into(), params: Some(Json::of(&params)) }.to_text()
}

/// The members of a JSON array, which is refused as soon as it has more than `limit`.
pub fn split_batch(text: &str, limit: usize) -> serde_json::Result<Vec<&str>> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let members = Batch(limit).deserialize(&mut deserializer)?;
    deserializer.end().map(|()| members)
}

struct Batch(usize);

impl<'de> DeserializeSeed<'de> for Batch {
    type Value = Vec<&'de str>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Batch {
    type Value = Vec<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a batch, which is a JSON array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = list.next_element::<&RawValue>()? {
            if members.len() == self.0 {
                let advice = "`limits.batch` in skep.toml allows more";
                return Err(de::Error::custom(format!("a batch may have {} members; {advice}", self.0)));
            }
            members.push(member.get());
        }
        Ok(members)
    }
}
