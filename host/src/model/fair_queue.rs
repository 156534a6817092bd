//! A queue in which callers take turns, so that nobody waits behind all of another's tasks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub struct FairQueue<K, T> {
    queues: HashMap<Arc<str>, CallerQueue<K, T>>,
    /// The callers that have a queue, by the numbers of their turns.
    turns: BTreeMap<u64, Arc<str>>,
    last_turn: u64,
    len: usize,
}

/// One caller's items, the lowest key first. It is never empty.
struct CallerQueue<K, T> {
    turn: u64,
    items: BTreeMap<K, T>,
}

impl<K, T> Default for FairQueue<K, T> {
    fn default() -> Self {
        Self { queues: HashMap::new(), turns: BTreeMap::new(), last_turn: 0, len: 0 }
    }
}

impl<K: Ord + Copy, T> FairQueue<K, T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, caller: &Arc<str>, key: K, item: T) {
        let queue = self.queues.entry(caller.clone()).or_insert_with(|| {
            self.last_turn += 1;
            self.turns.insert(self.last_turn, caller.clone());
            CallerQueue { turn: self.last_turn, items: BTreeMap::new() }
        });
        let replaced = queue.items.insert(key, item);
        if replaced.is_none() {
            self.len += 1;
        }
    }

    pub fn first_of(&self, caller: &str) -> Option<(K, &T)> {
        self.queues.get(caller)?.items.first_key_value().map(|(key, item)| (*key, item))
    }

    /// Each caller's first item, in the order of their turns.
    pub fn firsts(&self) -> impl Iterator<Item = (&Arc<str>, K, &T)> + Clone {
        self.turns.values().filter_map(|caller| self.first_of(caller).map(|(key, item)| (caller, key, item)))
    }

    pub fn remove(&mut self, caller: &str, key: K) -> Option<T> {
        let queue = self.queues.get_mut(caller)?;
        let item = queue.items.remove(&key)?;
        self.len -= 1;
        if queue.items.is_empty() {
            self.turns.remove(&queue.turn);
            self.queues.remove(caller);
        }
        Some(item)
    }

    /// Takes out an item whose turn it is, and sends its caller to the back.
    pub fn serve(&mut self, caller: &str, key: K) -> Option<T> {
        let item = self.remove(caller, key)?;
        if let Some(queue) = self.queues.get_mut(caller)
            && let Some(caller) = self.turns.remove(&queue.turn)
        {
            self.last_turn += 1;
            queue.turn = self.last_turn;
            self.turns.insert(queue.turn, caller);
        }
        Some(item)
    }

    pub fn serve_next(&mut self) -> Option<T> {
        let (caller, key) = self.firsts().next().map(|(caller, key, _)| (caller.clone(), key))?;
        self.serve(&caller, key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_take_turns_and_each_keeps_its_order() {
        let mut queue = FairQueue::default();
        for (caller, key) in [("a", 3), ("a", 1), ("a", 2), ("a", 4), ("b", 9), ("c", 5), ("b", 8)] {
            queue.push(&caller.into(), key, key);
        }
        assert_eq!((queue.remove("c", 5), queue.remove("c", 5), queue.len()), (Some(5), None, 6));
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| queue.serve_next())), [1, 8, 2, 9, 3, 4]);
    }
}
