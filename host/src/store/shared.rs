//! Gives everyone who reads one large thing the same copy of it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::model::{Published, Record};

/// A smaller value is not worth sharing.
pub const MIN_SHARED: usize = 256 << 10;

pub trait Shareable {
    fn size(&self) -> usize;

    fn can_change(&self) -> bool;
}

impl Shareable for Record {
    fn size(&self) -> usize {
        Record::size(self)
    }

    fn can_change(&self) -> bool {
        !self.summary.state.is_final()
    }
}

impl Shareable for Published {
    fn size(&self) -> usize {
        self.event.size()
    }

    fn can_change(&self) -> bool {
        false
    }
}

pub struct SharedReads<K, V> {
    slots: Mutex<HashMap<K, Arc<Slot<V>>>>,
}

struct Slot<V> {
    /// Locked for each read. It has the last value that was read, while anyone else has.
    last: tokio::sync::Mutex<Weak<V>>,
    /// How many reads have found a small value, or none.
    small_reads: AtomicU64,
}

impl<K, V> Default for SharedReads<K, V> {
    fn default() -> Self {
        Self { slots: Mutex::default() }
    }
}

impl<K: Hash + Eq, V: Shareable> SharedReads<K, V> {
    /// Reads of one large value wait for each other, and `read` runs only if no earlier one's will do.
    pub async fn get<E>(
        &self,
        key: K,
        read: impl Future<Output = Result<Option<Arc<V>>, E>>,
    ) -> Result<Option<Arc<V>>, E> {
        let slot = self.slot(key);
        let small_reads = slot.small_reads.load(Relaxed);
        let mut last = slot.last.lock().await;
        if let Some(value) = last.upgrade() {
            return Ok(Some(value));
        }
        // It has just been found small, so those who waited can all read it at once.
        if slot.small_reads.load(Relaxed) != small_reads {
            drop(last);
            return read.await;
        }
        let value = read.await?;
        match value.as_ref().filter(|value| value.size() >= MIN_SHARED) {
            Some(large) if large.can_change() => {}
            Some(large) => *last = Arc::downgrade(large),
            None => _ = slot.small_reads.fetch_add(1, Relaxed),
        }
        Ok(value)
    }

    fn slot(&self, key: K) -> Arc<Slot<V>> {
        let is_in_use = |slot: &Arc<Slot<V>>| {
            Arc::strong_count(slot) > 1 || slot.last.try_lock().is_ok_and(|last| last.strong_count() > 0)
        };
        let mut slots = self.slots.lock();
        // Unused slots are forgotten when the table would otherwise have to grow.
        if slots.len() == slots.capacity() {
            slots.retain(|_, slot| is_in_use(slot));
            let kept = slots.len();
            slots.reserve(kept);
        }
        let unused = || Arc::new(Slot { last: Weak::new().into(), small_reads: AtomicU64::new(0) });
        slots.entry(key).or_insert_with(unused).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::model::{Part, State};
    use crate::testing::record;

    /// What 50 readers get, and how many seconds they take if each read takes one.
    async fn read_together(
        shared: &SharedReads<u32, Record>,
        state: State,
        size: usize,
    ) -> (Vec<Arc<Record>>, u64) {
        let read = async || {
            sleep(Duration::from_secs(1)).await;
            let mut task = record("a", "me", state, 1);
            task.work.output.parts.push(Part::text("x".repeat(size)));
            Ok::<_, ()>(Some(Arc::new(task)))
        };
        let began = Instant::now();
        let all = join_all((0..50).map(|_| shared.get(0, read()))).await;
        (all.into_iter().flatten().flatten().collect(), began.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_large_value_that_cannot_change_is_shared_and_only_while_it_is_held() {
        let shared = SharedReads::default();
        let (held, seconds) = read_together(&shared, State::Completed, MIN_SHARED).await;
        assert_eq!((Arc::strong_count(&held[0]), seconds), (50, 1));
        for other in 1..1000 {
            shared.get(other, async { Ok::<_, ()>(None) }).await.unwrap();
        }
        assert!(shared.slots.lock().len() < 10);
        assert_eq!(read_together(&shared, State::Completed, MIN_SHARED).await.1, 0);
        drop(held);
        for (state, size, expected) in [(State::Working, MIN_SHARED, 50), (State::Completed, 1, 2)] {
            let (each, seconds) = read_together(&shared, state, size).await;
            assert_eq!((Arc::strong_count(&each[0]), seconds), (1, expected));
        }
    }
}
