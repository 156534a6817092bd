//! The memory of all instances together.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::config::Size;
use crate::model::{ErrorCode, Failure};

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
    accounts: HashMap<u64, Account>,
}

struct Account {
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
    pub fn try_lease(self: &Arc<Self>, bytes: usize, quarters: usize) -> Option<Lease> {
        let mut ledger = self.ledger.lock();
        let has_room = ledger.accounts.is_empty() || ledger.used + bytes <= self.limit / 4 * quarters;
        has_room.then(|| self.open(&mut ledger, bytes))
    }

    /// A lease for something that is only worth keeping while memory is plentiful.
    pub fn try_spare(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        let mut ledger = self.ledger.lock();
        (ledger.used + bytes <= self.limit / 2).then(|| self.open(&mut ledger, bytes))
    }

    /// A lease for an instance that can't wait.
    pub fn lease(self: &Arc<Self>, bytes: usize) -> Lease {
        self.open(&mut self.ledger.lock(), bytes)
    }

    fn open(self: &Arc<Self>, ledger: &mut Ledger, bytes: usize) -> Lease {
        let evicted = Arc::new(Notify::new());
        ledger.next_id += 1;
        ledger.used += bytes;
        ledger.accounts.insert(ledger.next_id, Account { bytes, evicted: evicted.clone() });
        Lease { budget: self.clone(), id: ledger.next_id, reserved: bytes, used: 0, evicted }
    }

    fn exhausted(&self) -> Failure {
        let text = format!(
            "all agents together reached the gateway's `limits.memory` of {}, and this task used the most",
            Size(self.limit)
        );
        Failure::new(ErrorCode::MemoryLimit, text)
    }
}

impl Ledger {
    fn close(&mut self, id: u64) -> Option<Account> {
        self.accounts.remove(&id).inspect(|account| self.used -= account.bytes)
    }
}

impl Lease {
    /// Takes `bytes` more. Past the limit the largest users are evicted, which may be this one.
    pub fn charge(&mut self, bytes: usize) -> Result<(), Failure> {
        self.used += bytes;
        if self.used <= self.reserved {
            return Ok(());
        }
        let more = (self.used - self.reserved).next_multiple_of(STEP);
        self.reserved += more;
        let mut ledger = self.budget.ledger.lock();
        if let Some(account) = ledger.accounts.get_mut(&self.id) {
            account.bytes += more;
            ledger.used += more;
        }
        while ledger.used > self.budget.limit && ledger.accounts.contains_key(&self.id) {
            let largest = ledger.accounts.iter().max_by_key(|(id, account)| (account.bytes, **id));
            if let Some(account) = largest.map(|(id, _)| *id).and_then(|id| ledger.close(id)) {
                account.evicted.notify_one();
            }
        }
        if ledger.accounts.contains_key(&self.id) { Ok(()) } else { Err(self.budget.exhausted()) }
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
        let (evicted, budget) = (self.evicted.clone(), self.budget.clone());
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

    #[test]
    fn new_instances_wait_before_the_budget_is_spent() {
        let budget = Budget::new(100 * MIB);
        let first = budget.try_lease(70 * MIB, 3).unwrap();
        assert!(budget.try_lease(10 * MIB, 3).is_none());
        assert!(budget.try_lease(10 * MIB, 4).is_some());
        drop(first);
        assert!(budget.try_lease(10 * MIB, 3).is_some());
    }

    #[test]
    fn the_largest_user_fails_first() {
        let budget = Budget::new(100 * MIB);
        let (mut large, mut small) = (budget.lease(0), budget.lease(0));
        large.charge(80 * MIB).unwrap();
        small.charge(30 * MIB).unwrap();
        assert_eq!(large.eviction().now_or_never().unwrap().code, ErrorCode::MemoryLimit);
        assert!(small.eviction().now_or_never().is_none());
        assert_eq!(small.charge(80 * MIB).unwrap_err().code, ErrorCode::MemoryLimit);
    }
}
