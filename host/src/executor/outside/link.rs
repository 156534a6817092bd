//! What is known of one outside server, and the work of staying connected to it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

use super::{Connection, Server};
use crate::executor::OnChange;
use crate::model::Card;
use crate::model::text::shorten;

/// For this long after it starts, lists wait for a server's card.
const STARTING_TIME: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);
const MAX_REASON: usize = 500;
const NO_ANSWER_YET: &str = "it has not answered yet";

#[derive(Clone)]
pub struct State {
    /// The last that the server gave, or else an empty one.
    pub card: Arc<Card>,
    pub has_card: bool,
    /// The error is why it is offline.
    pub connection: Result<Arc<dyn Connection>, String>,
    pub is_starting: bool,
    pub is_retired: bool,
}

pub struct Link {
    pub name: Arc<str>,
    /// Each change makes a new `Arc`.
    state: watch::Sender<Arc<State>>,
    on_change: std::sync::OnceLock<OnChange>,
    broken: Notify,
}

impl Link {
    pub fn new(name: &str) -> Self {
        let state = State {
            card: Arc::default(),
            has_card: false,
            connection: Err(NO_ANSWER_YET.into()),
            is_starting: true,
            is_retired: false,
        };
        Self {
            name: name.into(),
            state: watch::Sender::new(state.into()),
            on_change: Default::default(),
            broken: Notify::new(),
        }
    }

    pub fn state(&self) -> Arc<State> {
        self.state.borrow().clone()
    }

    pub fn is_online(&self) -> bool {
        self.state.borrow().connection.is_ok()
    }

    /// Gives `None` once the agent is retired.
    pub async fn until_online(&self) -> Option<Arc<dyn Connection>> {
        let mut states = self.state.subscribe();
        let state = states.wait_for(|state| state.connection.is_ok() || state.is_retired).await.ok()?;
        state.connection.clone().ok()
    }

    pub fn set_online(&self, card: Arc<Card>, connection: Arc<dyn Connection>) {
        let state = self.state();
        match &state.connection {
            Ok(same) if Arc::ptr_eq(same, &connection) && Arc::ptr_eq(&state.card, &card) => return,
            Ok(_) => {}
            Err(_) => tracing::info!("{} is online", self.name),
        }
        self.change(|state| {
            *state = State { card, has_card: true, connection: Ok(connection), is_starting: false, ..*state };
        });
    }

    pub fn set_offline(&self, why: &str) {
        let why = shorten(why, MAX_REASON).into_owned();
        if self.state().connection.as_ref().err() != Some(&why) {
            tracing::warn!(?why, "{} is offline", self.name);
            self.change(|state| {
                state.connection = Err(why);
                state.is_starting = false;
            });
        }
    }

    /// For a connection over which a task could not be sent. A new one is made.
    pub fn report_broken(&self, connection: &Arc<dyn Connection>) {
        if self.state().connection.as_ref().is_ok_and(|current| Arc::ptr_eq(current, connection)) {
            self.set_offline(super::UNREACHABLE);
            self.broken.notify_waiters();
        }
    }

    pub fn retire(&self) {
        self.state.send_modify(|state| *state = State { is_retired: true, ..State::clone(state) }.into());
    }

    /// Runs until it is dropped.
    pub async fn keep_connected(&self, server: &dyn Server, on_change: OnChange) {
        let _ = self.on_change.set(on_change);
        let stop_waiting = async {
            sleep(STARTING_TIME).await;
            if self.state().is_starting {
                self.change(|state| state.is_starting = false);
            }
        };
        tokio::join!(stop_waiting, self.reconnect_for_ever(server));
    }

    async fn reconnect_for_ever(&self, server: &dyn Server) {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            tokio::select! {
                why = server.stay_connected(self) => self.set_offline(&why),
                () = self.broken.notified() => {}
            }
            if began.elapsed() > MAX_PAUSE {
                pause = FIRST_PAUSE;
            }
            sleep(pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(|shared| {
            let mut state = State::clone(shared);
            change(&mut state);
            *shared = state.into();
        });
        if let Some(on_change) = self.on_change.get() {
            on_change();
        }
    }
}
