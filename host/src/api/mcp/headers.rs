//! The headers that repeat parts of a 2026-07-28 request's body. A proxy may route by them, so they
//! must agree with it.

use axum::http::{HeaderMap, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::fault::{Fault, HEADER_MISMATCH, Result};
use super::server::Params;
use crate::model::{Json, attribute_text};
use crate::wire::jsonrpc::{Request, RpcError};

pub const VERSION: &str = "mcp-protocol-version";
/// Used only to tell one client's request ids from another's. No session state is stored.
pub const SESSION: &str = "mcp-session-id";
const METHOD: &str = "mcp-method";
const NAME: &str = "mcp-name";
const HEADER_KEYWORD: &str = "x-mcp-header";

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn check(headers: &HeaderMap, name: &str, expected: &str) -> Result<()> {
    let agrees = text(headers, name).is_some_and(|sent| {
        match sent.strip_prefix("=?base64?").and_then(|it| it.strip_suffix("?=")) {
            Some(encoded) => BASE64_STANDARD.decode(encoded).is_ok_and(|bytes| bytes == expected.as_bytes()),
            None => sent == expected,
        }
    });
    let why = || format!("the header {name} is missing, or differs from the body");
    if agrees { Ok(()) } else { Err(Fault::bad_request(RpcError::new(HEADER_MISMATCH, why()))) }
}

fn named<'a>(method: &str, params: &'a Params) -> Option<&'a String> {
    match method {
        "tools/call" | "prompts/get" => params.name.as_ref(),
        "resources/read" => params.uri.as_ref(),
        _ => None,
    }
}

pub fn check_standard(headers: &HeaderMap, method: &str, params: &Params) -> Result<()> {
    check(headers, METHOD, method)?;
    named(method, params).map_or(Ok(()), |name| check(headers, NAME, name))
}

/// The name and the text of each header that a tool's schema asks for.
fn argument_headers(schema: &Json, arguments: &Json) -> Vec<(String, String)> {
    if !schema.as_str().contains(HEADER_KEYWORD) {
        return Vec::new();
    }
    let schema: Value = schema.read().unwrap_or_default();
    let arguments: Value = arguments.read().unwrap_or_default();
    let mut pending = vec![(&schema, &arguments)];
    let mut found = Vec::new();
    while let Some((schema, value)) = pending.pop() {
        pending.extend(
            schema["properties"].as_object().into_iter().flatten().map(|(name, inner)| (inner, &value[name])),
        );
        if let Some(name) = schema[HEADER_KEYWORD].as_str().filter(|_| !value.is_null()) {
            found.push((format!("mcp-param-{}", name.to_lowercase()), attribute_text(value).into_owned()));
        }
    }
    found
}

pub fn check_arguments(headers: &HeaderMap, schema: &Json, arguments: &Json) -> Result<()> {
    argument_headers(schema, arguments).iter().try_for_each(|(name, text)| check(headers, name, text))
}

/// What a relay must send with a request that came without headers. `schema` is the called tool's.
pub fn headers_for(request: &Request, schema: Option<&Json>) -> HeaderMap {
    let params: Params = request.params().unwrap_or_default();
    let Some(version) = params.meta.as_ref().and_then(|meta| meta.version.clone()) else {
        return HeaderMap::new();
    };
    let name = named(&request.method, &params).map(|name| (NAME.to_owned(), name.clone()));
    let arguments =
        schema.zip(params.arguments.as_ref()).map(|(schema, given)| argument_headers(schema, given));
    let encoded = name
        .into_iter()
        .chain(arguments.unwrap_or_default())
        .map(|(name, text)| (name, format!("=?base64?{}?=", BASE64_STANDARD.encode(text))));
    let all = [(VERSION.to_owned(), version), (METHOD.to_owned(), request.method.clone())]
        .into_iter()
        .chain(encoded);
    all.filter_map(|(name, text)| Some((name.parse().ok()?, HeaderValue::try_from(text).ok()?))).collect()
}
