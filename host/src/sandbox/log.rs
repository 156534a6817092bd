//! A guest's lines in the gateway's log.

use std::num::NonZeroU32;
use std::sync::{Arc, Weak};

use governor::{DefaultDirectRateLimiter, Quota};
use parking_lot::Mutex;

use super::Host;
use super::program::Profile;
use crate::model::{ErrorCode, Failure, Level, TaskId, text};

const MAX_LINE: usize = 8 << 10;
const MAX_LINES_PER_TURN: usize = 1000;
/// What a call costs beside its text, so that empty calls run out too.
const CALL_COST: usize = 16;

/// The lines that all of one agent's tasks may write: 200 a second, in bursts of up to 2,000.
pub struct LineRate(DefaultDirectRateLimiter);

impl Default for LineRate {
    fn default() -> Self {
        const RATE: NonZeroU32 = NonZeroU32::new(200).unwrap();
        const BURST: NonZeroU32 = NonZeroU32::new(2000).unwrap();
        Self(DefaultDirectRateLimiter::direct(Quota::per_second(RATE).allow_burst(BURST)))
    }
}

pub struct Log {
    profile: Arc<Profile>,
    tally: Mutex<Tally>,
}

/// The task whose turn it is. An idle instance must not keep that in memory.
type Turn = Option<(TaskId, Weak<dyn Host>)>;

#[derive(Default)]
struct Tally {
    task: Turn,
    bytes: usize,
    lines: usize,
    dropped: usize,
}

impl Log {
    pub fn new(profile: Arc<Profile>, task: Turn) -> Self {
        Self { profile, tally: Mutex::new(Tally { task, ..Tally::default() }) }
    }

    /// Closes one turn's count, and opens the next's.
    pub fn restart(&self, task: Turn) {
        let dropped = self.tally.lock().dropped;
        if dropped > 0 && self.profile.lines.0.check().is_ok() {
            self.write(
                Level::Warn,
                &format!("{dropped} more lines were dropped, because the agent logs too much"),
            );
        }
        *self.tally.lock() = Tally { task, ..Tally::default() };
    }

    /// The host's own word on a turn, which the turn's allowance doesn't hold back.
    pub fn verdict(&self, line: &str) {
        self.keep(Level::Error, line);
        if self.profile.lines.0.check().is_ok() {
            self.write(Level::Warn, &text::printable(&text::shorten(line, MAX_LINE)));
        }
    }

    /// Counts one call of `bytes` against the turn's allowance.
    pub fn charge(&self, bytes: usize) -> Result<(), Failure> {
        let limit = self.profile.settings.limits.output;
        let mut tally = self.tally.lock();
        tally.bytes += bytes + CALL_COST;
        if tally.bytes > limit.0 {
            let text =
                format!("the agent logged more than {limit}; `limits.output` in its settings allows more");
            return Err(Failure::new(ErrorCode::OutputLimit, text));
        }
        Ok(())
    }

    pub fn line(&self, level: Level, line: &str) {
        if level == Level::Debug && !tracing::enabled!(target: "agent", tracing::Level::DEBUG) {
            return;
        }
        self.keep(level, line);
        let mut tally = self.tally.lock();
        tally.lines += 1;
        if tally.lines > MAX_LINES_PER_TURN || self.profile.lines.0.check().is_err() {
            tally.dropped += 1;
            return;
        }
        drop(tally);
        self.write(level, &text::printable(&text::shorten(line, MAX_LINE)));
    }

    /// A task keeps its last lines even when the gateway's log has no room for them.
    fn keep(&self, level: Level, line: &str) {
        let host = self.tally.lock().task.as_ref().and_then(|(_, host)| host.upgrade());
        host.inspect(|host| host.log(level, line));
    }

    fn write(&self, level: Level, line: &str) {
        let task = self.tally.lock().task.as_ref().map(|(id, _)| tracing::field::display(*id));
        let agent = &*self.profile.name;
        match level {
            Level::Debug => tracing::debug!(target: "agent", agent, task, "{line}"),
            Level::Info => tracing::info!(target: "agent", agent, task, "{line}"),
            Level::Warn => tracing::warn!(target: "agent", agent, task, "{line}"),
            Level::Error => tracing::error!(target: "agent", agent, task, "{line}"),
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.restart(None);
    }
}

/// Cuts a byte stream, such as stdout, into log lines.
pub struct Lines {
    log: Arc<Log>,
    level: Level,
    unfinished: Vec<u8>,
}

impl Lines {
    pub fn new(log: Arc<Log>, level: Level) -> Self {
        Self { log, level, unfinished: Vec::new() }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.log.charge(bytes.len())?;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() >= MAX_LINE {
                self.finish_line();
            }
        }
        Ok(())
    }

    fn finish_line(&mut self) {
        let line = self.unfinished.trim_ascii_end();
        if !line.is_empty() {
            self.log.line(self.level, &String::from_utf8_lossy(line));
        }
        self.unfinished.clear();
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.finish_line();
    }
}
