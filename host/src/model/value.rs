//! An agent's key-value state.

use std::sync::Arc;

use super::EffectId;

/// Sets or deletes one key.
#[derive(Clone, Debug)]
pub struct Change {
    pub key: String,
    /// `None` deletes.
    pub value: Option<Vec<u8>>,
    /// If given, what the key must hold for the change to be made. `Some(None)` means it must be absent.
    pub only_if: Option<Option<Vec<u8>>>,
    /// From this time on the key counts as absent.
    pub expires: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Changed {
    Yes,
    /// The key held something else.
    No,
    OverQuota,
}

/// A change that one call of a turn makes to its agent's state.
#[derive(Clone)]
pub struct StateEffect {
    pub id: EffectId,
    pub agent: Arc<str>,
    pub change: Change,
    pub quota: usize,
}

impl Change {
    /// What an entry costs beside its key and value, so that tiny entries use up the quota too.
    const OVERHEAD: usize = 32;

    pub fn to(key: impl Into<String>, value: Option<Vec<u8>>) -> Self {
        Self { key: key.into(), value, only_if: None, expires: None }
    }

    pub fn only_if(self, expected: Option<Vec<u8>>) -> Self {
        Self { only_if: Some(expected), ..self }
    }

    /// The size of the agent's state afterwards, or why the change is not made. A state that is over
    /// a lowered quota may still shrink.
    pub fn size_after(&self, current: Option<&[u8]>, size: usize, quota: usize) -> Result<usize, Changed> {
        if !self.expects(current) {
            return Err(Changed::No);
        }
        self.size_after_replacing(current.map(<[u8]>::len), size, quota)
    }

    pub fn expects(&self, current: Option<&[u8]>) -> bool {
        self.only_if.as_ref().is_none_or(|expected| expected.as_deref() == current)
    }

    /// The quota's part of [`Self::size_after`], where the key holds a value of `length`.
    pub fn size_after_replacing(
        &self,
        length: Option<usize>,
        size: usize,
        quota: usize,
    ) -> Result<usize, Changed> {
        let after = size.saturating_sub(Self::cost(&self.key, length))
            + Self::cost(&self.key, self.value.as_ref().map(Vec::len));
        if after > quota && after > size { Err(Changed::OverQuota) } else { Ok(after) }
    }

    pub fn cost(key: &str, length: Option<usize>) -> usize {
        length.map_or(0, |length| Self::OVERHEAD + key.len() + length)
    }
}
