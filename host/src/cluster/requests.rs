//! Answers other nodes' requests. The node that asks has checked its caller's permissions.

use std::sync::Arc;

use futures_util::{Stream, StreamExt};

use super::Cluster;
use super::message::{Refusal, Request};
use super::transport::Incoming;
use crate::error::Error;
use crate::model::{Json, NodeId};
use crate::tasks::{Order, Tasks};

impl Cluster {
    /// Each request stands for a caller or a task on another node, whose limits bound them.
    pub(super) async fn serve(
        self: &Arc<Self>,
        tasks: &Arc<Tasks>,
        mut requests: impl Stream<Item = Incoming> + Unpin,
    ) {
        while let Some(incoming) = requests.next().await {
            let cluster = self.clone();
            let tasks = tasks.clone();
            tokio::spawn(async move {
                let reply = match cluster.transport.read(&incoming).await {
                    Ok((from, request)) => cluster.handle(&tasks, from, request).await,
                    Err(error) => Err(Error::from(error).into()),
                };
                cluster.transport.reply(&incoming, &reply).await;
            });
        }
    }

    async fn handle(&self, tasks: &Arc<Tasks>, from: NodeId, request: Request) -> Result<Json, Refusal> {
        Ok(match request {
            Request::AgentList {} => Json::of(&self.agent_list()),
            // It may have waited through a pause of this node, and its sender have given up.
            _ if !self.members.lock().is_connected() => return Err(Refusal::Moving),
            Request::Refresh {} => {
                let (refreshed, ()) = tokio::join!(self.replica.refresh(), self.fetch_agent_list(from));
                Json::of(&refreshed.map_err(Error::from)?)
            }
            Request::Run { record, pressure } => Json::of(&self.take_offer(tasks, record, pressure).await?),
            Request::Follow { task, revision, messages, position } => match tasks.own(task).await? {
                Some(task) => Json::of(&task.log_update(revision, messages, position).await),
                None => Json::default(),
            },
            Request::Cancel { task } => {
                tasks.own(task).await?.ok_or(Refusal::Moving)?.order(Order::Cancel);
                Json::default()
            }
            Request::Answer { task, revision, messages, message } => {
                let task = tasks.own(task).await?.ok_or(Refusal::Moving)?;
                // The store may show a question a moment before its task does.
                let record = task.reaching(revision).await;
                if record.work.messages.len() != messages {
                    return Err(Refusal::NotWaiting(record.summary.state));
                }
                Json::of(task.hand_answer(&record, message).await?.opening())
            }
            Request::AgentLog { task } => {
                Json::of(&tasks.own(task).await?.and_then(|task| task.lock().agent_log.clone()))
            }
            Request::Take { agent } => Json::of(&self.give_to_worker(tasks, &agent).await),
            Request::Report { assignment, reports, outcome } => {
                let open = self.inboxes.assignment(&assignment).ok_or(Error::TooLate)?;
                Json::of(&open.report(reports, outcome).await?)
            }
        })
    }
}
