//! The protocols. Each translates between its wire and the gateway, and knows nothing else.

mod a2a;
mod auth;
mod body;
mod connection;
mod console;
mod error;
mod frames;
pub mod mcp;
mod operate;
mod origin;
mod path;
mod query;
mod reload;
mod rest;
mod revoked;
mod routes;
mod rpc;
mod server;
mod sse;
mod tls;
mod unapplied;
mod unread;
mod watched;

use std::sync::Arc;

use axum::http::{HeaderMap, Uri};

pub use auth::Authenticator;
pub use reload::follow_files;
pub use routes::all as all_routes;
pub use rpc::run_sources;
pub use server::serve;
pub use tls::Tls;
pub use watched::Watched;

use crate::config::{Cards, Settings};
use crate::gateway::Gateway;

/// What every handler shares.
pub struct Api {
    gateway: Arc<Gateway>,
    auth: Arc<Authenticator>,
    tls: Option<Tls>,
    unapplied: unapplied::Unapplied,
    bodies: body::Bodies,
    origins: origin::Policy,
    max_batch: usize,
    default_agent: Option<String>,
    cards: Cards,
}

/// How the listener is secured.
pub struct Access {
    pub auth: Authenticator,
    pub tls: Option<Tls>,
    /// Whether the listener is on a loopback address.
    pub loopback: bool,
}

impl Api {
    /// Where the sender of a request reaches the gateway, with no slash at the end.
    fn own_url(&self, headers: &HeaderMap, uri: &Uri) -> String {
        self.origins.own_url(headers, uri, self.tls.is_some())
    }

    pub fn new(gateway: Arc<Gateway>, settings: &Settings, access: Access) -> Arc<Self> {
        let Access { auth, tls, loopback } = access;
        let bodies = body::Bodies::new(&settings.limits);
        let origins = origin::Policy::new(settings, loopback);
        Arc::new(Self {
            gateway,
            auth: auth.into(),
            tls,
            unapplied: Default::default(),
            bodies,
            origins,
            max_batch: settings.limits.batch,
            default_agent: settings.default_agent.clone(),
            cards: settings.cards,
        })
    }
}
