//! An MCP server as an agent. Its tools are the agent's skills.

mod calls;
mod card;
mod command;
mod http;
mod numbers;
mod question;
mod request;
mod session;
mod turn;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use rmcp::model::ProtocolVersion;
use rmcp::service::ClientLifecycleMode;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::sync::Semaphore;

use self::command::Process;
use self::http::KeyedClient;
use self::session::Session;
use super::Agent;
use super::outside::{self, Link, MAX_MESSAGE, Server};
use crate::config::{McpServer, ServerCommand, Settings, WebServer};
use crate::outbound::{self, Reach};

struct Mcp {
    server: McpServer,
    /// Older Python servers die of the request that asks for a server's revisions. So a command whose
    /// handshake has failed is next started without that.
    skips_discovery: AtomicBool,
}

pub(super) fn all(settings: &Settings) -> Vec<Agent> {
    let mcp = |server: &McpServer| Mcp { server: server.clone(), skips_discovery: false.into() };
    settings.mcp.iter().map(|(name, server)| outside::agent(name, mcp(server))).collect()
}

#[async_trait]
impl Server for Mcp {
    fn kind(&self) -> &'static str {
        "mcp"
    }

    fn version(&self) -> String {
        match &self.server {
            McpServer::Command(command) => format!("{command:?}"),
            McpServer::Web(server) => server.fingerprint(),
        }
    }

    async fn stay_connected(&self, link: &Link) -> String {
        match &self.server {
            McpServer::Command(command) => self.over_stdio(command, link).await,
            McpServer::Web(server) => server.redact(&over_http(server, link).await),
        }
    }
}

impl Mcp {
    async fn over_stdio(&self, command: &ServerCommand, link: &Link) -> String {
        let (mut process, transport) = match Process::start(command, link.name.clone()) {
            Ok(started) => started,
            Err(why) => return why,
        };
        let skips_discovery = self.skips_discovery.load(Ordering::Relaxed);
        let lifecycle = if skips_discovery { ClientLifecycleMode::Initialize } else { any_revision() };
        let why = tokio::select! {
            why = Session::keep(transport, lifecycle, link, Arc::new(str::to_owned)) => why,
            // What it started may keep its stdout open.
            why = process.ending() => why,
        };
        if link.is_online() {
            link.set_offline(&why);
        } else {
            self.skips_discovery.store(!skips_discovery, Ordering::Relaxed);
        }
        process.ending_soon().await.unwrap_or(why)
    }
}

fn any_revision() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
}

async fn over_http(server: &WebServer, link: &Link) -> String {
    let client = outbound::client_for(&server.url.0, Reach::Private).await;
    let (headers, client) = match (outbound::headers_for(server).await, client) {
        (Ok(headers), Ok(client)) => (headers, KeyedClient { client, server: server.clone().into() }),
        (_, Err(error)) | (Err(error), _) => return error.to_string(),
    };
    let config = StreamableHttpClientTransportConfig::with_uri(server.url.0.as_str())
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        // `limits.concurrency` bounds them.
        .max_concurrent_requests(Semaphore::MAX_PERMITS)
        .max_sse_event_size(MAX_MESSAGE.0)
        .max_json_response_size(MAX_MESSAGE.0)
        // A server that has restarted may have other tools, so the lists are read again too.
        .reinit_on_expired_session(false);
    let server = server.clone();
    let redact = Arc::new(move |text: &str| server.redact(text));
    Session::keep(StreamableHttpClientTransport::with_client(client, config), any_revision(), link, redact)
        .await
}
