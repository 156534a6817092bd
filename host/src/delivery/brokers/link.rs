//! One source's or sink's link to its broker, as health, the console and the metrics show it.

use parking_lot::Mutex;

use crate::delivery::retry::one_line;
use crate::model::{LinkRole, LinkState, LinkStatus};

pub struct Link {
    pub role: LinkRole,
    pub name: String,
    broker: String,
    /// The topic at the broker.
    pub topic: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    status: LinkState,
    why_offline: Option<String>,
    /// What holds it up, though its broker can be reached.
    why_waiting: Option<String>,
    lag: Option<u64>,
    records: u64,
    errors: u64,
}

impl Link {
    pub(super) fn new(role: LinkRole, name: &str, broker: &str, topic: &str) -> Self {
        Self { role, name: name.into(), broker: broker.into(), topic: topic.into(), state: Mutex::default() }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        (self.key(), &self.broker, &self.topic) == (other.key(), &other.broker, &other.topic)
    }

    /// Names its lease and its stored offset.
    pub fn key(&self) -> String {
        format!("{}:{}", self.role.name(), self.name)
    }

    /// Takes the outcome of an exchange with the broker. Only a change is logged.
    pub fn note(&self, outcome: Result<(), String>) {
        let mut state = self.state.lock();
        let was_offline = state.status == LinkState::Offline;
        state.why_offline = outcome.err().map(|why| one_line(&why));
        match &state.why_offline {
            Some(why) if !was_offline => {
                tracing::warn!("{} waits for the broker {}: {why}", self.key(), self.broker);
            }
            None if was_offline => tracing::info!("{} has the broker {} again", self.key(), self.broker),
            _ => {}
        }
        state.errors += u64::from(state.why_offline.is_some());
        state.status = if state.why_offline.is_some() { LinkState::Offline } else { LinkState::Online };
    }

    pub fn stand_by(&self) {
        let mut state = self.state.lock();
        *state = State {
            status: LinkState::Standby,
            records: state.records,
            errors: state.errors,
            ..State::default()
        };
    }

    pub fn set_waiting(&self, why: Option<&str>) {
        self.state.lock().why_waiting = why.map(one_line);
    }

    pub fn set_lag(&self, lag: Option<u64>) {
        self.state.lock().lag = lag;
    }

    pub fn count_records(&self, records: usize) {
        self.state.lock().records += records as u64;
    }

    pub fn count_error(&self) {
        self.state.lock().errors += 1;
    }

    pub(super) fn status(&self) -> LinkStatus {
        let state = self.state.lock();
        LinkStatus {
            broker: self.broker.clone(),
            role: self.role,
            name: self.name.clone(),
            topic: self.topic.clone(),
            status: state.status,
            reason: state.why_offline.clone().or_else(|| state.why_waiting.clone()),
            lag: state.lag,
            records: state.records,
            errors: state.errors,
        }
    }
}
