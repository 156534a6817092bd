//! Gives everyone who reads one large thing the same copy of it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A smaller value is not worth sharing.
pub const MIN_SHARED: usize = 256 << 10;

/// Locked for each read. It has the last value that was read, while anyone else has.
type Slot<V> = Arc<tokio::sync::Mutex<Weak<V>>>;

pub struct SharedReads<K, V> {
    slots: Mutex<HashMap<K, Slot<V>>>,
}

impl<K, V> Default for SharedReads<K, V> {
    fn default() -> Self {
        Self { slots: Mutex::default() }
    }
}

impl<K: Hash + Eq, V> SharedReads<K, V> {
    /// Reads of one key take turns, and `read` runs only if no earlier one's value is still in use.
    /// `may_share` must hold only for a value that can't change any more.
    pub async fn get<E>(
        &self,
        key: K,
        may_share: impl FnOnce(&V) -> bool,
        read: impl Future<Output = Result<Option<Arc<V>>, E>>,
    ) -> Result<Option<Arc<V>>, E> {
        let slot = self.slot(key);
        let mut last = slot.lock().await;
        if let Some(value) = last.upgrade() {
            return Ok(Some(value));
        }
        let value = read.await?;
        *last = value.as_ref().filter(|value| may_share(value)).map(Arc::downgrade).unwrap_or_default();
        Ok(value)
    }

    fn slot(&self, key: K) -> Slot<V> {
        let is_in_use = |slot: &Slot<V>| {
            Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|last| last.strong_count() > 0)
        };
        let mut slots = self.slots.lock();
        // Unused slots are forgotten when the table would otherwise have to grow.
        if slots.len() == slots.capacity() {
            slots.retain(|_, slot| is_in_use(slot));
            let kept = slots.len();
            slots.reserve(kept);
        }
        slots.entry(key).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_value_is_read_again_only_if_nobody_has_it_or_it_may_change() {
        let shared = SharedReads::default();
        let reads = Cell::new(0);
        let read = async || {
            tokio::task::yield_now().await;
            reads.set(reads.get() + 1);
            Ok::<_, ()>(Some(Arc::new("value")))
        };
        let held = join_all((0..50).map(|_| shared.get(0, |_| true, read()))).await;
        assert_eq!(reads.take(), 1);
        for other in 1..1000 {
            shared.get(other, |_| true, read()).await.unwrap();
        }
        assert!(shared.slots.lock().len() < 10);
        reads.take();
        shared.get(0, |_| true, read()).await.unwrap();
        assert_eq!(reads.take(), 0);
        drop(held);
        join_all((0..50).map(|_| shared.get(0, |_| false, read()))).await;
        assert_eq!(reads.take(), 50);
    }
}
