//! Decides when one agent's files are loaded.

use std::time::Duration;

use tokio::time::Instant;

use super::scan::Files;
use crate::config::MISSING_FILE_GRACE;

/// A changed file loads once it has looked the same for this long.
pub const SETTLE: Duration = Duration::from_millis(40);
/// A missing `.wasm` counts as removed after this long, since many tools delete before they write.
const REMOVAL_DELAY: Duration = Duration::from_millis(300);
const INITIAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A retry waits at least this many times as long as the load took, so a bad file can't hog a compiler.
const BACKOFF_PER_LOAD_TIME: u32 = 10;

/// Whether a load is tried again though the files stay as they are.
#[derive(Clone, Copy)]
pub enum Retry {
    Never,
    /// For a retry that is cheap.
    EverySecond,
    /// For a retry that may need a compile.
    WithBackoff,
}

#[derive(Debug, PartialEq)]
pub enum Due {
    No,
    Soon,
    Now,
}

/// What the rest of the gateway knows of a name, which the folder can't show.
pub enum Hint {
    /// It was missing at startup, with tasks waiting, so its files may come back one at a time.
    Away,
    /// Its `.wasm` is about to be deployed, and no settings will follow.
    Deploying,
}

pub struct Tracked {
    seen: Files,
    seen_since: Instant,
    /// What the last load was started for.
    loaded: Files,
    loading_since: Option<Instant>,
    /// Whether it had a `.toml`, which a copy may have removed for a moment. This stays set after
    /// the `.wasm` is removed too, since the `.wasm` may be the first of the two to come back.
    expects_settings: bool,
    retry_at: Option<Instant>,
    backoff: Duration,
}

impl Tracked {
    pub fn new(now: Instant) -> Self {
        Self {
            seen: Files::default(),
            seen_since: now,
            loaded: Files::default(),
            loading_since: None,
            expects_settings: false,
            retry_at: None,
            backoff: INITIAL_BACKOFF,
        }
    }

    pub fn take_hint(&mut self, hint: Hint, now: Instant) {
        let has_no_files = self.seen == Files::default();
        match hint {
            Hint::Away => self.expects_settings |= has_no_files,
            Hint::Deploying if has_no_files && now - self.seen_since >= REMOVAL_DELAY => {
                self.expects_settings = false
            }
            Hint::Deploying => {}
        }
    }

    pub fn observe(&mut self, files: Files, now: Instant) -> Due {
        if files != self.seen {
            self.seen = files;
            self.seen_since = now;
            self.backoff = INITIAL_BACKOFF;
        }
        let is_wanted = files != self.loaded || self.retry_at.is_some_and(|time| time <= now);
        if !is_wanted || self.loading_since.is_some() {
            return Due::No;
        }
        let delay = if self.has_lost_wasm() {
            REMOVAL_DELAY
        } else if self.expects_settings && !files.has_settings() {
            MISSING_FILE_GRACE
        } else {
            SETTLE
        };
        if now - self.seen_since < delay { Due::Soon } else { Due::Now }
    }

    fn has_lost_wasm(&self) -> bool {
        self.seen.wasm.is_none() && self.loaded.wasm.is_some()
    }

    pub fn begin_load(&mut self, now: Instant) {
        self.expects_settings = self.seen.has_settings() || (self.expects_settings && self.has_lost_wasm());
        self.loaded = self.seen;
        self.loading_since = Some(now);
    }

    pub fn end_load(&mut self, retry: Retry, now: Instant) {
        let load_time = now - self.loading_since.take().unwrap_or(now);
        self.retry_at = match retry {
            Retry::Never => None,
            Retry::EverySecond => Some(now + INITIAL_BACKOFF),
            Retry::WithBackoff => Some(now + self.backoff.max(load_time * BACKOFF_PER_LOAD_TIME)),
        };
        self.backoff = MAX_BACKOFF.min(self.backoff * 2);
    }

    /// Whether there is nothing left to remember of the name.
    pub fn is_gone(&self) -> bool {
        let none = Files::default();
        self.seen == none && self.loaded == none && self.loading_since.is_none() && !self.expects_settings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Agent {
        folder: tempfile::TempDir,
        tracked: Tracked,
        now: Instant,
    }

    impl Agent {
        fn loaded() -> Self {
            let now = Instant::now();
            let mut agent =
                Self { folder: tempfile::TempDir::new().unwrap(), tracked: Tracked::new(now), now };
            agent.set(Some("code"), Some("a = 1"));
            agent.load(Retry::Never);
            agent
        }

        fn set(&self, wasm: Option<&str>, toml: Option<&str>) {
            for (name, text) in [("a.wasm", wasm), ("a.toml", toml)] {
                let path = self.folder.path().join(name);
                let _ = std::fs::remove_file(&path);
                if let Some(text) = text {
                    std::fs::write(&path, text).unwrap();
                }
            }
        }

        /// Lets time pass until a load is due, and gives the milliseconds that took.
        fn load(&mut self, retry: Retry) -> u128 {
            let files = Files::of(self.folder.path(), "a");
            let began = self.now;
            while self.tracked.observe(files, self.now) != Due::Now {
                self.now += Duration::from_millis(20);
                assert!(self.now - began < MAX_BACKOFF * 2, "no load came");
            }
            self.tracked.begin_load(self.now);
            self.tracked.end_load(retry, self.now);
            (self.now - began).as_millis()
        }
    }

    #[test]
    fn settings_that_go_are_waited_for_once() {
        for (wasm, toml) in [(Some("code"), None), (Some("new code"), Some(""))] {
            let mut agent = Agent::loaded();
            agent.set(wasm, toml);
            assert_eq!(agent.load(Retry::Never), 10_000);
            agent.set(Some("newer code"), None);
            assert_eq!(agent.load(Retry::Never), 40);
        }
    }

    #[test]
    fn code_that_comes_back_first_waits_for_its_settings() {
        let mut agent = Agent::loaded();
        agent.set(None, None);
        assert_eq!(agent.load(Retry::Never), 300);
        assert!(!agent.tracked.is_gone());
        agent.now += Duration::from_secs(3600);
        agent.set(Some("code"), None);
        assert_eq!(agent.load(Retry::Never), 10_000);
    }

    #[test]
    fn a_deploy_waits_for_no_settings_and_code_that_was_away_at_the_start_does() {
        for (hint, wait) in [(Hint::Deploying, 40), (Hint::Away, 10_000)] {
            let mut agent = Agent::loaded();
            agent.set(None, None);
            agent.load(Retry::Never);
            if matches!(hint, Hint::Away) {
                agent.tracked = Tracked::new(agent.now);
            }
            agent.tracked.take_hint(hint, agent.now);
            agent.set(Some("code"), None);
            assert_eq!(agent.load(Retry::Never), wait);
        }
    }

    #[test]
    fn a_load_that_may_yet_work_is_tried_less_and_less_often() {
        let mut agent = Agent::loaded();
        agent.set(Some("new code"), Some("a = 1"));
        let waits = [(); 9].map(|()| agent.load(Retry::WithBackoff) / 1000);
        assert_eq!(waits, [0, 1, 2, 4, 8, 16, 32, 60, 60]);
    }
}
