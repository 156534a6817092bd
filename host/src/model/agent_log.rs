//! What happened to a task, for whoever must find out why it ended as it did.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::now_millis;
use super::text::shorten;

/// A change between a task's arrival and its end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Started,
    Asked,
    Answered,
    /// Its turn was cut short, and will run again.
    Requeued,
    /// Its turn has given up its instance, to wait for a time or for a child.
    Paused,
    Approved,
    Denied,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub time: u64,
    pub level: Level,
    pub text: String,
}

/// What an agent has said about its work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentLog {
    pub statuses: Tail,
    pub logs: Tail,
}

/// The latest lines, since those explain a failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tail {
    pub lines: VecDeque<Line>,
    pub dropped: usize,
    size: usize,
}

/// What turns one log into a later one.
#[derive(Serialize, Deserialize)]
pub struct AgentLogChange {
    statuses: TailChange,
    logs: TailChange,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum TailChange {
    Append(Vec<Line>),
    /// For when more lines have come than a tail keeps.
    Replace(Tail),
}

impl Tail {
    const MAX_LINES: usize = 100;
    const MAX_LINE: usize = 4 << 10;
    const MAX_SIZE: usize = 16 << 10;

    pub fn push(&mut self, level: Level, text: &str) {
        let text = shorten(text, Self::MAX_LINE).into_owned();
        self.push_line(Line { time: now_millis(), level, text });
    }

    fn change_from(&self, old: &Self) -> TailChange {
        let added = (self.dropped + self.lines.len()).saturating_sub(old.dropped + old.lines.len());
        let new_lines = self.lines.iter().skip(self.lines.len().saturating_sub(added));
        let appended = TailChange::Append(new_lines.cloned().collect());
        let mut result = old.clone();
        result.apply(appended.clone());
        if result == *self { appended } else { TailChange::Replace(self.clone()) }
    }

    fn apply(&mut self, change: TailChange) {
        match change {
            TailChange::Append(lines) => lines.into_iter().for_each(|line| self.push_line(line)),
            TailChange::Replace(tail) => *self = tail,
        }
    }

    fn push_line(&mut self, line: Line) {
        self.size += line.text.len();
        self.lines.push_back(line);
        while (self.lines.len() > Self::MAX_LINES || self.size > Self::MAX_SIZE)
            && let Some(oldest) = self.lines.pop_front()
        {
            self.size -= oldest.text.len();
            self.dropped += 1;
        }
    }
}

impl AgentLog {
    pub fn change_from(&self, old: &Self) -> AgentLogChange {
        AgentLogChange {
            statuses: self.statuses.change_from(&old.statuses),
            logs: self.logs.change_from(&old.logs),
        }
    }

    pub fn apply(&mut self, change: AgentLogChange) {
        self.statuses.apply(change.statuses);
        self.logs.apply(change.logs);
    }

    pub fn size(&self) -> usize {
        [&self.statuses, &self.logs].iter().map(|tail| tail.size + tail.lines.len() * size_of::<Line>()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_keeps_the_latest_lines_that_fit_and_counts_the_rest() {
        let mut tail = Tail::default();
        (0..150).for_each(|number| tail.push(Level::Info, &number.to_string()));
        assert_eq!((tail.lines.len(), &*tail.lines[0].text, tail.dropped), (100, "50", 50));
        (0..5).for_each(|_| tail.push(Level::Info, &"é".repeat(1 << 20)));
        assert_eq!((tail.lines.len(), tail.dropped), (3, 152));
    }
}
