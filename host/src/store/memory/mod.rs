//! A store that lasts as long as the process.

mod events;
mod kept;
mod state;
mod tasks;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::deliveries::KeyValueDeliveries;
use super::{CardStore, Result, Retention, Store};
use crate::model::Registration;

pub struct MemoryStore {
    retention: Retention,
    tasks: Mutex<tasks::Tasks>,
    cards: Mutex<BTreeMap<String, Arc<Registration>>>,
    state: Mutex<HashMap<Arc<str>, state::Values>>,
    events: Mutex<events::Log>,
}

impl MemoryStore {
    pub fn new(retention: Retention) -> Self {
        Self {
            retention,
            tasks: Mutex::default(),
            cards: Mutex::default(),
            state: Mutex::default(),
            events: Mutex::new(events::Log::starting_now()),
        }
    }
}

impl KeyValueDeliveries for MemoryStore {}

impl Store for MemoryStore {
    fn is_durable(&self) -> bool {
        false
    }
}

#[async_trait]
impl CardStore for MemoryStore {
    async fn put_card(&self, card: Arc<Registration>) -> Result<()> {
        self.cards.lock().insert(card.identity.name(), card);
        Ok(())
    }

    async fn delete_card(&self, name: &str) -> Result<()> {
        self.cards.lock().remove(name);
        Ok(())
    }

    async fn cards(&self) -> Result<Vec<Arc<Registration>>> {
        Ok(self.cards.lock().values().cloned().collect())
    }
}
