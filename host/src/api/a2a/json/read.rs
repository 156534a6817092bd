//! A method and its params as a typed request.

use std::time::UNIX_EPOCH;

use axum::http::HeaderMap;

use super::params::{self, Lookup, PushConfig};
use crate::api::a2a::error::{A2aError, Result};
use crate::api::a2a::incoming::extensions_turned_on;
use crate::api::a2a::operations::{ListRequest, Message, Request, SendRequest, StateFilter};
use crate::api::query::idempotency_key;
use crate::model::A2aVersion::{self, Current, Legacy};
use crate::model::text::given;
use crate::model::{Json, Webhook};
use crate::wire::read_object;

/// By name in each version, and by Protobuf's numbers.
const ROLES: [&str; 6] = ["ROLE_USER", "ROLE_AGENT", "user", "agent", "1", "2"];

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetPush,
    GetPush,
    ListPush,
    DeletePush,
    ExtendedCard,
}

pub fn read_request(
    version: A2aVersion,
    method: Method,
    params: &str,
    headers: &HeaderMap,
) -> Result<Request> {
    let lookup = || read_object::<Lookup>(params);
    Ok(match method {
        Method::Send => Request::Send(send(version, read_object(params)?, headers)?),
        Method::Stream => Request::Stream(send(version, read_object(params)?, headers)?),
        Method::Get => {
            let Lookup { id, history_length, .. } = lookup()?;
            Request::Get { task: id.unwrap_or_default(), history_length }
        }
        Method::List => Request::List(list(lookup()?)?),
        Method::Cancel => {
            let Lookup { id, history_length, .. } = lookup()?;
            Request::Cancel { task: id.unwrap_or_default(), history_length }
        }
        Method::Subscribe => Request::Subscribe { task: lookup()?.id.unwrap_or_default() },
        Method::SetPush => {
            let mut lookup = lookup()?;
            // 0.3 nests the config, and 1.0 gives its fields beside the task's id.
            let config = lookup.push_notification_config.take().map_or_else(|| read_object(params), Ok)?;
            Request::SetWebhook { task: push_ids(version, lookup).task, hook: webhook(version, config) }
        }
        Method::GetPush => {
            let PushIds { task, id } = push_ids(version, lookup()?);
            Request::GetWebhook { task, id }
        }
        Method::ListPush => Request::ListWebhooks { task: push_ids(version, lookup()?).task },
        Method::DeletePush => {
            let PushIds { task, id } = push_ids(version, lookup()?);
            Request::DeleteWebhook { task, id }
        }
        Method::ExtendedCard => Request::ExtendedCard,
    })
}

fn send(version: A2aVersion, send: params::Send, headers: &HeaderMap) -> Result<SendRequest> {
    let options = send.configuration.unwrap_or_default();
    let message = send.message;
    if !ROLES.contains(&message.role.as_str().trim_matches('"')) {
        return Err(A2aError::invalid("message: `role` must be ROLE_USER, or `user` in 0.3"));
    }
    Ok(SendRequest {
        message: Message {
            id: message.message_id,
            parts: message.parts.0,
            context_id: given(message.context_id),
            task_id: given(message.task_id),
            metadata: message.metadata,
            reference_task_ids: message.reference_task_ids,
            extensions: message.extensions,
        },
        metadata: send.metadata,
        accepted_output_modes: options.accepted_output_modes.unwrap_or_default(),
        webhook: options.task_push_notification_config.map(|config| webhook(version, config)),
        history_length: options.history_length,
        return_immediately: options.return_immediately == Some(true) || options.blocking == Some(false),
        extensions: extensions_turned_on(headers),
        idempotency_key: idempotency_key(headers)?,
    })
}

struct PushIds {
    task: String,
    id: Option<String>,
}

fn push_ids(version: A2aVersion, lookup: Lookup) -> PushIds {
    let (task, id) = match version {
        Current => (lookup.task_id, lookup.id),
        Legacy => (lookup.task_id.or(lookup.id), lookup.push_notification_config_id),
    };
    PushIds { task: task.unwrap_or_default(), id: given(id) }
}

fn webhook(version: A2aVersion, config: PushConfig) -> Box<Webhook> {
    let authentication = config.authentication.map(|written| {
        let scheme = written.scheme.or_else(|| written.schemes?.into_iter().next());
        (given(scheme).unwrap_or_else(|| "Bearer".into()), given(written.credentials))
    });
    Box::new(Webhook {
        id: config.id.unwrap_or_default(),
        url: config.url,
        token: given(config.token),
        authentication,
        a2a: Some(version),
        ..Webhook::default()
    })
}

fn list(lookup: Lookup) -> Result<ListRequest> {
    let status = lookup.status.as_ref().map(Json::text).unwrap_or_default();
    let changed_since = given(lookup.status_timestamp_after).map(|time| millis(&time)).transpose()?;
    Ok(ListRequest {
        context_id: given(lookup.context_id),
        state: StateFilter::named(&status)?,
        changed_since: changed_since.unwrap_or(0),
        page_size: lookup.page_size,
        page_token: given(lookup.page_token),
        history_length: lookup.history_length.unwrap_or(0),
        include_artifacts: lookup
            .include_artifacts
            .is_some_and(|flag| flag.text().eq_ignore_ascii_case("true")),
    })
}

fn millis(time: &str) -> Result<u64> {
    let since = humantime::parse_rfc3339(time).ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let bad_time =
        || A2aError::invalid("statusTimestampAfter must be a time in UTC, like 2026-01-31T12:00:00Z");
    Ok(since.ok_or_else(bad_time)?.as_millis() as u64)
}
