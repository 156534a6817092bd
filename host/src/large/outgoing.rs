//! Large responses, frames and webhooks on their way out. Each is kept as blocks, and equal blocks are
//! kept once. So a hundred slow readers of one result take the memory of one, in any protocol.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::turn::{Budget, Lease};

const BLOCK: usize = 128 << 10;
/// The blocks may take one part in this many of `limits.memory`.
const MEMORY_SHARE: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error("its receiver read the slowest while large messages filled their share of `limits.memory`")]
pub struct CutOff;

pub struct Outgoing {
    memory: Arc<Budget>,
    /// Of all the blocks.
    size: Arc<AtomicUsize>,
    hasher: foldhash::quality::RandomState,
    /// By the hash of their bytes.
    blocks: Mutex<HashMap<u64, Weak<Block>>>,
    messages: Mutex<Vec<Weak<Mutex<Unsent>>>>,
}

struct Block {
    bytes: Box<[u8]>,
    total_size: Arc<AtomicUsize>,
    _lease: Lease,
}

/// Lends a block to [`Bytes`].
struct BlockRef(Arc<Block>);

struct Unsent {
    /// `None` once its reader has been cut off.
    blocks: Option<VecDeque<Bytes>>,
    last_read: Instant,
}

/// One message, which gives its bytes a block at a time.
pub struct Held(Kept);

enum Kept {
    Small(Option<Bytes>),
    Large { unsent: Arc<Mutex<Unsent>>, size_left: usize },
}

impl Unsent {
    /// Its address.
    fn last_block(&self) -> Option<*const u8> {
        Some(self.blocks.as_ref()?.back()?.as_ptr())
    }
}

impl AsRef<[u8]> for BlockRef {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.total_size.fetch_sub(self.bytes.len(), Relaxed);
    }
}

impl Outgoing {
    /// A smaller message is sent as it is.
    pub const MIN_SIZE: usize = 2 * BLOCK;

    pub fn new(memory: Arc<Budget>) -> Arc<Self> {
        Arc::new(Self {
            memory,
            size: Arc::default(),
            hasher: Default::default(),
            blocks: Mutex::default(),
            messages: Mutex::default(),
        })
    }

    pub fn hold(&self, message: impl Into<Bytes>) -> Held {
        let message = message.into();
        if message.len() < Self::MIN_SIZE {
            return Held(Kept::Small(Some(message)));
        }
        // From the end, since two callers' replies differ only in an id near the start.
        let blocks =
            message.rchunks(BLOCK).rev().map(|bytes| Bytes::from_owner(BlockRef(self.block_of(bytes))));
        let unsent =
            Arc::new(Mutex::new(Unsent { blocks: Some(blocks.collect()), last_read: Instant::now() }));
        let mut messages = self.messages.lock();
        messages.retain(|message| message.strong_count() > 0);
        self.make_room(&messages, &unsent.lock());
        messages.push(Arc::downgrade(&unsent));
        Held(Kept::Large { unsent, size_left: message.len() })
    }

    fn block_of(&self, bytes: &[u8]) -> Arc<Block> {
        let hash = self.hasher.hash_one(bytes);
        let mut blocks = self.blocks.lock();
        if let Some(equal) = blocks.get(&hash).and_then(Weak::upgrade).filter(|block| *block.bytes == *bytes)
        {
            return equal;
        }
        // Blocks that have been sent are forgotten when the table would otherwise have to grow.
        if blocks.len() == blocks.capacity() {
            blocks.retain(|_, block| block.strong_count() > 0);
            let kept = blocks.len();
            blocks.reserve(kept);
        }
        self.size.fetch_add(bytes.len(), Relaxed);
        let _lease = self.memory.lease(bytes.len(), None);
        let block = Arc::new(Block { bytes: bytes.into(), total_size: self.size.clone(), _lease });
        blocks.insert(hash, Arc::downgrade(&block));
        block
    }

    /// Past the limit, those who have read nothing for longest lose their messages. To refuse the newest
    /// instead would let a few stalled readers keep large results from everyone.
    fn make_room(&self, messages: &[Weak<Mutex<Unsent>>], newest: &Unsent) {
        let is_full = || self.size.load(Relaxed) > self.memory.limit() / MEMORY_SHARE;
        if !is_full() {
            return;
        }
        let mut stalest_first = Vec::from_iter(messages.iter().filter_map(Weak::upgrade));
        stalest_first.sort_by_cached_key(|message| message.lock().last_read);
        for message in stalest_first.into_iter().take_while(|_| is_full()) {
            let mut message = message.lock();
            // To cut off another reader of the same message would free nothing.
            if message.last_block() != newest.last_block() {
                message.blocks = None;
            }
        }
    }
}

impl Held {
    /// How many bytes it has yet to give.
    pub fn size_left(&self) -> usize {
        match &self.0 {
            Kept::Small(whole) => whole.as_ref().map_or(0, Bytes::len),
            Kept::Large { size_left, .. } => *size_left,
        }
    }
}

impl Iterator for Held {
    type Item = Result<Bytes, CutOff>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Kept::Small(whole) => whole.take().map(Ok),
            Kept::Large { size_left: 0, .. } => None,
            Kept::Large { unsent, size_left } => {
                let mut unsent = unsent.lock();
                unsent.last_read = Instant::now();
                let block = unsent.blocks.as_mut().and_then(VecDeque::pop_front).ok_or(CutOff);
                *size_left -= block.as_ref().map_or(0, Bytes::len);
                Some(block)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const MIB: usize = 1 << 20;

    fn random_bytes(seed: u64, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        StdRng::seed_from_u64(seed).fill(&mut bytes[..]);
        bytes
    }

    fn read(held: Held) -> Option<Vec<u8>> {
        held.collect::<Result<Vec<_>, _>>().ok().map(|blocks| blocks.concat())
    }

    #[test]
    fn messages_that_differ_only_at_the_start_share_the_rest() {
        let memory = Budget::new(1000 * MIB);
        let outgoing = Outgoing::new(memory.clone());
        let result = random_bytes(1, 2 * MIB + 7);
        let message = |id: usize| [id.to_string().as_bytes(), &result].concat();
        let held = Vec::from_iter((0..20).map(|id| outgoing.hold(message(id))));
        assert!((2 * MIB..2 * MIB + BLOCK).contains(&memory.used()), "{}", memory.used());
        for (id, held) in held.into_iter().enumerate() {
            assert!(read(held) == Some(message(id)));
        }
        assert_eq!(memory.used(), 0);
    }

    #[test]
    fn past_the_limit_the_reader_that_has_stalled_longest_is_cut_off() {
        let outgoing = Outgoing::new(Budget::new(MEMORY_SHARE * 2 * MIB));
        let [mut reading, stalled] = [1, 2].map(|seed| outgoing.hold(random_bytes(seed, MIB)));
        reading.next();
        let newest = outgoing.hold(random_bytes(3, MIB));
        assert_eq!([reading, stalled, newest].map(|held| read(held).is_some()), [true, false, true]);
        let too_large = [4, 4].map(|seed| outgoing.hold(random_bytes(seed, 3 * MIB)));
        assert_eq!(too_large.map(|held| read(held).is_some()), [true; 2], "one result is always sent");
    }
}
