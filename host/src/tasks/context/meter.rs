//! Counts the tokens of one model call, however it ends. A call that is cancelled is paid for too.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::JoinHandle;

use super::TurnContext;
use crate::executor::Agent;
use crate::model::{Json, Usage};
use crate::tasks::{Live, Tasks};

pub struct Meter {
    tasks: Arc<Tasks>,
    task: Arc<Live>,
    agent: Agent,
    /// Of the tries that have ended.
    usage: Usage,
    current: Option<Try>,
}

/// One request to one model.
struct Try {
    sent: usize,
    received: usize,
    reported: Option<Usage>,
}

impl Meter {
    pub fn new(context: &TurnContext) -> Self {
        let (tasks, task, agent) = (context.tasks.clone(), context.tracked().clone(), context.agent.clone());
        Self { tasks, task, agent, usage: Usage::default(), current: None }
    }

    pub fn begin_try(&mut self, request: &BTreeMap<String, Json>) {
        let sent = request.values().map(|field| field.as_str().len()).sum();
        self.current = Some(Try { sent, received: 0, reported: None });
    }

    pub fn received(&mut self, bytes: usize) {
        if let Some(current) = &mut self.current {
            current.received += bytes;
        }
    }

    pub fn reported(&mut self, usage: Usage) {
        if let Some(current) = &mut self.current {
            current.reported = Some(usage);
        }
    }

    /// Gives what the server reported. A try that got no reply is free, unless it `was_cut_short`.
    pub fn end_try(&mut self, was_cut_short: bool) -> Option<Usage> {
        let Try { sent, received, reported } = self.current.take()?;
        if received > 0 || was_cut_short || reported.is_some() {
            self.usage += reported.unwrap_or_else(|| Usage::estimate(sent + received));
        }
        reported
    }

    /// Gives the call's usage, which the task has at once and the shared counts have soon.
    pub fn close(&mut self) -> (Usage, JoinHandle<()>) {
        self.end_try(true);
        let usage = std::mem::take(&mut self.usage);
        let Self { tasks, task, agent, .. } = self;
        task.lock().usage.own += usage;
        let (tasks, agent, record) = (tasks.clone(), agent.clone(), task.record());
        let counting = async move { tasks.tokens.count(&agent, &record.work.allowances, usage).await };
        (usage, tokio::spawn(counting))
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.current.is_some() {
            self.close();
        }
    }
}
