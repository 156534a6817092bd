//! The protocols. Each translates between its wire and the gateway, and knows nothing else.

mod body;
mod error;
mod origin;
mod rest;
mod routes;
mod server;

use std::sync::Arc;

pub use server::serve;

use crate::config::Settings;
use crate::gateway::Gateway;

/// What every handler shares.
pub struct Api {
    gateway: Arc<Gateway>,
    bodies: body::Bodies,
    origins: origin::Policy,
    anonymous: Arc<crate::model::Caller>,
}

impl Api {
    /// `loopback` says that only this machine can reach the listener.
    pub fn new(gateway: Arc<Gateway>, settings: &Settings, loopback: bool) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            bodies: body::Bodies::new(&settings.limits),
            origins: origin::Policy::new(settings, loopback),
            anonymous: Arc::new(crate::model::Caller::anonymous()),
        })
    }
}
