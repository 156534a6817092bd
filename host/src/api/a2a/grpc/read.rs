//! Protobuf messages as typed requests. Protobuf writes an absent text as an empty one.

use a2a_pb::{self as pb, part};
use axum::http::HeaderMap;

use super::value;
use crate::api::a2a::error::{A2aError, Result};
use crate::api::a2a::incoming::extensions_turned_on;
use crate::api::a2a::operations::{ListRequest, Message, SendRequest, StateFilter};
use crate::api::query::idempotency_key;
use crate::model::text::given;
use crate::model::{A2aVersion, Content, Part, Webhook};

pub fn count(field: &str, number: Option<i32>) -> Result<Option<usize>> {
    let count = number.map(usize::try_from).transpose();
    count.map_err(|_| format!("{field} can't be negative").into())
}

pub fn send(request: pb::SendMessageRequest, headers: &HeaderMap) -> Result<SendRequest> {
    let options = request.configuration.unwrap_or_default();
    let sent = request.message.ok_or_else(|| A2aError::invalid("the request needs a `message`"))?;
    Ok(SendRequest {
        message: message(sent).map_err(|why| format!("message: {why}"))?,
        metadata: request.metadata.map(value::json_of_struct).transpose()?,
        accepted_output_modes: options.accepted_output_modes,
        webhook: options.task_push_notification_config.map(webhook),
        history_length: count("history_length", options.history_length)?,
        return_immediately: options.return_immediately,
        extensions: extensions_turned_on(headers),
        idempotency_key: idempotency_key(headers)?,
    })
}

/// The number of parts is limited before decoding, in [`super::cost`].
fn message(message: pb::Message) -> std::result::Result<Message, String> {
    if message.role() == pb::Role::Unspecified {
        return Err("`role` must be ROLE_USER".into());
    }
    let unless_empty = |list: Vec<String>| Some(list).filter(|list| !list.is_empty());
    Ok(Message {
        id: message.message_id,
        parts: message.parts.into_iter().map(part).collect::<std::result::Result<_, _>>()?,
        context_id: given(Some(message.context_id)),
        task_id: given(Some(message.task_id)),
        metadata: message.metadata.map(value::json_of_struct).transpose()?,
        reference_task_ids: unless_empty(message.reference_task_ids),
        extensions: unless_empty(message.extensions),
    })
}

fn part(part: pb::Part) -> std::result::Result<Part, String> {
    let content = match part.content.ok_or("a part needs one of `text`, `data`, `raw` and `url`")? {
        part::Content::Text(text) => Content::Text(text),
        part::Content::Raw(bytes) => Content::Bytes(bytes),
        part::Content::Url(url) => Content::Url(url),
        part::Content::Data(data) => Content::Data(value::json_of(&data)?),
    };
    Ok(Part {
        content,
        media_type: given(Some(part.media_type)),
        name: given(Some(part.filename)),
        extra: part.metadata.map(value::json_of_struct).transpose()?,
    })
}

pub fn webhook(config: pb::TaskPushNotificationConfig) -> Box<Webhook> {
    let authentication = config.authentication.map(|sent| {
        (given(Some(sent.scheme)).unwrap_or_else(|| "Bearer".into()), given(Some(sent.credentials)))
    });
    Box::new(Webhook {
        id: config.id,
        url: config.url,
        token: given(Some(config.token)),
        authentication,
        a2a: Some(A2aVersion::Current),
        ..Webhook::default()
    })
}

pub fn list(request: &pb::ListTasksRequest) -> Result<ListRequest> {
    let state = pb::TaskState::try_from(request.status)
        .map_err(|_| format!("status: {} is not a state", request.status))?;
    let millis = |time: prost_types::Timestamp| {
        let whole = u64::try_from(time.seconds).unwrap_or(0).saturating_mul(1000);
        whole.saturating_add(u64::try_from(time.nanos).unwrap_or(0) / 1_000_000).min(i64::MAX as u64)
    };
    Ok(ListRequest {
        context_id: given(Some(request.context_id.clone())),
        state: StateFilter::named(state.as_str_name())?,
        changed_since: request.status_timestamp_after.map_or(0, millis),
        page_size: count("page_size", request.page_size)?,
        page_token: given(Some(request.page_token.clone())),
        history_length: count("history_length", request.history_length)?.unwrap_or(0),
        include_artifacts: request.include_artifacts(),
    })
}
