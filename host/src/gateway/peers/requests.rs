//! Answers other nodes' requests. The node that asks has checked its caller's permissions.

use std::sync::Arc;

use futures_util::{Stream, StreamExt};

use super::Peers;
use crate::cluster::{Incoming, Refusal, Request};
use crate::gateway::live::{Live, Order};
use crate::gateway::{Error, Gateway, Result};
use crate::model::{Json, NodeId, TaskId};

impl Peers {
    /// Each request stands for a caller or a task on another node, whose limits bound them.
    pub(super) async fn serve(
        self: &Arc<Self>,
        gateway: &Arc<Gateway>,
        mut requests: impl Stream<Item = Incoming> + Unpin,
    ) {
        while let Some(incoming) = requests.next().await {
            let (peers, gateway) = (self.clone(), gateway.clone());
            tokio::spawn(async move {
                let reply = match peers.cluster.read(&incoming).await {
                    Ok((from, request)) => peers.carry_out(&gateway, from, request).await,
                    Err(error) => Err(Error::from(error).into()),
                };
                peers.cluster.reply(&incoming, &reply).await;
            });
        }
    }

    async fn carry_out(
        &self,
        gateway: &Arc<Gateway>,
        from: NodeId,
        request: Request,
    ) -> Result<Json, Refusal> {
        let live = |id: TaskId| -> Option<Arc<Live>> { gateway.live.get(&id).map(|task| task.clone()) };
        Ok(match request {
            Request::Roster {} => Json::of(&gateway.roster()),
            // It may have waited through a pause of this node, and its sender have given up.
            _ if !self.cluster.members.lock().is_in_touch() => return Err(Refusal::Moving),
            Request::Refresh {} => {
                let (refreshed, ()) =
                    tokio::join!(gateway.directory.refresh(), self.fetch_roster(gateway, from));
                Json::of(&refreshed.map_err(Error::from)?)
            }
            Request::Run { record, pressure } => Json::of(&self.take_offer(gateway, record, pressure).await?),
            Request::Follow { task, revision, messages, place } => match live(task) {
                Some(task) => Json::of(&task.news(revision, messages, place).await),
                None => Json::default(),
            },
            Request::Cancel { task } => {
                live(task).ok_or(Refusal::Moving)?.order(Order::Cancel);
                Json::default()
            }
            Request::Answer { task, revision, messages, message } => {
                let task = live(task).ok_or(Refusal::Moving)?;
                // The store may show a question a moment before its task does.
                let record = task.reaching(revision).await;
                if record.work.messages.len() != messages {
                    return Err(Refusal::NotWaiting(record.summary.state));
                }
                Json::of(task.hand_answer(&record, message).await?.opening())
            }
            Request::Journal { task } => Json::of(&live(task).and_then(|task| task.lock().journal.clone())),
            Request::Take { agent, acks } => Json::of(&gateway.give_task(&agent, acks).await),
            Request::Report { delivery, reports, outcome } => {
                let open = gateway.inboxes.deliveries.get(&delivery).map(|open| open.clone());
                Json::of(&open.ok_or(Error::TooLate)?.report(reports, outcome).await?)
            }
        })
    }
}
