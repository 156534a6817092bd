//! One task, as the memory store holds it.

use std::sync::Arc;

use crate::error::StoreError;
use crate::model::{Record, Summary};
use crate::store::Result;

/// Past this, encoding a record costs more than it saves.
const MAX_PACKED: usize = 2048;

pub enum Kept {
    Whole(Arc<Record>),
    /// With its work as JSON. A record is a dozen allocations, and freeing those at once lets the next
    /// task have them while they are still in the processor's cache.
    Packed(Summary, u32, Vec<u8>),
}

impl Kept {
    pub fn new(record: Arc<Record>) -> Self {
        let is_small = record.size() <= MAX_PACKED && record.idempotency_key().is_none();
        if record.summary.state.is_final() && is_small {
            let mut work = Vec::with_capacity(192);
            if serde_json::to_writer(&mut work, &record.work).is_ok() {
                return Self::Packed(record.summary.clone(), record.revision, work);
            }
        }
        Self::Whole(record)
    }

    pub fn summary(&self) -> &Summary {
        match self {
            Self::Whole(record) => &record.summary,
            Self::Packed(summary, ..) => summary,
        }
    }

    pub fn revision(&self) -> u32 {
        match self {
            Self::Whole(record) => record.revision,
            Self::Packed(_, revision, _) => *revision,
        }
    }

    pub fn idempotency_key(&self) -> Option<&str> {
        match self {
            Self::Whole(record) => record.idempotency_key(),
            Self::Packed(..) => None,
        }
    }

    pub fn record(&self) -> Result<Arc<Record>> {
        match self {
            Self::Whole(record) => Ok(record.clone()),
            Self::Packed(summary, revision, work) => {
                let work = serde_json::from_slice(work)
                    .map_err(|error| StoreError::Unavailable(error.to_string()))?;
                Ok(Arc::new(Record { summary: summary.clone(), revision: *revision, work }))
            }
        }
    }
}
