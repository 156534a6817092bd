//! The tokens that models have used.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use super::TaskId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    /// For calls whose server reported none. It counts against the limits, and is never shown.
    pub estimated: u64,
}

/// How many tokens all the tasks below `task` may use between them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub task: TaskId,
    pub tokens: u64,
}

impl Usage {
    const BYTES_PER_TOKEN: usize = 4;

    /// For a request and a reply of this many bytes together.
    pub fn estimate(bytes: usize) -> Self {
        Self { estimated: bytes.div_ceil(Self::BYTES_PER_TOKEN) as u64, ..Self::default() }
    }

    pub fn is_reported(&self) -> bool {
        self.input > 0 || self.output > 0
    }

    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output).saturating_add(self.estimated)
    }
}

/// A task's tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskUsage {
    pub own: Usage,
    /// Of all the tasks below it, when it last looked. Absent until it starts a child.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub below: Option<Usage>,
}

impl TaskUsage {
    pub fn all(&self) -> Usage {
        self.own + self.below.unwrap_or_default()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.estimated = self.estimated.saturating_add(other.estimated);
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self += other;
        self
    }
}
