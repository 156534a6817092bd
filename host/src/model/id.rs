//! The ids of tasks and of nodes.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A version 7 UUID. Its first half is the time, and never repeats within a process, so ids sort by
/// age. Its second half holds 62 bits from a secure generator, so an id can't be guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId(Uuid);

/// One run of one gateway in a cluster. Ids sort by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub TaskId);

/// The last time given out, in 4096ths of a millisecond.
static LAST_TICK: AtomicU64 = AtomicU64::new(0);

/// The version field in a UUID's first half, and the variant field in its second.
const VERSION_7: u64 = 0x7000;
const VARIANT: u64 = 1 << 63;

impl TaskId {
    pub fn generate() -> Self {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let fraction = u64::from(time.subsec_nanos() % 1_000_000) * 4096 / 1_000_000;
        let now = (time.as_millis() as u64) << 12 | fraction;
        let next = |last: u64| now.max(last + 1);
        let previous = LAST_TICK.update(Ordering::Relaxed, Ordering::Relaxed, next);
        let tick = next(previous);
        // 48 bits of milliseconds, 4 of version, and 12 for the fraction of a millisecond.
        let high = (tick >> 12) << 16 | VERSION_7 | (tick & 0xfff);
        let low = VARIANT | (rand::random::<u64>() >> 2);
        Self(Uuid::from_u64_pair(high, low))
    }

    /// The time, then the random part.
    pub fn halves(self) -> [u64; 2] {
        self.0.as_u64_pair().into()
    }

    /// When it was made, in milliseconds.
    pub fn time(self) -> u64 {
        self.halves()[0] >> 16
    }

    pub fn from_halves([time, random]: [u64; 2]) -> Self {
        Self(Uuid::from_u64_pair(time, random))
    }

    /// The first and the last id that begin with `prefix`, which has 8 digits or more.
    pub fn starting_with(prefix: &str) -> Option<RangeInclusive<Self>> {
        let digits = prefix.trim().replace('-', "");
        let first = Self::parse(&format!("{digits:0<32}"))?;
        let last = Self::parse(&format!("{digits:f<32}"))?;
        (digits.len() >= 8).then_some(first..=last)
    }

    pub fn parse(text: &str) -> Option<Self> {
        Uuid::try_parse(text).ok().map(Self)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_version_7_and_sort_by_age() {
        let ids: Vec<_> = (0..10_000).map(|_| TaskId::generate()).collect();
        assert!(ids.is_sorted_by(|a, b| a.0.as_u64_pair().0 < b.0.as_u64_pair().0));
        assert!(ids.iter().all(|id| id.0.get_version_num() == 7));
        assert_eq!(TaskId::parse(&ids[0].to_string()), Some(ids[0]));
    }
}
