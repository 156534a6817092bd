//! `skep:agent/mesh`.

use super::{Answer, answer};
use crate::model::Failure;
use crate::sandbox::bindings::mesh::{Host, Part, Peer, Reply};
use crate::sandbox::convert;
use crate::sandbox::guest::Guest;
use crate::turn::{CallError, ChildReply};

fn unusable(failure: Failure) -> CallError {
    CallError::Failed(failure.text)
}

impl Host for Guest {
    async fn peers(&mut self) -> wasmtime::Result<Vec<Peer>> {
        let Ok(context) = self.context() else { return Ok(Vec::new()) };
        let peers = context.peers().await.into_iter();
        Ok(peers
            .map(|peer| Peer { name: peer.name.to_string(), card: convert::card_to_guest(&peer.card) })
            .collect())
    }

    async fn start(&mut self, agent: String, skill: Option<String>, parts: Vec<Part>) -> Answer<String> {
        let context = self.context();
        let parts = convert::parts_from_guest(parts).map_err(unusable);
        let started = async { context?.start_child(agent, skill, parts?).await };
        answer(started.await.map(|id| id.to_string()))
    }

    async fn wait(&mut self, child: String) -> Answer<Vec<Part>> {
        let context = self.context();
        let settled = async { context?.wait_for_child(&child, false).await };
        answer(
            settled.await.map(|(ChildReply::Completed(parts) | ChildReply::Asked(parts))| {
                convert::parts_to_guest(&parts)
            }),
        )
    }

    async fn next(&mut self, child: String) -> Answer<Reply> {
        let context = self.context();
        let settled = async { context?.wait_for_child(&child, true).await };
        answer(settled.await.map(|reply| match reply {
            ChildReply::Completed(parts) => Reply::Completed(convert::parts_to_guest(&parts)),
            ChildReply::Asked(parts) => Reply::Asked(convert::parts_to_guest(&parts)),
        }))
    }

    async fn answer(&mut self, child: String, parts: Vec<Part>) -> Answer<()> {
        let context = self.context();
        let parts = convert::parts_from_guest(parts).map_err(unusable);
        answer(async { context?.answer_child(&child, parts?).await }.await)
    }

    async fn publish(&mut self, topic: String, data: Part) -> Answer<()> {
        let context = self.context();
        let data = convert::part_from_guest(data).map_err(unusable);
        answer(async { context?.publish(topic, data?).await }.await)
    }
}
