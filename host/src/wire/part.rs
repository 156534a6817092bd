//! Parts in A2A 1.0's JSON form.

use std::fmt;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, SeqAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::{Content, Json, Part};

pub const MAX_PARTS: usize = 10_000;

/// A `message` field as a part: a string is text, and other JSON is data.
pub fn message_part(message: Option<Json>) -> Result<Part, String> {
    match message {
        None => Ok(Part::text("")),
        Some(json) if json.as_str().starts_with('"') => serde_json::from_str::<String>(json.as_str())
            .map(Part::text)
            .map_err(|error| format!("message: {error}")),
        Some(json) => Ok(Part::new(Content::Data(json))),
    }
}

pub struct PartsOut<'a>(pub &'a [Part]);

impl Serialize for PartsOut<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(PartOut))
    }
}

pub struct PartOut<'a>(pub &'a Part);

impl Serialize for PartOut<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Part { content, media_type, name, extra } = self.0;
        let mut map = serializer.serialize_map(None)?;
        match content {
            Content::Text(text) => map.serialize_entry("text", text)?,
            Content::Data(json) => map.serialize_entry("data", json)?,
            Content::Bytes(bytes) => map.serialize_entry("raw", &BASE64_STANDARD.encode(bytes))?,
            Content::Url(url) => map.serialize_entry("url", url)?,
        }
        if let Some(media_type) = media_type {
            map.serialize_entry("mediaType", media_type)?;
        }
        if let Some(name) = name {
            map.serialize_entry("filename", name)?;
        }
        if let Some(extra) = extra {
            map.serialize_entry("metadata", extra)?;
        }
        map.end()
    }
}

/// A list of parts from a caller, refused as soon as it is too long.
pub struct PartsIn(pub Vec<Part>);

impl<'de> Deserialize<'de> for PartsIn {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for PartsIn {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a list of parts, like [{"text": "hello"}]"#)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(part) = list.next_element::<PartIn>()? {
            if self.0.len() == MAX_PARTS {
                return Err(de::Error::custom(format!("a message may have {MAX_PARTS} parts at most")));
            }
            self.0.push(part.try_into().map_err(de::Error::custom)?);
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = r#"a part, like {"text": "hello"}"#)]
struct PartIn {
    text: Option<String>,
    #[serde(default, deserialize_with = "keep_null")]
    data: Option<Json>,
    raw: Option<String>,
    url: Option<String>,
    #[serde(alias = "media_type")]
    media_type: Option<String>,
    filename: Option<String>,
    metadata: Option<Json>,
    file: Option<FileIn>,
}

/// A2A 0.3's file.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileIn {
    bytes: Option<String>,
    uri: Option<String>,
    #[serde(alias = "mime_type")]
    mime_type: Option<String>,
    name: Option<String>,
}

/// For a field in which `null` is a value like any other.
pub fn keep_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

impl TryFrom<PartIn> for Part {
    type Error = String;

    fn try_from(mut part: PartIn) -> Result<Self, String> {
        let file = part.file.unwrap_or_default();
        part.raw = part.raw.or(file.bytes);
        part.url = part.url.or(file.uri);
        part.media_type = part.media_type.or(file.mime_type);
        part.filename = part.filename.or(file.name);
        // Serialisers that write every field give `"data": null` beside the real content.
        let has_other = part.text.is_some() || part.raw.is_some() || part.url.is_some();
        let data = part.data.filter(|data| !has_other || data.as_str() != "null");
        let content = match (part.text, data, part.raw, part.url) {
            (Some(text), None, None, None) => Content::Text(text),
            (None, Some(data), None, None) => Content::Data(data),
            (None, None, Some(raw), None) => Content::Bytes(decode_base64(&raw, "raw")?),
            (None, None, None, Some(url)) => Content::Url(url),
            _ => return Err("a part needs exactly one of `text`, `data`, `raw` and `url`".into()),
        };
        if part.metadata.as_ref().is_some_and(|metadata| !metadata.is_object()) {
            return Err("a part's `metadata` must be an object".into());
        }
        Ok(Self { content, media_type: part.media_type, name: part.filename, extra: part.metadata })
    }
}

/// Protobuf's JSON allows either alphabet, with or without padding, and `base64` wraps its lines.
pub fn decode_base64(text: &str, field: &str) -> Result<Vec<u8>, String> {
    const ANY_PADDING: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let alphabet =
        if text.contains(['-', '_']) { &base64::alphabet::URL_SAFE } else { &base64::alphabet::STANDARD };
    let unwrapped: String = text.split_ascii_whitespace().collect();
    GeneralPurpose::new(alphabet, ANY_PADDING)
        .decode(unwrapped)
        .map_err(|error| format!("`{field}` is not base64: {error}"))
}
