//! Counts the ordered streams that each caller has open on this gateway, to keep them within a limit.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::IDLE_AFTER;
use crate::error::{Error, Result};
use crate::model::Shares;

const MAX_STREAMS: usize = 100_000;

#[derive(Default)]
pub struct OpenStreams(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    /// Each stream's caller, and when its latest task came.
    streams: HashMap<String, (Arc<str>, Instant)>,
    by_caller: Shares,
}

impl OpenStreams {
    /// Refuses a new stream of a caller that has its share.
    pub fn touch(&self, stream: &str, caller: &Arc<str>) -> Result<()> {
        let Counts { streams, by_caller } = &mut *self.0.lock();
        if !streams.contains_key(stream) {
            if !by_caller.has_room_for_one(caller, MAX_STREAMS) {
                return Err(Error::Busy(format!("{MAX_STREAMS} ordered streams are open")));
            }
            by_caller.add(caller, 1);
        }
        streams.insert(stream.into(), (caller.clone(), Instant::now()));
        Ok(())
    }

    pub fn forget_idle(&self) {
        let Counts { streams, by_caller } = &mut *self.0.lock();
        for (_, (caller, _)) in streams.extract_if(|_, (_, touched)| touched.elapsed() >= IDLE_AFTER) {
            by_caller.remove(&caller, 1);
        }
    }
}
