//! A result's `structuredContent`. Some clients show their model nothing else, so it must hold the
//! whole result or be left out.

use super::declare::is_of_object;
use crate::model::{Content, Json, Part, Record, joined_text};
use crate::wire::content::STRUCTURED_CONTENT;
use crate::wire::{as_object, object};

/// Holds the rest of a result, beside the value that an output schema describes.
pub const OTHER_CONTENT: &str = "skep_other_content";

/// The result is not even of the type that its schema names. A client would throw it away.
pub struct Unfit;

pub fn of(record: &Record, schema: Option<&Json>, is_modern: bool) -> Result<Option<Json>, Unfit> {
    if let Some(stated) = record.work.output.metadata.get(STRUCTURED_CONTENT).filter(|it| it.is_object()) {
        return Ok(Some(stated.clone()));
    }
    let reply = record.reply();
    let artifacts = &record.work.output.artifacts;
    let data_index = reply.iter().rposition(|part| matches!(part.content, Content::Data(_)));
    let is_in_value = |index: usize, part: &Part| match (&part.content, data_index) {
        (Content::Text(text), Some(_)) => text.is_empty(),
        (Content::Text(_), None) => true,
        _ => data_index == Some(index),
    };
    let others =
        reply.iter().enumerate().filter(|(index, part)| !is_in_value(*index, part)).map(|(_, part)| part);
    let others: Vec<_> = others.chain(artifacts.iter().flat_map(|artifact| &artifact.parts)).collect();
    if schema.is_none() && !others.is_empty() {
        return Ok(None);
    }
    let value = match (data_index.map(|index| &reply[index].content), schema) {
        (Some(Content::Data(json)), _) => json.clone(),
        (_, Some(schema)) => text_as_value(reply, schema),
        (_, None) => return Ok(None),
    };
    if schema.and_then(|schema| schema.field::<String>("type")).is_some_and(|kind| !is_of_type(&value, &kind))
    {
        return Err(Unfit);
    }
    let wrapped = match schema {
        _ if is_modern && others.is_empty() => return Ok(Some(value)),
        Some(schema) if !is_of_object(schema) => object().put("value", value).json(),
        _ => as_object(&value),
    };
    if others.is_empty() {
        return Ok(Some(wrapped));
    }
    let mut fields = wrapped.fields();
    fields.insert(OTHER_CONTENT.into(), Json::of(&others.into_iter().map(summarize).collect::<Vec<_>>()));
    Ok(Some(Json::of(&fields)))
}

fn is_of_type(value: &Json, kind: &str) -> bool {
    match value.as_str().chars().next() {
        Some('{') => kind == "object",
        Some('[') => kind == "array",
        Some('"') => kind == "string",
        Some('t' | 'f') => kind == "boolean",
        Some('n') => kind == "null",
        _ => kind == "number" || kind == "integer",
    }
}

/// A schema promises structured content, even where the skill answers in text.
fn text_as_value(reply: &[Part], schema: &Json) -> Json {
    let is_string = schema.field::<String>("type").is_some_and(|kind| kind == "string");
    let text = joined_text(reply);
    Json::parse(text.to_string()).ok().filter(|_| !is_string).unwrap_or_else(|| Json::of(&text))
}

/// A file is only named, since a model can't read its bytes as text.
fn summarize(part: &Part) -> Json {
    match &part.content {
        Content::Data(json) => json.clone(),
        Content::Text(text) | Content::Url(text) => Json::of(text),
        Content::Bytes(bytes) => {
            let file =
                object().maybe("filename", part.name.as_ref()).maybe("mediaType", part.media_type.as_ref());
            file.put("bytes", bytes.len()).json()
        }
    }
}
