//! An agent's key-value state.

/// Sets or deletes one key.
#[derive(Debug)]
pub struct Change {
    pub key: String,
    /// `None` deletes.
    pub value: Option<Vec<u8>>,
    /// If given, what the key must hold for the change to be made.
    pub only_if: Option<Option<Vec<u8>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Changed {
    Yes,
    /// The key held something else.
    No,
    OverQuota,
}

impl Change {
    /// What an entry costs beside its key and value, so that tiny ones run out too.
    const OVERHEAD: usize = 32;

    /// The size of the agent's state afterwards, or why the change is not made. A state that is over
    /// a lowered quota may still shrink.
    pub fn size_after(&self, current: Option<&[u8]>, size: usize, quota: usize) -> Result<usize, Changed> {
        if self.only_if.as_ref().is_some_and(|expected| expected.as_deref() != current) {
            return Err(Changed::No);
        }
        let cost =
            |value: Option<&[u8]>| value.map_or(0, |value| Self::OVERHEAD + self.key.len() + value.len());
        let after = size.saturating_sub(cost(current)) + cost(self.value.as_deref());
        if after > quota && after > size { Err(Changed::OverQuota) } else { Ok(after) }
    }
}
