//! An A2A agent elsewhere, as an agent here. Each task here is one task there.

mod card;
mod client;
mod output;
mod reply;
mod turn;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::time::sleep;

use self::client::Client;
use super::Agent;
use super::outside::{self, CHECK_INTERVAL, Link, Server, compile_card};
use crate::config::{Settings, WebServer};

struct A2aServer(WebServer);

pub(super) fn all(settings: &Settings) -> Vec<Agent> {
    settings.a2a.iter().map(|(name, server)| outside::agent(name, A2aServer(server.clone()))).collect()
}

#[async_trait]
impl Server for A2aServer {
    fn kind(&self) -> &'static str {
        "a2a"
    }

    fn version(&self) -> String {
        self.0.fingerprint()
    }

    fn resumes_from_bookmark(&self) -> bool {
        true
    }

    async fn stay_connected(&self, link: &Link) -> String {
        let Err(why) = self.follow_card(link).await;
        self.0.redact(&why)
    }
}

impl A2aServer {
    /// Polls the card for changes, which is also the health check.
    async fn follow_card(&self, link: &Link) -> Result<std::convert::Infallible, String> {
        let mut known = None;
        loop {
            let written = card::fetch(&self.0).await?;
            if known.as_ref() != Some(&written) {
                let client = Client::new(self.0.clone(), card::interface(&written, &self.0.url.0)?);
                client.check().await?;
                link.set_online(compile_card(card::card_of(&written)).await?, Arc::new(client));
                known = Some(written);
            }
            sleep(CHECK_INTERVAL).await;
        }
    }
}
