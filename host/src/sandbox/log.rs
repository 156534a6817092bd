//! A guest's lines in the gateway's log.

use std::num::NonZeroU32;
use std::sync::{Arc, Weak};

use governor::{DefaultDirectRateLimiter, Quota};
use parking_lot::Mutex;

use super::program::Profile;
use crate::model::{ErrorCode, Failure, Level, TaskId, text};
use crate::turn::Context;

const MAX_LINE: usize = 8 << 10;
const MAX_LINES_PER_TURN: usize = 1000;
/// Bytes charged for each call on top of its text, so that empty calls count too.
const CALL_COST: usize = 16;

/// The lines that all of one agent's tasks may write: 200 a second, in bursts of up to 2,000.
pub struct LineRateLimit(DefaultDirectRateLimiter);

impl Default for LineRateLimit {
    fn default() -> Self {
        const RATE: NonZeroU32 = NonZeroU32::new(200).unwrap();
        const BURST: NonZeroU32 = NonZeroU32::new(2000).unwrap();
        Self(DefaultDirectRateLimiter::direct(Quota::per_second(RATE).allow_burst(BURST)))
    }
}

pub struct Log {
    profile: Arc<Profile>,
    usage: Mutex<TurnUsage>,
}

/// The task that is running. The reference is weak, so that an idle instance doesn't keep it in memory.
type CurrentTask = Option<(TaskId, Weak<dyn Context>)>;

#[derive(Default)]
struct TurnUsage {
    task: CurrentTask,
    bytes: usize,
    lines: usize,
    dropped: usize,
}

impl Log {
    pub fn new(profile: Arc<Profile>, task: CurrentTask) -> Self {
        Self { profile, usage: Mutex::new(TurnUsage { task, ..TurnUsage::default() }) }
    }

    /// Reports how many lines the last turn dropped, and resets the counters for the next.
    pub fn restart(&self, task: CurrentTask) {
        let dropped = self.usage.lock().dropped;
        if dropped > 0 && self.profile.lines.0.check().is_ok() {
            self.write(
                Level::Warn,
                &format!("{dropped} more lines were dropped, because the agent logs too much"),
            );
        }
        *self.usage.lock() = TurnUsage { task, ..TurnUsage::default() };
    }

    /// Logs why the host failed a turn. The per-turn limits don't apply, but the rate limit does.
    pub fn host_error(&self, line: &str) {
        self.keep(Level::Error, line);
        if self.profile.lines.0.check().is_ok() {
            self.write(Level::Warn, &text::printable(&text::shorten(line, MAX_LINE)));
        }
    }

    /// Counts one call of `bytes` against the turn's `limits.output`.
    pub fn charge(&self, bytes: usize) -> Result<(), Failure> {
        let limit = self.profile.settings.limits.output;
        let mut usage = self.usage.lock();
        usage.bytes += bytes + CALL_COST;
        if usage.bytes > limit.0 {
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
        if self.context().is_some_and(|context| context.is_replaying()) {
            return;
        }
        let mut usage = self.usage.lock();
        usage.lines += 1;
        if usage.lines > MAX_LINES_PER_TURN || self.profile.lines.0.check().is_err() {
            usage.dropped += 1;
            return;
        }
        drop(usage);
        self.write(level, &text::printable(&text::shorten(line, MAX_LINE)));
    }

    /// Saves the line with the task, which keeps its last lines even if the gateway's log drops them.
    fn keep(&self, level: Level, line: &str) {
        if let Some(context) = self.context() {
            context.log(level, line);
        }
    }

    fn context(&self) -> Option<Arc<dyn Context>> {
        self.usage.lock().task.as_ref().and_then(|(_, context)| context.upgrade())
    }

    fn write(&self, level: Level, line: &str) {
        let task = self.usage.lock().task.as_ref().map(|(id, _)| tracing::field::display(*id));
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
