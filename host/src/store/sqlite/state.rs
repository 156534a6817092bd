//! The `state` table.

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension};

use super::SqliteStore;
use super::columns::key_of;
use crate::model::{Change, Changed, EffectId};
use crate::store::{Result, StateStore};

fn value(db: &Connection, agent: &str, key: &str) -> rusqlite::Result<Option<Vec<u8>>> {
    let mut query = db.prepare_cached("SELECT value FROM state WHERE agent = ? AND key = ?")?;
    query.query_row([agent, key], |row| row.get(0)).optional()
}

fn apply(db: &Connection, agent: &str, change: &Change, quota: usize) -> rusqlite::Result<Changed> {
    let mut query = db.prepare_cached("SELECT size FROM state_sizes WHERE agent = ?")?;
    let size: i64 = query.query_row([agent], |row| row.get(0)).optional()?.unwrap_or(0);
    let size = match change.size_after(value(db, agent, &change.key)?.as_deref(), size as usize, quota) {
        Ok(size) => size as i64,
        Err(refused) => return Ok(refused),
    };
    match &change.value {
        Some(value) => {
            db.prepare_cached("REPLACE INTO state VALUES (?, ?, ?)")?.execute((agent, &change.key, value))
        }
        None => {
            db.prepare_cached("DELETE FROM state WHERE agent = ? AND key = ?")?.execute((agent, &change.key))
        }
    }?;
    db.prepare_cached("REPLACE INTO state_sizes VALUES (?, ?)")?.execute((agent, size))?;
    Ok(Changed::Yes)
}

fn apply_once(
    db: &Connection,
    agent: &str,
    change: &Change,
    quota: usize,
    effect: EffectId,
) -> rusqlite::Result<Changed> {
    let [seq, _] = key_of(effect.task);
    let receipt = (seq, effect.to_string());
    if db.prepare_cached("SELECT 1 FROM receipts WHERE task = ? AND effect = ?")?.exists(receipt.clone())? {
        return Ok(Changed::Yes);
    }
    let changed = apply(db, agent, change, quota)?;
    if changed == Changed::Yes {
        db.prepare_cached("REPLACE INTO receipts VALUES (?, ?)")?.execute(receipt)?;
    }
    Ok(changed)
}

#[async_trait]
impl StateStore for SqliteStore {
    async fn value(&self, agent: &Arc<str>, key: String) -> Result<Option<Vec<u8>>> {
        let agent = agent.clone();
        self.readers.read(move |db| value(db, &agent, &key)).await
    }

    async fn keys(&self, agent: &Arc<str>, prefix: String, limit: usize) -> Result<Vec<String>> {
        let (agent, query) =
            (agent.clone(), "SELECT key FROM state WHERE agent = ? AND key >= ? ORDER BY key");
        let read = self.readers.read(move |db| {
            let mut query = db.prepare_cached(query)?;
            let later = query.query_map((agent, &prefix), |row| row.get::<_, String>(0))?;
            later
                .take_while(|key| !key.as_ref().is_ok_and(|key| !key.starts_with(&prefix)))
                .take(limit)
                .collect()
        });
        read.await
    }

    async fn change_value(&self, agent: &Arc<str>, change: Change, quota: usize) -> Result<Changed> {
        let agent = agent.clone();
        self.writer.write(move |batch| apply(batch.db, &agent, &change, quota)).await
    }

    async fn change_value_once(
        &self,
        agent: &Arc<str>,
        change: Change,
        quota: usize,
        effect: EffectId,
        _: bool,
    ) -> Result<Changed> {
        let agent = agent.clone();
        self.writer.write(move |batch| apply_once(batch.db, &agent, &change, quota, effect)).await
    }
}
