//! The life of a task. Every protocol comes in through this module, so permissions and limits are
//! enforced here, once.

mod agents;
mod children;
mod commit;
mod driver;
mod error;
mod live;
mod recover;
mod scheduler;
mod submission;
mod submit;
mod tasks;
#[cfg(test)]
mod tests;
mod turn;
mod upkeep;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use dashmap::DashMap;

pub use agents::{Description, Listed};
pub use error::{Error, Result};
pub use submission::{NewTask, Submission, Target};
pub use tasks::Query;
pub use watch::{Update, Watch};

pub use crate::directory::CardError;

use self::live::Live;
use self::scheduler::Scheduler;
use self::submit::Keys;
use crate::config::{Model, Settings, Tasks};
use crate::directory::Directory;
use crate::model::TaskId;
use crate::sandbox::Budget;
use crate::store::Store;

pub struct Gateway {
    pub timing: Tasks,
    rules: ArcSwap<Rules>,
    memory: Arc<Budget>,
    directory: Arc<Directory>,
    store: Arc<dyn Store>,
    scheduler: Arc<Scheduler>,
    /// Tasks that have not ended, or whose end is not stored yet.
    live: DashMap<TaskId, Arc<Live>>,
    keys: Keys,
    stopping: AtomicBool,
}

/// The settings that may change while the gateway runs.
struct Rules {
    llm: BTreeMap<String, Model>,
}

impl Rules {
    fn of(settings: &Settings) -> Self {
        Self { llm: settings.llm.clone() }
    }
}

impl Gateway {
    pub fn reload(&self, settings: &Settings) {
        self.rules.store(Rules::of(settings).into());
    }
    pub fn new(
        settings: &Settings,
        directory: Arc<Directory>,
        store: Arc<dyn Store>,
        memory: Arc<Budget>,
    ) -> Arc<Self> {
        Arc::new(Self {
            timing: settings.tasks,
            rules: ArcSwap::from_pointee(Rules::of(settings)),
            memory: memory.clone(),
            directory,
            store,
            scheduler: Scheduler::new(settings.limits, memory),
            live: DashMap::new(),
            keys: Keys::default(),
            stopping: AtomicBool::new(false),
        })
    }
}
