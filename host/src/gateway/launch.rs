//! Makes an accepted task live on this gateway, and lets go of it at the end.

use std::sync::Arc;

use dashmap::Entry;
use futures_util::FutureExt;

use super::children::Children;
use super::commit::Storing;
use super::driver::Driver;
use super::live::{Live, Order};
use super::{Gateway, Result, Watch};
use crate::directory::Agent;
use crate::model::{Part, Record};
use crate::sandbox::Account;
use crate::store::StoreError;
use crate::wire::mapping;

/// What a new task needs beside its record.
pub struct Launch<'a> {
    pub agent: Agent,
    pub storing: Storing,
    /// If it is a child, those of the turn that starts it.
    pub siblings: Option<&'a Children>,
    pub ready_answer: Option<Vec<Part>>,
}

impl Launch<'_> {
    pub fn new(agent: Agent, storing: Storing) -> Self {
        Self { agent, storing, siblings: None, ready_answer: None }
    }

    /// Call it before the task can change.
    pub fn attach(&self, gateway: &Gateway, task: &Arc<Live>) -> Watch {
        if let Some(siblings) = self.siblings {
            siblings.adopt(task, gateway.memory.clone());
        }
        Watch::new(task)
    }
}

impl Gateway {
    pub(super) fn launch(self: &Arc<Self>, record: Arc<Record>, launch: &mut Launch<'_>) -> Result<Watch> {
        let (ready_answer, Launch { agent, storing, .. }, work) =
            (launch.ready_answer.take(), &*launch, &record.work);
        let sequence = work.sequence.as_ref().filter(|_| self.peers.is_none());
        let place = sequence.map(|sequence| self.streams.take_place(sequence).map(Box::new)).transpose()?;
        // A task in a stream queues for a slot only once its turn has come.
        let program = agent.program().map(Arc::as_ref).filter(|_| work.sequence.is_none());
        let (limits, level) = (&agent.settings().limits, if work.child { work.depth } else { 0 });
        let ticket = self.scheduler.admit(Account::of(&record), limits, program, level, record.size())?;
        let task = self.track(&record).ok_or(StoreError::Conflict)?;
        self.announce(&record, mapping::request_event);
        let watch = launch.attach(self, &task);
        let mut driver =
            Driver { place, ready_answer, ..Driver::new(self, task, ticket, agent.name().clone(), *storing) };
        driver.follow(agent.settings());
        let mut driving = Box::pin(driver.drive());
        // A caller that only waits lends its time to the first step, which is often the whole task.
        if *storing == Storing::Now || (&mut driving).now_or_never().is_none() {
            tokio::spawn(driving);
        }
        Ok(watch)
    }

    /// `None` if the task is live here already, as when two nodes have offered it.
    pub(super) fn track(&self, record: &Arc<Record>) -> Option<Arc<Live>> {
        let Entry::Vacant(place) = self.live.entry(record.summary.id) else { return None };
        let task = place.insert(Live::new(record.clone())).clone();
        if let Some(key) = record.idempotency_key() {
            self.keys.live.insert((record.summary.caller.clone(), key.to_owned()), task.clone());
        }
        // A stop that began since the check at the door may have missed this task. A child
        // stops with its parent.
        if self.is_stopping() && !record.work.child {
            task.order(Order::Halt);
        }
        Some(task)
    }

    /// Those who hold a task that has gone to another node go on following it there.
    pub(super) fn release(&self, task: &Arc<Live>, has_moved: bool) {
        let record = task.record();
        if let Some(key) = record.idempotency_key() {
            self.keys.live.remove(&(record.summary.caller.clone(), key.to_owned()));
        }
        self.live.remove(&record.summary.id);
        let peers = self.peers.as_ref().filter(|_| has_moved && task.lock().stored);
        let follows = peers.is_some_and(|peers| {
            task.update(|shared| {
                (shared.trouble, shared.order) = (None, shared.order.filter(|it| *it == Order::Cancel))
            });
            peers.reflect(task).is_ok()
        });
        if !follows {
            task.close();
        }
    }
}
