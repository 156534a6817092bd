//! The memory of all running turns together.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::config::Size;
use crate::model::{ErrorCode, Failure, Record};

/// Leases grow in steps, so that a stream of small chunks rarely takes the lock.
const STEP: usize = 64 << 10;

pub struct Budget {
    limit: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    used: usize,
    next_id: u64,
    entries: HashMap<u64, Entry>,
}

/// The agent and the caller that a task's slot and memory are charged to.
#[derive(Clone)]
pub struct Account {
    pub agent: Arc<str>,
    pub caller: Arc<str>,
}

impl Account {
    pub fn of(record: &Record) -> Self {
        Self { agent: record.summary.agent.clone(), caller: record.summary.caller.clone() }
    }
}

struct Entry {
    /// `None` for memory that belongs to no running task, such as an idle instance's.
    account: Option<Account>,
    bytes: usize,
    evicted: Arc<Notify>,
}

/// One turn's part of the budget, returned when it is dropped.
pub struct Lease {
    budget: Arc<Budget>,
    id: u64,
    reserved: usize,
    used: usize,
    evicted: Arc<Notify>,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, ledger: Mutex::default() })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn used(&self) -> usize {
        self.ledger.lock().used
    }

    /// A lease for a new instance, unless that would fill more than so many `quarters` of the budget.
    pub fn try_lease(self: &Arc<Self>, bytes: usize, quarters: usize, account: &Account) -> Option<Lease> {
        let mut ledger = self.ledger.lock();
        let has_room = ledger.entries.is_empty() || ledger.used + bytes <= self.limit / 4 * quarters;
        if !has_room {
            return None;
        }
        Some(self.open(&mut ledger, bytes, Some(account)))
    }

    /// A lease for something that is only worth keeping while memory is plentiful.
    pub fn try_lease_idle(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        let mut ledger = self.ledger.lock();
        if ledger.used + bytes > self.limit / 2 {
            return None;
        }
        Some(self.open(&mut ledger, bytes, None))
    }

    /// A lease for an instance that can't wait.
    pub fn lease(self: &Arc<Self>, bytes: usize, account: Option<&Account>) -> Lease {
        self.open(&mut self.ledger.lock(), bytes, account)
    }

    fn open(self: &Arc<Self>, ledger: &mut Ledger, bytes: usize, account: Option<&Account>) -> Lease {
        let evicted = Arc::new(Notify::new());
        ledger.next_id += 1;
        ledger.used += bytes;
        ledger
            .entries
            .insert(ledger.next_id, Entry { account: account.cloned(), bytes, evicted: evicted.clone() });
        Lease { budget: self.clone(), id: ledger.next_id, reserved: bytes, used: 0, evicted }
    }

    fn exhausted(&self) -> Failure {
        let text = format!(
            "all agents together reached the gateway's `limits.memory` of {}, and this task's caller and agent used the most",
            Size(self.limit)
        );
        Failure::new(ErrorCode::MemoryLimit, text)
    }
}

impl Ledger {
    fn close(&mut self, id: u64) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        self.used -= entry.bytes;
        Some(entry)
    }

    /// The largest lease of the caller and the agent that hold the most. Many small tasks weigh as
    /// much as one large one.
    fn heaviest(&self) -> Option<u64> {
        let mut by_caller = HashMap::new();
        let mut by_agent = HashMap::new();
        for entry in self.entries.values() {
            if let Some(Account { agent, caller }) = &entry.account {
                *by_caller.entry(caller).or_insert(0) += entry.bytes;
                *by_agent.entry(agent).or_insert(0) += entry.bytes;
            }
        }
        let weight = |entry: &Entry| match &entry.account {
            Some(Account { agent, caller }) => by_caller[caller] + by_agent[agent],
            // Counted twice, as if it had a caller and an agent of its own.
            None => 2 * entry.bytes,
        };
        self.entries.iter().max_by_key(|(id, entry)| (weight(entry), entry.bytes, **id)).map(|(id, _)| *id)
    }
}

impl Lease {
    /// Takes `bytes` more. Past the limit the heaviest users are evicted, which may be this one.
    pub fn charge(&mut self, bytes: usize) -> Result<(), Failure> {
        self.used += bytes;
        if self.used <= self.reserved {
            return Ok(());
        }
        let more = (self.used - self.reserved).next_multiple_of(STEP);
        self.reserved += more;
        let mut ledger = self.budget.ledger.lock();
        if let Some(entry) = ledger.entries.get_mut(&self.id) {
            entry.bytes += more;
            ledger.used += more;
        }
        while ledger.used > self.budget.limit && ledger.entries.contains_key(&self.id) {
            if let Some(id) = ledger.heaviest()
                && let Some(entry) = ledger.close(id)
            {
                entry.evicted.notify_one();
            }
        }
        if ledger.entries.contains_key(&self.id) { Ok(()) } else { Err(self.budget.exhausted()) }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    /// Makes `bytes` free for this turn's later use.
    pub fn refund(&mut self, bytes: usize) {
        self.used -= bytes;
    }

    /// Resolves if this lease is evicted to make room for another.
    pub fn eviction(&self) -> impl Future<Output = Failure> + use<> {
        let evicted = self.evicted.clone();
        let budget = self.budget.clone();
        async move {
            evicted.notified().await;
            budget.exhausted()
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.ledger.lock().close(self.id);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    fn account(agent: &str, caller: &str) -> Account {
        Account { agent: agent.into(), caller: caller.into() }
    }

    #[test]
    fn new_instances_wait_before_the_budget_is_spent() {
        let budget = Budget::new(100 * MIB);
        let own = account("a", "me");
        let first = budget.try_lease(70 * MIB, 3, &own).unwrap();
        assert!(budget.try_lease(10 * MIB, 3, &own).is_none());
        assert!(budget.try_lease(10 * MIB, 4, &own).is_some());
        drop(first);
        assert!(budget.try_lease(10 * MIB, 3, &own).is_some());
    }

    #[test]
    fn many_small_tasks_of_one_caller_or_agent_fail_before_anothers_large_one() {
        let crowds: [fn(usize) -> Account; 5] = [
            |_| account("other", "other"),
            |_| account("mine", "other"),
            |_| account("other", "me"),
            |n| account(&n.to_string(), "other"),
            |n| account("other", &n.to_string()),
        ];
        for (case, crowd) in crowds.into_iter().enumerate() {
            let budget = Budget::new(256 * MIB);
            let mut large = budget.lease(0, Some(&account("mine", "me")));
            large.charge(60 * MIB).unwrap();
            let mut small: Vec<_> = (0..30).map(|n| budget.lease(0, Some(&crowd(n)))).collect();
            let failed = small.iter_mut().filter_map(|lease| lease.charge(16 * MIB).err()).count();
            assert!(failed == 18 && large.eviction().now_or_never().is_none(), "case {case}: {failed}");
        }
    }

    #[test]
    fn the_largest_user_fails_first() {
        let budget = Budget::new(100 * MIB);
        let mut large = budget.lease(0, None);
        let mut small = budget.lease(0, None);
        large.charge(80 * MIB).unwrap();
        small.charge(30 * MIB).unwrap();
        assert_eq!(large.eviction().now_or_never().unwrap().code, ErrorCode::MemoryLimit);
        assert!(small.eviction().now_or_never().is_none());
        assert_eq!(small.charge(80 * MIB).unwrap_err().code, ErrorCode::MemoryLimit);
    }
}
