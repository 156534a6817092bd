//! CloudEvents in the JSON format and in HTTP's binary mode. The SDK validates the attributes, and the
//! data passes as raw bytes, which the SDK would parse and print again.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::part::decode_base64;
use super::read_object;
use crate::config::EventMode;
use crate::model::text::{quoted, shorten};
use crate::model::{Attributes, Content, Data, Event, Json, Part, Published, attribute_text};

pub const STRUCTURED: &str = "application/cloudevents+json";
pub const BATCH: &str = "application/cloudevents-batch+json";

const MAX_ATTRIBUTES: usize = 64;
const MAX_ATTRIBUTES_SIZE: usize = 16 << 10;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

/// A media type without its parameters, in lower case.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}

fn is_text(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.starts_with("text/") || essence.ends_with("xml")
}

/// Corrects the ways in which well-known senders depart from the specification.
fn normalize(attributes: &mut Attributes) {
    // Google writes `methodName` in the JSON format, and `ce-methodname` in headers.
    let capitalized: Vec<_> =
        attributes.keys().filter(|name| name.contains(char::is_uppercase)).cloned().collect();
    for name in capitalized {
        if !attributes.contains_key(&name.to_lowercase())
            && let Some(value) = attributes.remove(&name)
        {
            attributes.insert(name.to_lowercase(), value);
        }
    }
    // Azure sends these empty rather than leave them out, and some times in UTC with no zone.
    attributes
        .retain(|name, value| !(matches!(name.as_str(), "subject" | "dataschema" | "time") && value == ""));
    if let Some(Value::String(time)) = attributes.get_mut("time")
        && humantime::parse_rfc3339(&format!("{time}Z")).is_ok()
        && time.ends_with(|c: char| c.is_ascii_digit())
        && !time.contains('+')
    {
        time.push('Z');
    }
}

fn check(attributes: &Attributes) -> Result<(), String> {
    let size: usize = attributes.iter().map(|(name, value)| name.len() + attribute_text(value).len()).sum();
    if attributes.len() > MAX_ATTRIBUTES || size > MAX_ATTRIBUTES_SIZE {
        return Err(format!("an event may have {MAX_ATTRIBUTES} attributes, of 16KiB together, at most"));
    }
    for (name, value) in attributes {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if name.is_empty() || name == "data" || !name.chars().all(is_plain) {
            return Err(format!(
                "{} can't name an attribute; use lower-case letters and digits",
                quoted(name)
            ));
        }
        if !(value.is_string() || value.is_boolean() || value.is_i64()) {
            return Err(format!("the attribute {} must be a string, an integer or a boolean", quoted(name)));
        }
    }
    let text = |name| attributes.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
    if let Some(name) = ["specversion", "id", "source", "type"].into_iter().find(|name| text(*name).is_none())
    {
        return Err(format!("an event needs the attribute `{name}`, as a string that is not empty"));
    }
    if text("datacontenttype").is_some_and(|media_type| HeaderValue::from_str(media_type).is_err()) {
        return Err("`datacontenttype` must be a media type, like text/plain".into());
    }
    // The SDK wants a full URL, but Azure sends `#` and Google a name with no scheme.
    if attributes.get("dataschema").is_some_and(|schema| !schema.is_string()) {
        return Err("the attribute `dataschema` is not valid: it must be a URI".into());
    }
    // One at a time, since the SDK's errors don't name the attribute.
    let required = ["specversion", "id", "source", "type"].map(|name| (name, attributes[name].clone()));
    for name in ["specversion", "subject", "datacontenttype", "time"] {
        let Some(value) = attributes.get(name) else { continue };
        let event = required.iter().cloned().chain([(name, value.clone())]).collect();
        serde_json::from_value::<cloudevents::Event>(event).map_err(|error| match name {
            "time" => {
                "the attribute `time` is not valid: write it as in RFC 3339, like 2026-01-31T10:00:00Z".into()
            }
            _ => format!("the attribute `{name}` is not valid: {}", shorten(&error.to_string(), 200)),
        })?;
    }
    Ok(())
}

pub fn read_structured(text: &str) -> Result<Event, String> {
    let mut members: BTreeMap<String, Json> = read_object(text)?;
    members.retain(|_, value| value.as_str() != "null");
    let json = members.remove("data");
    let base64 = members.remove("data_base64");
    // An array, an object or an unreadable value is replaced by an empty array, which `check` rejects.
    let read =
        |json: Json| Some(json).filter(|it| !it.as_str().starts_with(['[', '{'])).and_then(|it| it.read());
    let mut attributes: Attributes = members
        .into_iter()
        .take(MAX_ATTRIBUTES + 1)
        .map(|(name, value)| (name, read(value).unwrap_or(Value::Array(Vec::new()))))
        .collect();
    normalize(&mut attributes);
    check(&attributes)?;
    let says_json = attributes.get("datacontenttype").and_then(Value::as_str).is_none_or(is_json);
    let data = match (json, base64) {
        (None, None) => Data::None,
        (Some(json), None) if says_json => Data::Json(json.into_string()),
        (Some(json), None) => json.read().map_or_else(|| Data::Json(json.as_str().into()), Data::Text),
        (None, Some(base64)) => {
            let text: String = base64.read().ok_or("`data_base64` must be a string")?;
            Data::Bytes(decode_base64(&text, "data_base64")?)
        }
        (Some(_), Some(_)) => return Err("an event has `data` or `data_base64`, not both".into()),
    };
    Ok(Event { attributes, data })
}

pub fn read_binary(headers: &HeaderMap, body: Vec<u8>) -> Result<Event, String> {
    let mut attributes = Attributes::new();
    for (header, value) in headers {
        let Some(name) = header.as_str().strip_prefix("ce-") else { continue };
        let bytes = value.as_bytes();
        let unquoted = bytes.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(bytes);
        let text = percent_decode(unquoted).decode_utf8();
        let text =
            text.map_err(|_| format!("the header {header} is not UTF-8; percent-encode it as UTF-8"))?;
        attributes.insert(name.to_owned(), text.into());
    }
    if let Some(media_type) = headers.get(CONTENT_TYPE) {
        attributes.insert("datacontenttype".into(), String::from_utf8_lossy(media_type.as_bytes()).into());
    }
    of_attributes(attributes, body)
}

/// An event in binary mode, once its attributes have been taken from the headers.
pub(super) fn of_attributes(mut attributes: Attributes, body: Vec<u8>) -> Result<Event, String> {
    normalize(&mut attributes);
    check(&attributes)?;
    let media_type = attributes.get("datacontenttype").and_then(Value::as_str);
    match data_of(media_type, body) {
        Data::Text(_) | Data::Bytes(_) if media_type.is_some_and(is_json) => {
            Err("the body is not valid JSON, as its Content-Type says; send the type that it has".into())
        }
        data => Ok(Event { attributes, data }),
    }
}

/// An event that has only data and its type. The `declared` type is kept only if the bytes fit it.
pub(super) fn of_any_bytes(declared: Option<&str>, bytes: Vec<u8>) -> Event {
    let declared =
        declared.filter(|it| is_usable_type(it) && !essence(it).starts_with("application/cloudevents"));
    let part = |content| Part { media_type: declared.map(Into::into), ..Part::new(content) };
    let content = match data_of(declared, bytes) {
        Data::None => return Event::default(),
        Data::Json(json) => {
            let event = Event { data: Data::Json(json), ..Event::default() };
            return event.with("datacontenttype", declared.unwrap_or("application/json"));
        }
        Data::Text(text) => Content::Text(text),
        Data::Bytes(bytes) if declared.is_some_and(|it| !is_json(it)) => Content::Bytes(bytes),
        Data::Bytes(bytes) => {
            String::from_utf8(bytes).map_or_else(|error| Content::Bytes(error.into_bytes()), Content::Text)
        }
    };
    carrying(Event::default(), part(content))
}

fn is_usable_type(media_type: &str) -> bool {
    (1..256).contains(&media_type.len()) && media_type.is_ascii() && !media_type.contains(char::is_control)
}

/// Data with no type is JSON if it reads as that, as in the JSON format.
fn data_of(media_type: Option<&str>, bytes: Vec<u8>) -> Data {
    if bytes.is_empty() {
        return Data::None;
    }
    match String::from_utf8(bytes) {
        Ok(text) if media_type.is_none_or(is_json) && serde_json::from_str::<IgnoredAny>(&text).is_ok() => {
            Data::Json(text)
        }
        Ok(text) if media_type.is_some_and(is_text) => Data::Text(text),
        Ok(text) => Data::Bytes(text.into_bytes()),
        Err(error) => Data::Bytes(error.into_bytes()),
    }
}

/// The event in the JSON format, on one line.
pub fn structured(event: &Event) -> String {
    let mut text = Json::of(&event.attributes).into_string();
    let (name, value) = match &event.data {
        Data::None => return text,
        Data::Json(json) => ("data", json.trim().replace(['\r', '\n'], " ")),
        Data::Text(text) => ("data", Json::of(text).into_string()),
        Data::Bytes(bytes) => ("data_base64", format!("\"{}\"", BASE64_STANDARD.encode(bytes))),
    };
    text.pop();
    text.extend([",\"", name, "\":", &value, "}"]);
    text
}

pub fn shared_structured(published: &Published) -> &str {
    published.encoded.get_or_init(|| structured(&published.event))
}

pub fn to_http(event: &Event, mode: EventMode) -> (HeaderMap, Vec<u8>) {
    let mut headers = HeaderMap::new();
    if mode == EventMode::Structured {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(STRUCTURED));
        return (headers, structured(event).into_bytes());
    }
    if matches!(event.data, Data::Json(_)) {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    for (name, value) in &event.attributes {
        let (name, value) = match (name.as_str(), attribute_text(value)) {
            ("datacontenttype", value) => (Ok(CONTENT_TYPE), value.into_owned()),
            (name, value) => {
                (HeaderName::try_from(format!("ce-{name}")), utf8_percent_encode(&value, ESCAPED).to_string())
            }
        };
        if let (Ok(name), Ok(value)) = (name, value.try_into()) {
            headers.insert(name, value);
        }
    }
    (headers, event.data.bytes().to_vec())
}

/// An event's data as an agent gets it.
pub fn parts_of(event: &Event) -> Vec<Part> {
    let media_type = event.get("datacontenttype").map(|media_type| media_type.into_owned());
    let by_type = match &event.data {
        Data::Bytes(bytes) if media_type.is_some() => &data_of(media_type.as_deref(), bytes.clone()),
        data => data,
    };
    vec![match by_type {
        Data::None => return Vec::new(),
        Data::Json(json) => Part::new(Content::Data(Json::parse(json.clone()).unwrap_or_default())),
        Data::Text(text) => Part::text(text),
        Data::Bytes(bytes) => Part { media_type, ..Part::new(Content::Bytes(bytes.clone())) },
    }]
}

/// `event`, with `part` as its data.
pub fn carrying(event: Event, part: Part) -> Event {
    let (data, usual) = match part.content {
        Content::Text(text) => (Data::Text(text), "text/plain"),
        Content::Data(json) => (Data::Json(json.into_string()), "application/json"),
        Content::Bytes(bytes) => (Data::Bytes(bytes), "application/octet-stream"),
        Content::Url(url) => (Data::Text(url), "text/uri-list"),
    };
    // The part's own media type must agree with the data on whether it is JSON, or readers would misparse it.
    let fits = |own: &String| is_usable_type(own) && is_json(own) == is_json(usual);
    let media_type = part.media_type.filter(|own| fits(own) && usual != "text/uri-list");
    Event { data, ..event }.with("datacontenttype", media_type.unwrap_or_else(|| usual.into()))
}
