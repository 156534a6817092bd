//! Decides which tasks run now, which wait, and which are refused.
//!
//! Slots are shared between agents, not tasks: a free one goes to the agent that has the fewest.
//!
//! Parents can't starve their children. Tasks that may have children are held to a share of the
//! slots that grows with their depth, and to half of the memory. One that waits lends its place in
//! its agent's `concurrency` to children. And one chain of children at a time may use the memory
//! that is kept in reserve.

mod ticket;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

pub use ticket::{Ticket, Waiting};

use self::ticket::Place;
use super::{Error, Result};
use crate::cluster::Load as Occupancy;
use crate::config::{AgentLimits, Limits};
use crate::sandbox::{Budget, Lease, Program};

/// One slot in this many is kept for agents that have nothing running, and as many for each level
/// of children.
const KEPT_SHARE: usize = 64;
/// What an instance typically allocates as soon as it starts on a task.
const FIRST_GROWTH: usize = 64 << 10;

pub struct Scheduler {
    limits: Limits,
    /// The depth at which a task may have no children. Each level of a chain needs a slot.
    pub max_depth: usize,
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
    /// The memory that running tasks which may have children were given to start with.
    parents_memory: usize,
    /// The depths of the running children that were started on the memory reserve.
    on_reserve: BTreeSet<usize>,
}

#[derive(Default)]
struct Lane {
    needs: Needs,
    load: Load,
    /// The deepest first, since others wait for them; then by order of arrival.
    waiters: BTreeMap<(Reverse<usize>, u64), Waiter>,
}

struct Waiter {
    kin: Kin,
    bytes: usize,
    grant: oneshot::Sender<Grant>,
}

/// What a task is given to start with.
struct Grant {
    lease: Lease,
    share: MemoryShare,
}

/// A running task's part in `parents_memory` and `on_reserve`.
#[derive(Clone, Copy, Default)]
struct MemoryShare {
    as_parent: usize,
    is_on_reserve: bool,
}

/// Where a task stands among parents and children.
#[derive(Clone, Copy)]
struct Kin {
    /// 0 unless a running task may be waiting for it.
    depth: usize,
    may_be_parent: bool,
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
struct Load {
    running: usize,
    /// Running tasks that may have children, and those that wait for one now.
    parents: usize,
    waiting: usize,
    /// Tasks that wait for a slot, for their agent, for input or for the store.
    held: usize,
    held_bytes: usize,
}

impl Scheduler {
    pub fn new(limits: Limits, memory: Arc<Budget>) -> Arc<Self> {
        let max_depth = limits.call_depth.min(limits.running - limits.running / KEPT_SHARE - 1);
        Arc::new(Self { limits, max_depth, memory, state: Mutex::default() })
    }

    /// Takes in a new task that holds `bytes`. Without a `program` it waits for one to appear.
    pub fn admit(
        self: &Arc<Self>,
        agent: &Arc<str>,
        limits: &AgentLimits,
        program: Option<&Program>,
        depth: usize,
        bytes: usize,
    ) -> Result<Ticket> {
        let mut ticket = Ticket::new(self, agent, depth);
        let mut state = self.state.lock();
        self.enter(&mut state, &mut ticket, program, bytes);
        let (own, all) = (state.lanes.get(agent).map(|lane| lane.load).unwrap_or_default(), state.total);
        drop(state);
        // A task that runs at once takes no room in the common queue. Its own agent's tasks that
        // wait for input do count, or there would be no end to them.
        let waits = !ticket.is_running();
        if let Some(key) = own.passed(limits.queued, limits.queued_size.0) {
            Err(Error::Busy(format!(
                "the queue of the agent {agent} is full (`limits.{key}` in its settings)"
            )))
        } else if waits && let Some(key) = all.passed(self.limits.queued, self.limits.queued_size.0) {
            Err(Error::Busy(format!("the gateway's queue is full (`limits.{key}` in skep.toml)")))
        } else {
            Ok(ticket)
        }
    }

    /// Takes in a task that was accepted before a restart, and so can't be refused.
    pub fn readmit(self: &Arc<Self>, agent: &Arc<str>, bytes: usize) -> Ticket {
        let mut ticket = Ticket::new(self, agent, 0);
        self.enter(&mut self.state.lock(), &mut ticket, None, bytes);
        ticket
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

    /// Gives out no more slots, but to the children of running tasks.
    pub fn pause(&self) {
        self.state.lock().paused = true;
    }

    pub fn loads(&self) -> Vec<(Arc<str>, Occupancy)> {
        let state = self.state.lock();
        let occupancy = |lane: &Lane| Occupancy {
            running: lane.load.running,
            waiting: lane.load.held,
            pressure: self.pressure_in(&state, lane, lane.needs),
        };
        state.lanes.iter().map(|(name, lane)| (name.clone(), occupancy(lane))).collect()
    }

    /// Below 1, a new task would start at once.
    pub fn pressure(&self, program: &Program) -> f32 {
        let state = self.state.lock();
        self.pressure_in(
            &state,
            state.lanes.get(program.name()).unwrap_or(&Lane::default()),
            Needs::of(program),
        )
    }

    fn pressure_in(&self, state: &State, lane: &Lane, needs: Needs) -> f32 {
        let (slots, running) = (needs.concurrency.clamp(1, self.limits.running), lane.load.running);
        let is_full = !lane.waiters.is_empty()
            || state.total.running + self.limits.running / KEPT_SHARE >= self.limits.running;
        (if is_full { running.max(slots) } else { running } + lane.waiters.len()) as f32 / slots as f32
    }

    /// Whether any task is running or about to.
    pub fn is_busy(&self) -> bool {
        let state = self.state.lock();
        state.total.running > 0 || (state.waiters > 0 && !state.paused)
    }

    fn enter(&self, state: &mut State, ticket: &mut Ticket, program: Option<&Program>, bytes: usize) {
        let lane = match state.lanes.get_mut(&ticket.agent) {
            Some(lane) => lane,
            None => state.lanes.entry(ticket.agent.clone()).or_default(),
        };
        let Some(program) = program else {
            [&mut lane.load, &mut state.total].into_iter().for_each(|load| load.hold(bytes));
            return ticket.place = Place::Held { bytes };
        };
        lane.needs = Needs::of(program);
        ticket.kin.may_be_parent =
            !program.settings().allow.agents.is_empty() && ticket.kin.depth < self.max_depth;
        let (kin, lane) = (ticket.kin, &state.lanes[&ticket.agent]);
        if lane.waiters.keys().next().is_none_or(|(Reverse(first), _)| *first < kin.depth)
            && self.has_slot(lane, kin, state.total, state.paused)
            && let Some(Grant { lease, share }) = self.grant(state, lane, kin, bytes)
        {
            state.start(&ticket.agent, kin, share);
            ticket.share = share;
            return ticket.place = Place::Running(Some(lease));
        }
        let Some(lane) = state.lanes.get_mut(&ticket.agent) else { return };
        let (grant, granted) = oneshot::channel();
        state.next_number += 1;
        state.waiters += 1;
        lane.waiters.insert((Reverse(kin.depth), state.next_number), Waiter { kin, bytes, grant });
        [&mut lane.load, &mut state.total].into_iter().for_each(|load| load.hold(bytes));
        ticket.place = Place::Queued { bytes, number: state.next_number, granted };
    }

    fn leave(&self, state: &mut State, ticket: &mut Ticket) {
        let Some(lane) = state.lanes.get_mut(&ticket.agent) else { return };
        let kin = ticket.kin;
        let held = match std::mem::replace(&mut ticket.place, Place::Gone) {
            Place::Gone => return,
            Place::Held { bytes } => Some(bytes),
            Place::Queued { bytes, number, .. }
                if lane.waiters.remove(&(Reverse(kin.depth), number)).is_some() =>
            {
                state.waiters -= 1;
                Some(bytes)
            }
            // It was given a slot, and has not picked that up.
            Place::Queued { mut granted, .. } => {
                ticket.share = granted.try_recv().map(|grant| grant.share).unwrap_or_default();
                None
            }
            Place::Running(_) => None,
        };
        let share = std::mem::take(&mut ticket.share);
        state.parents_memory -= share.as_parent;
        if share.is_on_reserve {
            state.on_reserve.remove(&kin.depth);
        }
        for load in [&mut lane.load, &mut state.total] {
            match held {
                Some(bytes) => load.release(bytes),
                None => load.stop(kin),
            }
        }
    }

    fn has_slot(&self, lane: &Lane, kin: Kin, total: Load, paused: bool) -> bool {
        let (slots, is_child) = (self.limits.running, kin.depth > 0);
        let for_idle_agents = slots / KEPT_SHARE;
        let per_level = for_idle_agents.min(slots / 2 / self.max_depth.max(1)).max(1);
        let for_children = self.max_depth.saturating_sub(kin.depth) * per_level;
        (is_child || !paused)
            && lane.load.running - if is_child { lane.load.waiting } else { 0 } < lane.needs.concurrency
            && total.running + if lane.load.running == 0 { 0 } else { for_idle_agents } < slots
            && (!kin.may_be_parent || total.parents + for_children + for_idle_agents < slots)
    }

    /// The memory for a task whose record is `bytes` large, if it may have that now.
    ///
    /// The last quarter is a reserve: for running instances to grow into, for agents with nothing
    /// running, and for one chain of children.
    fn grant(&self, state: &State, lane: &Lane, kin: Kin, bytes: usize) -> Option<Grant> {
        // The record is in memory twice while the turn runs.
        let needed = lane.needs.memory + 2 * bytes + FIRST_GROWTH;
        let share =
            MemoryShare { as_parent: if kin.may_be_parent { needed } else { 0 }, is_on_reserve: false };
        if state.total.running == 0 {
            return Some(Grant { lease: self.memory.lease(needed), share });
        }
        let quarters = match kin.depth {
            0 => 3 + usize::from(lane.load.running == 0) - usize::from(kin.may_be_parent),
            _ => 3,
        };
        let parents_have_room = !kin.may_be_parent
            || state.parents_memory == 0
            || state.parents_memory + needed <= self.memory.limit() / 2;
        if parents_have_room && let Some(lease) = self.memory.try_lease(needed, quarters) {
            return Some(Grant { lease, share });
        }
        // Each child on the reserve is deeper than the last, so there are few, and the deepest can end.
        if kin.depth <= state.on_reserve.last().copied().unwrap_or(0) {
            return None;
        }
        let lease = match state.total.running == state.total.waiting {
            true => self.memory.lease(needed),
            false => self.memory.try_lease(needed, 3)?,
        };
        Some(Grant { lease, share: MemoryShare { is_on_reserve: true, ..share } })
    }

    fn dispatch(&self, state: &mut State) {
        while state.waiters > 0 {
            let (total, paused) = (state.total, state.paused);
            let ready = state.lanes.iter().filter_map(|(name, lane)| {
                let (&(_, number), first) = lane.waiters.first_key_value()?;
                self.has_slot(lane, first.kin, total, paused).then_some((name, lane, first, number))
            });
            let fairest = ready.clone().min_by_key(|&(_, lane, _, number)| (lane.load.running, number));
            let deepest = std::iter::once_with(|| ready.max_by_key(|(_, _, first, _)| first.kin.depth));
            let deepest = deepest.flatten().filter(|(_, _, first, _)| first.kin.depth > 0);
            let next = fairest.into_iter().chain(deepest).find_map(|(name, lane, first, _)| {
                Some((name.clone(), self.grant(state, lane, first.kin, first.bytes)?))
            });
            let Some((name, grant)) = next else { return };
            let Some(lane) = state.lanes.get_mut(&name) else { return };
            let Some((_, waiter)) = lane.waiters.pop_first() else { return };
            state.waiters -= 1;
            lane.load.release(waiter.bytes);
            state.total.release(waiter.bytes);
            state.start(&name, waiter.kin, grant.share);
            // The receiver is dropped only under this lock, after its number has left the lane.
            let _ = waiter.grant.send(grant);
        }
    }
}

impl State {
    fn start(&mut self, agent: &str, kin: Kin, share: MemoryShare) {
        if let Some(lane) = self.lanes.get_mut(agent) {
            lane.load.start(kin);
        }
        self.total.start(kin);
        self.parents_memory += share.as_parent;
        if share.is_on_reserve {
            self.on_reserve.insert(kin.depth);
        }
    }
}

impl Load {
    /// The key of the limit that the held tasks are past, if any.
    fn passed(&self, queued: usize, queued_size: usize) -> Option<&'static str> {
        (self.held > queued).then_some("queued").or((self.held_bytes > queued_size).then_some("queued_size"))
    }

    fn hold(&mut self, bytes: usize) {
        self.held += 1;
        self.held_bytes += bytes;
    }

    fn release(&mut self, bytes: usize) {
        self.held -= 1;
        self.held_bytes -= bytes;
    }

    fn start(&mut self, kin: Kin) {
        self.running += 1;
        self.parents += usize::from(kin.may_be_parent);
    }

    fn stop(&mut self, kin: Kin) {
        self.running -= 1;
        self.parents -= usize::from(kin.may_be_parent);
    }
}
