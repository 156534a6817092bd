//! How callers share something that is limited, so that none can use up another's part.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// Whether a caller may hold `own` while the rest hold `others`.
///
/// One caller alone may fill the limit. The rest share as much again, and each may take half of what
/// is left of that, so a newcomer finds room and the total stays under twice the limit.
pub fn is_within_share(own: usize, others: usize, limit: usize) -> bool {
    own.saturating_mul(2).saturating_add(others) <= limit.saturating_mul(2)
}

/// The most that each may keep for the total to fit in `limit`, if those who hold less lose nothing.
pub fn fair_level(mut amounts: Vec<usize>, limit: usize) -> usize {
    amounts.sort_unstable();
    let mut left = limit;
    for (index, amount) in amounts.iter().enumerate() {
        let equal_part = left / (amounts.len() - index);
        if *amount > equal_part {
            return equal_part;
        }
        left -= amount;
    }
    usize::MAX
}

/// How much each caller holds.
#[derive(Default)]
pub struct Shares {
    amounts: HashMap<Arc<str>, usize>,
    by_amount: BTreeSet<(usize, Arc<str>)>,
    total: usize,
}

impl Shares {
    pub fn total(&self) -> usize {
        self.total
    }

    pub fn of(&self, caller: &str) -> usize {
        self.amounts.get(caller).copied().unwrap_or(0)
    }

    pub fn largest_first(&self) -> impl Iterator<Item = &Arc<str>> {
        self.by_amount.iter().rev().map(|(_, caller)| caller)
    }

    pub fn has_room_for_one(&self, caller: &str, limit: usize) -> bool {
        let own = self.of(caller);
        is_within_share(own + 1, self.total - own, limit)
    }

    pub fn add(&mut self, caller: &Arc<str>, amount: usize) {
        self.change(caller, |own| own + amount);
    }

    pub fn remove(&mut self, caller: &Arc<str>, amount: usize) {
        self.change(caller, |own| own - amount);
    }

    fn change(&mut self, caller: &Arc<str>, change: impl FnOnce(usize) -> usize) {
        let before = self.amounts.remove(caller).unwrap_or(0);
        let after = change(before);
        self.total = self.total - before + after;
        self.by_amount.remove(&(before, caller.clone()));
        if after > 0 {
            self.amounts.insert(caller.clone(), after);
            self.by_amount.insert((after, caller.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn each_greedy_caller_leaves_room_for_the_next() {
        let mut shares = Shares::default();
        let taken = ["a", "b", "c", "d"].map(Arc::from).map(|caller| {
            while shares.has_room_for_one(&caller, 1000) {
                shares.add(&caller, 1);
            }
            shares.of(&caller)
        });
        assert_eq!(taken, [1000, 500, 250, 125]);
    }

    #[test]
    fn the_fair_level_is_the_highest_that_fits() {
        let mut random = StdRng::seed_from_u64(13);
        for _ in 0..2000 {
            let amounts: Vec<usize> =
                (0..random.random_range(0..8)).map(|_| random.random_range(0..50)).collect();
            let limit = random.random_range(0..200);
            let kept_at = |level: usize| amounts.iter().map(|amount| level.min(*amount)).sum::<usize>();
            let level = fair_level(amounts.clone(), limit);
            assert!(kept_at(level) <= limit, "{amounts:?} {limit}");
            assert!(level == usize::MAX || kept_at(level + 1) > limit, "{amounts:?} {limit}");
        }
    }
}
