//! Keeping a remote agent's card registered and online.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use crate::{Card, Client, Identity, Result};

/// A registered card, and a [`Client`] too. It sends heartbeats until it is dropped, and registers
/// again if the gateway has forgotten it.
#[derive(Debug)]
pub struct RemoteAgent {
    pub(crate) registration: Arc<Registration>,
    heartbeats: AbortOnDropHandle<()>,
}

#[derive(Debug)]
pub(crate) struct Registration {
    pub client: Client,
    pub heartbeat: Duration,
    card: Card,
}

impl RemoteAgent {
    pub(crate) async fn register(client: Client, card: Card, heartbeat: Duration) -> Result<Self> {
        let registration = Arc::new(Registration { client, heartbeat, card });
        registration.post_card().await?;
        let heartbeats = AbortOnDropHandle::new(tokio::spawn(registration.clone().keep_online()));
        Ok(Self { registration, heartbeats })
    }

    /// The name to call it by.
    pub fn name(&self) -> String {
        self.registration.card.identity.agent_id.replace('.', "-")
    }

    /// Deletes the card. Merely dropping the agent leaves it to go offline, with its tasks waiting.
    pub async fn deregister(self) -> Result<()> {
        self.heartbeats.abort();
        // A heartbeat that outlived the card would register it again.
        let _ = self.heartbeats.await;
        let request = self.registration.card_request(Method::DELETE);
        self.registration.client.transport.send(request).await.map(drop)
    }
}

impl Deref for RemoteAgent {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.registration.client
    }
}

impl Registration {
    pub async fn post_card(&self) -> Result<()> {
        self.client.transport.send(self.card_request(Method::POST).json(&self.card)).await.map(drop)
    }

    fn card_request(&self, method: Method) -> RequestBuilder {
        let Identity { org_id, unit_id, agent_id } = &self.card.identity;
        self.client.transport.request(method, &["cards", "card", org_id, unit_id, agent_id])
    }

    async fn keep_online(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.heartbeat).await;
            // After an error, the next heartbeat is the retry. `serve` reports a permanent refusal.
            let _ = self.send_heartbeat().await;
        }
    }

    async fn send_heartbeat(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Known {
            ok: bool,
        }

        let transport = &self.client.transport;
        let post = transport.request(Method::POST, &["heartbeat"]).json(&self.card.identity);
        if transport.fetch::<Known>(post).await?.ok { Ok(()) } else { self.post_card().await }
    }
}
