//! Decides which tasks run now, which wait, and which are refused.
//!
//! Slots are shared between agents, not tasks: a free one goes to the agent that has the fewest.
//! There its callers take turns, and none can take the last slots from the others.
//!
//! Parents can't starve their children. Tasks that may have children are held to a share of the
//! slots that grows with their depth, and to half of the memory. One that waits lends its permit in
//! its agent's `concurrency` to children. And one chain of children at a time may use the memory
//! that is kept in reserve.

mod lane;
mod load;
mod ticket;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

pub use ticket::{Ticket, Waiting};

use self::lane::{Lane, Rank, Waiter};
use self::load::{Load, Loads};
use self::ticket::Stage;
use crate::config::{AgentLimits, Limits};
use crate::directory::Directory;
use crate::error::{Error, Result};
use crate::executor::Slot;
use crate::model::{self, Caller};
use crate::turn::{Account, Budget, Lease};

/// One slot in this many is kept for agents that have nothing running, and as many for each level
/// of children. As many again are out of reach of a caller that has all the rest.
const KEPT_SHARE: usize = 64;
/// A caller with at most one running task in this many may use the memory reserve.
const LIGHT_SHARE: usize = 8;
/// How many callers in an agent's queue are looked at, for one that memory allows to start.
const CALLERS_TRIED: usize = 8;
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
    total: Loads,
    waiters: usize,
    next_number: u64,
    paused: bool,
    /// The memory that running tasks which may have children were given to start with.
    parents_memory: usize,
    /// The depths of the running children that were started on the memory reserve.
    on_reserve: BTreeSet<usize>,
}

/// A waiter that has a slot if it can have the memory.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    lane: &'a Lane,
    rank: Rank,
    waiter: &'a Waiter,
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
struct Lineage {
    /// 0 unless a running task may be waiting for it.
    depth: usize,
    may_be_parent: bool,
}

impl Scheduler {
    pub fn new(limits: Limits, memory: Arc<Budget>) -> Arc<Self> {
        let max_depth = limits.call_depth.min(limits.running - limits.running / KEPT_SHARE - 1);
        Arc::new(Self { limits, max_depth, memory, state: Mutex::default() })
    }

    /// Takes in a new task that holds `bytes`. With a `slot` it queues for that; without, it just waits.
    pub fn admit(
        self: &Arc<Self>,
        account: Account,
        limits: &AgentLimits,
        slot: Option<Slot>,
        depth: usize,
        bytes: usize,
    ) -> Result<Ticket> {
        let mut ticket = Ticket::new(self, account, depth);
        let mut state = self.state.lock();
        self.enter(&mut state, &mut ticket, slot, bytes);
        let refusal = self.refusal(&state, &ticket, limits);
        // Dropping the ticket takes the lock.
        drop(state);
        refusal.map_or(Ok(ticket), |why| Err(Error::Busy(why)))
    }

    fn refusal(&self, state: &State, ticket: &Ticket, limits: &AgentLimits) -> Option<String> {
        let Account { agent, caller } = &ticket.account;
        // The agent's tasks that wait for input count even against one that runs at once, or there
        // would be no end to them.
        if let Some(key) =
            state.lanes.get(agent)?.loads.passed_by(caller, limits.queued, limits.queued_size.0)
        {
            return Some(format!("the queue of the agent {agent} is full (`limits.{key}` in its settings)"));
        }
        // Only questions can take a caller past the gateway's limits, and they must have an end too.
        let own = state.total.of(caller);
        if ticket.is_running()
            && own.held <= self.limits.queued
            && own.held_bytes <= self.limits.queued_size.0
        {
            return None;
        }
        let key = state.total.passed_by(caller, self.limits.queued, self.limits.queued_size.0)?;
        Some(format!("the gateway's queue is full (`limits.{key}` in skep.toml)"))
    }

    /// Takes in a task that was accepted before a restart, and so can't be refused.
    pub fn readmit(self: &Arc<Self>, account: Account, depth: usize, bytes: usize) -> Ticket {
        let mut ticket = Ticket::new(self, account, depth);
        self.enter(&mut self.state.lock(), &mut ticket, None, bytes);
        ticket
    }

    /// Applies each agent's current settings to its waiting tasks.
    pub fn refresh(&self, directory: &Directory) {
        let mut state = self.state.lock();
        for (name, lane) in &mut state.lanes {
            lane.slot = match directory.named(name).and_then(|agent| agent.slot()) {
                Some(slot) => slot,
                // They keep their order until the file is back.
                None if directory.is_missing(name) => Slot::default(),
                // The tasks of a removed agent are let through, to find that out.
                None => Slot { concurrency: usize::MAX, ..Slot::default() },
            };
        }
        self.dispatch(&mut state);
    }

    /// Gives out no more slots, but to the children of running tasks.
    pub fn pause(&self) {
        self.state.lock().paused = true;
    }

    pub fn loads(&self) -> Vec<(Arc<str>, model::Load)> {
        let state = self.state.lock();
        let occupancy = |lane: &Lane| model::Load {
            running: lane.loads.all.running,
            waiting: lane.loads.all.held,
            pressure: self.pressure_in(&state, lane, lane.slot),
        };
        state.lanes.iter().map(|(name, lane)| (name.clone(), occupancy(lane))).collect()
    }

    /// Below 1, a new task would start at once.
    pub fn pressure(&self, agent: &str, slot: Slot) -> f32 {
        let state = self.state.lock();
        self.pressure_in(&state, state.lanes.get(agent).unwrap_or(&Lane::default()), slot)
    }

    fn pressure_in(&self, state: &State, lane: &Lane, slot: Slot) -> f32 {
        let slots = slot.concurrency.clamp(1, self.limits.running);
        let running = lane.loads.all.running;
        let is_full = lane.waiters() > 0
            || state.total.all.running + self.limits.running / KEPT_SHARE >= self.limits.running;
        let taken = if is_full { running.max(slots) } else { running };
        (taken + lane.waiters()) as f32 / slots as f32
    }

    /// Whether any task is running or about to.
    pub fn is_busy(&self) -> bool {
        let state = self.state.lock();
        state.total.all.running > 0 || (state.waiters > 0 && !state.paused)
    }

    fn enter(&self, state: &mut State, ticket: &mut Ticket, slot: Option<Slot>, bytes: usize) {
        let account = &ticket.account;
        let lane = match state.lanes.get_mut(&account.agent) {
            Some(lane) => lane,
            None => state.lanes.entry(account.agent.clone()).or_default(),
        };
        let Some(slot) = slot else {
            state.change_loads(account, |loads| loads.hold(&account.caller, bytes));
            ticket.stage = Stage::Held { bytes };
            return;
        };
        lane.slot = slot;
        ticket.lineage.may_be_parent = slot.may_start_children && ticket.lineage.depth < self.max_depth;
        let lineage = ticket.lineage;
        let lane = &state.lanes[&account.agent];
        if !lane.has_waiter_before(&account.caller, lineage)
            && self.has_slot(state, lane, &account.caller, lineage)
            && let Some(Grant { lease, share }) = self.grant(state, lane, account, lineage, bytes)
        {
            state.start(account, lineage, share);
            ticket.share = share;
            ticket.stage = Stage::Running(Some(lease));
            return;
        }
        let Some(lane) = state.lanes.get_mut(&account.agent) else { return };
        let (grant, granted) = oneshot::channel();
        state.next_number += 1;
        state.waiters += 1;
        let waiter = Waiter { account: account.clone(), lineage, bytes, grant };
        lane.queue_for(lineage).push(&account.caller, (Reverse(lineage.depth), state.next_number), waiter);
        state.change_loads(account, |loads| loads.hold(&account.caller, bytes));
        ticket.stage = Stage::Queued { bytes, number: state.next_number, granted };
    }

    fn leave(&self, state: &mut State, ticket: &mut Ticket) {
        let account = &ticket.account;
        let lineage = ticket.lineage;
        let Some(lane) = state.lanes.get_mut(&account.agent) else { return };
        let held = match std::mem::replace(&mut ticket.stage, Stage::Gone) {
            Stage::Gone => return,
            Stage::Held { bytes } => Some(bytes),
            Stage::Queued { bytes, number, .. }
                if lane
                    .queue_for(lineage)
                    .remove(&account.caller, (Reverse(lineage.depth), number))
                    .is_some() =>
            {
                state.waiters -= 1;
                Some(bytes)
            }
            // It was given a slot, and has not picked that up.
            Stage::Queued { mut granted, .. } => {
                ticket.share = granted.try_recv().map(|grant| grant.share).unwrap_or_default();
                None
            }
            Stage::Running(_) => None,
        };
        let share = std::mem::take(&mut ticket.share);
        state.parents_memory -= share.as_parent;
        if share.is_on_reserve {
            state.on_reserve.remove(&lineage.depth);
        }
        state.change_loads(account, |loads| match held {
            Some(bytes) => loads.release(&account.caller, bytes),
            None => loads.stop(&account.caller, lineage),
        });
    }

    /// What is left of the gateway's slots, for this agent.
    fn free_slots(&self, state: &State, lane: &Lane) -> usize {
        let for_idle_agents = if lane.loads.all.running == 0 { 0 } else { self.limits.running / KEPT_SHARE };
        self.limits.running.saturating_sub(state.total.all.running + for_idle_agents)
    }

    /// What is left of the slots for tasks at this depth that may have children.
    fn free_for_parents(&self, state: &State, depth: usize) -> usize {
        let slots = self.limits.running;
        let for_idle_agents = self.limits.running / KEPT_SHARE;
        let per_level = for_idle_agents.min(slots / 2 / self.max_depth.max(1)).max(1);
        let for_children = self.max_depth.saturating_sub(depth) * per_level;
        slots.saturating_sub(state.total.all.parents + for_children + for_idle_agents)
    }

    fn has_slot(&self, state: &State, lane: &Lane, caller: &str, lineage: Lineage) -> bool {
        let is_child = lineage.depth > 0;
        let in_lane = lane.loads.of(caller);
        let in_all = state.total.of(caller);
        // With auth off there is one caller, and nobody to keep slots for.
        let may_take =
            |free: usize, own: usize| free > 0 && (own / KEPT_SHARE < free || caller == Caller::ANONYMOUS);
        // A child's parents don't count against it, since they can't end before it does.
        let own = |load: Load| if is_child { load.running - load.parents } else { load.running };
        let own_parents = if is_child { 0 } else { in_all.parents };
        (is_child || !state.paused)
            && may_take(lane.free_permits(is_child), own(in_lane))
            && may_take(self.free_slots(state, lane), own(in_all))
            && (!lineage.may_be_parent || may_take(self.free_for_parents(state, lineage.depth), own_parents))
    }

    /// The memory for a task whose record is `bytes` large, if it may have that now.
    ///
    /// The last quarter is a reserve: for running instances to grow into, for agents with nothing
    /// running, for callers with little, and for one chain of children.
    fn grant(
        &self,
        state: &State,
        lane: &Lane,
        account: &Account,
        lineage: Lineage,
        bytes: usize,
    ) -> Option<Grant> {
        // The record is in memory twice while the turn runs.
        let needed = lane.slot.memory + 2 * bytes + FIRST_GROWTH;
        let share =
            MemoryShare { as_parent: if lineage.may_be_parent { needed } else { 0 }, is_on_reserve: false };
        let running = state.total.all.running;
        if running == 0 {
            return Some(Grant { lease: self.memory.lease(needed, Some(account)), share });
        }
        let is_light =
            lane.loads.all.running == 0 || state.total.of(&account.caller).running * LIGHT_SHARE <= running;
        let quarters = match lineage.depth {
            0 => 3 + usize::from(is_light) - usize::from(lineage.may_be_parent),
            _ => 3,
        };
        let parents_have_room = !lineage.may_be_parent
            || state.parents_memory == 0
            || state.parents_memory + needed <= self.memory.limit() / 2;
        if parents_have_room && let Some(lease) = self.memory.try_lease(needed, quarters, account) {
            return Some(Grant { lease, share });
        }
        // Each child on the reserve is deeper than the last, so there are few, and the deepest can end.
        if lineage.depth <= state.on_reserve.last().copied().unwrap_or(0) {
            return None;
        }
        let lease = match running == state.total.waiting {
            true => self.memory.lease(needed, Some(account)),
            false => self.memory.try_lease(needed, 3, account)?,
        };
        Some(Grant { lease, share: MemoryShare { is_on_reserve: true, ..share } })
    }

    /// The first waiter of each caller that has a slot in this lane: children, then in order of turn.
    fn candidates<'a>(&'a self, state: &'a State, lane: &'a Lane) -> impl Iterator<Item = Candidate<'a>> {
        let in_queue = move |is_child: bool| {
            let (queue, count) =
                if is_child { (&lane.children, usize::MAX) } else { (&lane.roots, CALLERS_TRIED) };
            // Saves a pass over every caller when none of them can start.
            let any_slot =
                |first: &Waiter| is_child || self.has_slot(state, lane, Caller::ANONYMOUS, first.lineage);
            let is_open = lane.free_permits(is_child) > 0
                && queue.firsts().next().is_some_and(|(_, _, first)| any_slot(first));
            let firsts = queue.firsts().take(if is_open { usize::MAX } else { 0 });
            let ready =
                firsts.filter(move |(caller, _, first)| self.has_slot(state, lane, caller, first.lineage));
            ready.take(count).map(move |(_, rank, waiter)| Candidate { lane, rank, waiter })
        };
        in_queue(true).chain(in_queue(false))
    }

    /// The fairest waiter or, if memory doesn't allow that one, another that may use the reserve.
    fn choose(&self, state: &State) -> Option<(Account, Lineage, Rank, Grant)> {
        let all = || state.lanes.values().flat_map(|lane| self.candidates(state, lane));
        let with_memory = |Candidate { lane, rank, waiter }: Candidate<'_>| {
            let grant = self.grant(state, lane, &waiter.account, waiter.lineage, waiter.bytes)?;
            Some((waiter.account.clone(), waiter.lineage, rank, grant))
        };
        let firsts = state.lanes.values().filter_map(|lane| self.candidates(state, lane).next());
        let fairest = firsts.min_by_key(|first| (first.lane.loads.all.running, first.rank.1))?;
        let deepest = || all().filter(|it| it.waiter.lineage.depth > 0).min_by_key(|it| it.rank);
        let lightest = || all().min_by_key(|it| state.total.of(&it.waiter.account.caller).running);
        with_memory(fairest).or_else(|| with_memory(deepest()?)).or_else(|| {
            let lightest = lightest().filter(|it| it.waiter.account.caller != fairest.waiter.account.caller);
            with_memory(lightest?)
        })
    }

    fn dispatch(&self, state: &mut State) {
        while state.waiters > 0 {
            let Some((account, lineage, rank, grant)) = self.choose(state) else { return };
            let Some(lane) = state.lanes.get_mut(&account.agent) else { return };
            let Some(waiter) = lane.queue_for(lineage).serve(&account.caller, rank) else { return };
            state.waiters -= 1;
            state.change_loads(&account, |loads| loads.release(&account.caller, waiter.bytes));
            state.start(&account, lineage, grant.share);
            // The receiver is dropped only under this lock, after its number has left the lane.
            let _ = waiter.grant.send(grant);
        }
    }
}

impl State {
    /// Changes the agent's counts and the gateway's alike.
    fn change_loads(&mut self, account: &Account, change: impl Fn(&mut Loads)) {
        if let Some(lane) = self.lanes.get_mut(&account.agent) {
            change(&mut lane.loads);
        }
        change(&mut self.total);
    }

    fn start(&mut self, account: &Account, lineage: Lineage, share: MemoryShare) {
        self.change_loads(account, |loads| loads.start(&account.caller, lineage));
        self.parents_memory += share.as_parent;
        if share.is_on_reserve {
            self.on_reserve.insert(lineage.depth);
        }
    }
}
