//! `skep:agent/mesh`. The gateway checks these grants, since only it knows what a name stands for.

use super::Answer;
use crate::model::Failure;
use crate::sandbox::bindings::mesh::{Host, Part, Peer};
use crate::sandbox::guest::Guest;
use crate::sandbox::{HostError, convert};

fn unusable(failure: Failure) -> HostError {
    HostError::Failed(failure.text)
}

impl Host for Guest {
    async fn peers(&mut self) -> wasmtime::Result<Vec<Peer>> {
        let Ok(host) = self.host() else { return Ok(Vec::new()) };
        let peers = host.peers().await.into_iter();
        Ok(peers
            .map(|(name, card)| Peer { name: name.to_string(), card: convert::card_to_guest(&card) })
            .collect())
    }

    async fn start(&mut self, agent: String, skill: Option<String>, parts: Vec<Part>) -> Answer<String> {
        let (host, parts) = (self.host(), convert::parts_from_guest(parts).map_err(unusable));
        Ok(async { Ok(host?.start(agent, skill, parts?).await?.to_string()) }.await)
    }

    async fn wait(&mut self, child: String) -> Answer<Vec<Part>> {
        let host = self.host();
        Ok(async { Ok(convert::parts_to_guest(host?.wait(&child).await?.reply())) }.await)
    }

    async fn publish(&mut self, topic: String, data: Part) -> Answer<()> {
        let (host, data) = (self.host(), convert::part_from_guest(data).map_err(unusable));
        Ok(async { host?.publish(topic, data?).await }.await)
    }
}
