//! One connection to a server: its handshake, its lists, and whether it still answers.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ElicitRequestParams, ElicitResult, Implementation,
    ProgressNotificationParam, RequestMetaObject, SubscriptionFilter,
};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, InboundStreamOrigin,
    NotificationContext, RequestContext,
};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient, ServiceError};
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::calls::{Ambiguous, Calls};
use super::card;
use super::turn::{Redact, Turns};
use crate::config::Span;
use crate::executor::outside::{
    CHECK_INTERVAL, CHECK_TIME, Link, MAX_CARD, REFUSES_CREDENTIALS, UNREACHABLE, compile_card,
};
use crate::model::{Card, Json};

/// A command may have to download its server first.
const HANDSHAKE_TIME: Span = Span::secs(120);
/// A server that fails more checks than this in a row, with no call open, is connected to anew.
const MAX_MISSED_CHECKS: usize = 3;
const RECHECK_PAUSE: Duration = Duration::from_secs(2);

/// Takes what the server sends of its own accord.
#[derive(Clone, Default)]
pub struct Session {
    calls: Arc<Calls>,
    lists_changed: Arc<Notify>,
}

impl Session {
    /// Keeps `link` up to date until the connection is lost, and gives the reason.
    pub async fn keep(
        transport: impl Transport<RoleClient> + 'static,
        lifecycle: ClientLifecycleMode,
        link: &Link,
        redact: Redact,
    ) -> String {
        let session = Self::default();
        let handshake =
            timeout(HANDSHAKE_TIME.0, session.clone().serve_with_lifecycle(transport, lifecycle)).await;
        let service = match handshake {
            Ok(Ok(service)) => service,
            Ok(Err(error)) => return explain_handshake(error),
            Err(_) => return format!("it did not answer within {HANDSHAKE_TIME}"),
        };
        let peer = service.peer().clone();
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let turns = Arc::new(Turns::new(peer.clone(), session.calls.clone(), redact.clone()));
        tokio::select! {
            Err(why) = session.watch(&peer, link, turns, redact) => why,
            why = session.listen(&peer) => why,
            _ = service.waiting() => "it closed the connection".into(),
        }
    }

    /// Reads the lists whenever they change, and checks between that the server answers.
    async fn watch(
        &self,
        peer: &Peer<RoleClient>,
        link: &Link,
        turns: Arc<Turns>,
        redact: Redact,
    ) -> Result<(), String> {
        let mut card: Option<(Json, Arc<Card>)> = None;
        let mut is_stale = true;
        let mut missed = 0;
        loop {
            let checking = async {
                if is_stale { card::read(peer).await.map(Some) } else { ping(peer).await.map(|()| None) }
            };
            let checked = match timeout(CHECK_TIME.0, checking).await {
                Ok(Err(error)) if was_not_delivered(&error) => return Err(explain(&error)),
                Ok(Err(error @ ServiceError::McpError(_))) if card.is_some() => {
                    tracing::warn!(why = redact(&explain(&error)), "{} keeps its earlier lists", link.name);
                    Ok(None)
                }
                Ok(read) => read.map_err(|error| explain(&error)),
                Err(_) => Err(format!("it did not answer within {CHECK_TIME}")),
            };
            match checked {
                Ok(new) => {
                    if let Some(new) = new {
                        card = Some(updated(card, new).await?);
                        is_stale = false;
                    }
                    missed = 0;
                    if let Some((_, card)) = &card {
                        link.set_online(card.clone(), turns.clone());
                    }
                    is_stale |= timeout(CHECK_INTERVAL, self.lists_changed.notified()).await.is_ok();
                }
                // A new connection would end the open calls, and a server with one thread is silent during one.
                Err(why) if missed >= MAX_MISSED_CHECKS && self.calls.is_idle() => return Err(why),
                Err(why) => {
                    missed += 1;
                    link.set_offline(&redact(&why));
                    sleep(RECHECK_PAUSE).await;
                }
            }
        }
    }

    /// Subscribes to list changes, which MCP revisions since 2026 send only on request. Never returns.
    async fn listen(&self, peer: &Peer<RoleClient>) -> String {
        if !is_modern(peer) {
            return std::future::pending().await;
        }
        let all = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed();
        let all = all.resources_list_changed().build();
        loop {
            if let Ok(mut changes) = peer.listen(all.clone()).await {
                // The first is for what changed while nothing listened.
                self.lists_changed.notify_one();
                while let Ok(Some(_)) = changes.next().await {
                    self.lists_changed.notify_one();
                }
            }
            sleep(CHECK_INTERVAL).await;
        }
    }
}

/// A card is replaced only if it differs, since each replacement is announced.
async fn updated(old: Option<(Json, Arc<Card>)>, new: Card) -> Result<(Json, Arc<Card>), String> {
    let written = Json::of(&(&new.skills, &new.extra));
    if written.as_str().len() > MAX_CARD.0 {
        return Err(format!("its lists of tools, resources and prompts are larger than {MAX_CARD}"));
    }
    match old {
        Some(old) if old.0 == written => Ok(old),
        _ => Ok((written, compile_card(new).await?)),
    }
}

pub fn is_modern(peer: &Peer<RoleClient>) -> bool {
    peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
}

async fn ping(peer: &Peer<RoleClient>) -> Result<(), ServiceError> {
    let answer = if is_modern(peer) {
        peer.discover(RequestMetaObject::default()).await.map(drop)
    } else {
        peer.send_request(ClientRequest::PingRequest(Default::default())).await.map(drop)
    };
    match answer {
        // An error reply also shows that the server is up.
        Err(ServiceError::McpError(_)) => Ok(()),
        other => other,
    }
}

type HttpError = StreamableHttpError<reqwest::Error>;

/// Whether the server certainly did not take the request.
pub fn was_not_delivered(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(error) = error else { return false };
    match error.error.downcast_ref::<HttpError>() {
        Some(HttpError::Client(error)) => error.is_connect(),
        Some(HttpError::SessionExpired) => true,
        _ => false,
    }
}

pub fn explain(error: &ServiceError) -> String {
    match error {
        ServiceError::TransportSend(error) => describe(&*error.error),
        ServiceError::TransportClosed => "it closed the connection".into(),
        ServiceError::McpError(error) => error.message.to_string(),
        other => other.to_string(),
    }
}

fn explain_handshake(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => explain_handshake(*fallback),
        ClientInitializeError::TransportError { error, .. } => describe(&*error.error),
        error => format!("its handshake failed: {error}"),
    }
}

fn describe(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref::<HttpError>() {
        Some(HttpError::Client(error)) => {
            // The outer errors repeat the URL, and say less.
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            causes.last().map_or(UNREACHABLE.into(), |cause| format!("{UNREACHABLE}: {cause}"))
        }
        Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => REFUSES_CREDENTIALS.into(),
        Some(HttpError::HttpStatus(error)) => match error.status {
            401 | 403 => REFUSES_CREDENTIALS.into(),
            status @ (300..=399 | 404 | 405) => {
                format!(
                    "it answered {status}; `url` must be its Streamable HTTP endpoint itself, often at /mcp"
                )
            }
            status => format!("it answered {status}"),
        },
        _ => error.to_string(),
    }
}

impl ClientHandler for Session {
    fn get_info(&self) -> ClientConfig {
        let capabilities: Option<ClientCapabilities> =
            Json::of(&json!({ "elicitation": { "form": {} } })).read();
        ClientConfig::new(
            capabilities.unwrap_or_default(),
            Implementation::new("skep", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let origin = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        let answer = self.calls.ask(origin, Json::of(&request), context.ct.cancelled()).await;
        let answer = answer.map_err(|Ambiguous| {
            let text = "the gateway can't tell which call this question belongs to, since another is running or \
                        was cancelled lately";
            ErrorData::internal_error(text, None)
        })?;
        let answer = answer.unwrap_or_else(|| Json::of(&json!({ "action": "cancel" })));
        answer.read().ok_or_else(|| ErrorData::internal_error("the caller's response is malformed", None))
    }

    async fn on_progress(&self, params: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let ProgressNotificationParam { progress_token, progress, total, message, .. } = params;
        let count = total.map_or_else(|| progress.to_string(), |total| format!("{progress} of {total}"));
        self.calls.report_progress(&progress_token, message.unwrap_or(count)).await;
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }
}
