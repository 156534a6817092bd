//! Decides which tasks run now, which wait, and which are refused.
//!
//! Slots are shared between agents, not tasks: a free one goes to the agent that has the fewest.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Error, Result};
use crate::config::{AgentLimits, Limits};
use crate::sandbox::{Budget, Lease, Program};

/// One slot in this many is kept for agents that have nothing running.
const KEPT_FOR_IDLE_AGENTS: usize = 64;

pub struct Scheduler {
    limits: Limits,
    memory: Arc<Budget>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lanes: HashMap<Arc<str>, Lane>,
    total: Load,
    waiters: usize,
    next_number: u64,
    paused: bool,
}

#[derive(Default)]
struct Lane {
    needs: Needs,
    load: Load,
    /// By order of arrival, each with the bytes that it holds.
    waiters: BTreeMap<u64, (usize, oneshot::Sender<Lease>)>,
}

#[derive(Clone, Copy, Default)]
struct Needs {
    concurrency: usize,
    memory: usize,
}

impl Needs {
    fn of(program: &Program) -> Self {
        Self { concurrency: program.settings().limits.concurrency, memory: program.base_memory }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Load {
    pub running: usize,
    /// Tasks that wait for a slot, for their agent, for input or for the store.
    pub held: usize,
    held_bytes: usize,
}

/// A task's place in the counts, for as long as it lives.
pub struct Ticket {
    scheduler: Arc<Scheduler>,
    agent: Arc<str>,
    place: Place,
}

enum Place {
    Held {
        bytes: usize,
    },
    /// Running instead, once its number has left the lane.
    Queued {
        bytes: usize,
        number: u64,
        granted: oneshot::Receiver<Lease>,
    },
    Running(Option<Lease>),
    Gone,
}

impl Scheduler {
    pub fn new(limits: Limits, memory: Arc<Budget>) -> Arc<Self> {
        Arc::new(Self { limits, memory, state: Mutex::default() })
    }

    /// Takes in a new task that holds `bytes`. Without a `program` it waits for one to appear.
    pub fn admit(
        self: &Arc<Self>,
        agent: &Arc<str>,
        limits: &AgentLimits,
        program: Option<&Program>,
        bytes: usize,
    ) -> Result<Ticket> {
        let mut ticket = Ticket { scheduler: self.clone(), agent: agent.clone(), place: Place::Gone };
        let mut state = self.state.lock();
        ticket.place = self.enter(&mut state, agent, program, bytes);
        let (own, all) = (state.lanes.get(agent).map(|lane| lane.load).unwrap_or_default(), state.total);
        drop(state);
        // A task that runs at once takes no room in the common queue. Its own agent's tasks that
        // wait for input do count, or there would be no end to them.
        let waits = !ticket.is_running();
        if own.held > limits.queued || own.held_bytes > limits.queued_size.0 {
            Err(Error::Busy(format!("the queue of the agent {agent} is full")))
        } else if waits && (all.held > self.limits.queued || all.held_bytes > self.limits.queued_size.0) {
            Err(Error::Busy("the gateway's queue is full".into()))
        } else {
            Ok(ticket)
        }
    }

    /// Takes in a task that was accepted before a restart, and so can't be refused.
    pub fn readmit(self: &Arc<Self>, agent: &Arc<str>, bytes: usize) -> Ticket {
        let place = self.enter(&mut self.state.lock(), agent, None, bytes);
        Ticket { scheduler: self.clone(), agent: agent.clone(), place }
    }

    /// Applies each agent's current settings to its waiting tasks.
    pub fn refresh(&self, program: impl Fn(&str) -> Option<Arc<Program>>) {
        let mut state = self.state.lock();
        for (name, lane) in &mut state.lanes {
            // The tasks of a removed agent are let through, to find that out.
            let removed = Needs { concurrency: usize::MAX, memory: 0 };
            lane.needs = program(name).map_or(removed, |program| Needs::of(&program));
        }
        self.dispatch(&mut state);
    }

    /// Gives out no more slots.
    pub fn pause(&self) {
        self.state.lock().paused = true;
    }

    /// Whether any task is running or about to.
    pub fn is_busy(&self) -> bool {
        let state = self.state.lock();
        state.total.running > 0 || (state.waiters > 0 && !state.paused)
    }

    fn enter(&self, state: &mut State, agent: &Arc<str>, program: Option<&Program>, bytes: usize) -> Place {
        let lane = match state.lanes.get_mut(agent) {
            Some(lane) => lane,
            None => state.lanes.entry(agent.clone()).or_default(),
        };
        let Some(program) = program else {
            [&mut lane.load, &mut state.total].into_iter().for_each(|load| load.hold(bytes));
            return Place::Held { bytes };
        };
        lane.needs = Needs::of(program);
        if lane.waiters.is_empty()
            && !state.paused
            && self.has_slot(lane, state.total)
            && let Some(lease) = self.lease(lane)
        {
            lane.load.running += 1;
            state.total.running += 1;
            return Place::Running(Some(lease));
        }
        let (grant, granted) = oneshot::channel();
        state.next_number += 1;
        state.waiters += 1;
        lane.waiters.insert(state.next_number, (bytes, grant));
        [&mut lane.load, &mut state.total].into_iter().for_each(|load| load.hold(bytes));
        Place::Queued { bytes, number: state.next_number, granted }
    }

    fn leave(&self, state: &mut State, agent: &str, place: Place) {
        let Some(lane) = state.lanes.get_mut(agent) else { return };
        let held = match place {
            Place::Gone => return,
            Place::Held { bytes } => Some(bytes),
            Place::Queued { bytes, number, .. } if lane.waiters.remove(&number).is_some() => {
                state.waiters -= 1;
                Some(bytes)
            }
            Place::Queued { .. } | Place::Running(_) => None,
        };
        for load in [&mut lane.load, &mut state.total] {
            match held {
                Some(bytes) => load.release(bytes),
                None => load.running -= 1,
            }
        }
    }

    fn has_slot(&self, lane: &Lane, total: Load) -> bool {
        let kept = if lane.load.running == 0 { 0 } else { self.limits.running / KEPT_FOR_IDLE_AGENTS };
        lane.load.running < lane.needs.concurrency && total.running + kept < self.limits.running
    }

    /// An agent with nothing running need not wait for the memory that the others hold.
    fn lease(&self, lane: &Lane) -> Option<Lease> {
        self.memory.try_lease(lane.needs.memory, lane.load.running == 0)
    }

    fn dispatch(&self, state: &mut State) {
        while state.waiters > 0 && !state.paused {
            let total = state.total;
            let ready = state
                .lanes
                .values_mut()
                .filter(|lane| !lane.waiters.is_empty() && self.has_slot(lane, total));
            let next = ready.min_by_key(|lane| (lane.load.running, lane.waiters.keys().next().copied()));
            let Some(lane) = next else { return };
            let Some(lease) = self.lease(lane) else { return };
            let Some((_, (bytes, grant))) = lane.waiters.pop_first() else { return };
            state.waiters -= 1;
            for load in [&mut lane.load, &mut state.total] {
                load.release(bytes);
                load.running += 1;
            }
            // The receiver is dropped only under this lock, after its number has left the lane.
            let _ = grant.send(lease);
        }
    }
}

impl Load {
    fn hold(&mut self, bytes: usize) {
        self.held += 1;
        self.held_bytes += bytes;
    }

    fn release(&mut self, bytes: usize) {
        self.held -= 1;
        self.held_bytes -= bytes;
    }
}

impl Ticket {
    pub fn is_running(&self) -> bool {
        matches!(self.place, Place::Running(_))
    }

    pub fn is_held(&self) -> bool {
        matches!(self.place, Place::Held { .. })
    }

    /// Gives up any slot. With a `program` the task queues for another; without, it just waits.
    pub fn requeue(&mut self, program: Option<&Program>, bytes: usize) {
        let mut state = self.scheduler.state.lock();
        self.scheduler.leave(&mut state, &self.agent, std::mem::replace(&mut self.place, Place::Gone));
        self.place = self.scheduler.enter(&mut state, &self.agent, program, bytes);
        self.scheduler.dispatch(&mut state);
    }

    /// Waits for the slot that the ticket has queued for.
    pub async fn slot(&mut self) -> Option<Lease> {
        if let Place::Queued { granted, .. } = &mut self.place {
            self.place = Place::Running(granted.await.ok());
        }
        match &mut self.place {
            Place::Running(lease) => lease.take(),
            _ => None,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut state = self.scheduler.state.lock();
        self.scheduler.leave(&mut state, &self.agent, std::mem::replace(&mut self.place, Place::Gone));
        self.scheduler.dispatch(&mut state);
        if state.lanes.get(&self.agent).is_some_and(|lane| lane.load.running + lane.load.held == 0) {
            state.lanes.remove(&self.agent);
        }
    }
}
