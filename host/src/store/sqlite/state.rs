//! The `state` table.

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension};

use super::SqliteStore;
use super::columns::key_of;
use super::disk::Purpose;
use super::writer::Batch;
use crate::model::{Change, Changed, EffectId, now_millis};
use crate::store::{Result, StateStore};

fn value(db: &Connection, agent: &str, key: &str, now: u64) -> rusqlite::Result<Option<Vec<u8>>> {
    let query = "SELECT value FROM state WHERE agent = ? AND key = ? AND (expires IS NULL OR expires > ?)";
    db.prepare_cached(query)?.query_row((agent, key, now.cast_signed()), |row| row.get(0)).optional()
}

fn delete_expired(db: &Connection, agent: &str, now: u64) -> rusqlite::Result<()> {
    let mut delete =
        db.prepare_cached("DELETE FROM state WHERE agent = ? AND expires <= ? RETURNING key, length(value)")?;
    let costs = delete.query_map((agent, now.cast_signed()), |row| {
        Ok(Change::cost(&row.get::<_, String>(0)?, Some(row.get::<_, i64>(1)? as usize)) as i64)
    })?;
    let freed = costs.sum::<rusqlite::Result<i64>>()?;
    if freed > 0 {
        db.prepare_cached("UPDATE state_sizes SET size = size - ? WHERE agent = ?")?
            .execute((freed, agent))?;
    }
    Ok(())
}

fn apply(db: &Connection, agent: &str, change: &Change, quota: usize) -> rusqlite::Result<Changed> {
    let now = now_millis();
    delete_expired(db, agent, now)?;
    let mut query = db.prepare_cached("SELECT size FROM state_sizes WHERE agent = ?")?;
    let size: i64 = query.query_row([agent], |row| row.get(0)).optional()?.unwrap_or(0);
    let size = match change.size_after(value(db, agent, &change.key, now)?.as_deref(), size as usize, quota) {
        Ok(size) => size as i64,
        Err(refused) => return Ok(refused),
    };
    match &change.value {
        Some(value) => {
            let row = (agent, &change.key, value, change.expires.map(u64::cast_signed));
            db.prepare_cached("REPLACE INTO state VALUES (?, ?, ?, ?)")?.execute(row)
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

impl SqliteStore {
    /// A write deletes its own agent's expired keys, so this is for agents that have stopped writing.
    pub(super) async fn sweep_state(&self, now: u64) -> Result<()> {
        let agents: Vec<String> = self
            .readers
            .read(move |db| {
                let mut query = db.prepare_cached("SELECT DISTINCT agent FROM state WHERE expires <= ?")?;
                query.query_map([now.cast_signed()], |row| row.get(0))?.collect()
            })
            .await?;
        for agent in agents {
            self.writer
                .write_for(Purpose::Upkeep, move |batch| delete_expired(batch.db, &agent, now))
                .await?;
        }
        Ok(())
    }
}

#[async_trait]
impl StateStore for SqliteStore {
    async fn value(&self, agent: &Arc<str>, key: String) -> Result<Option<Vec<u8>>> {
        let agent = agent.clone();
        self.readers.read(move |db| value(db, &agent, &key, now_millis())).await
    }

    async fn keys(&self, agent: &Arc<str>, prefix: String, limit: usize) -> Result<Vec<String>> {
        let agent = agent.clone();
        let query = "SELECT key FROM state WHERE agent = ? AND key >= ? AND (expires IS NULL OR expires > ?) ORDER BY key";
        let read = self.readers.read(move |db| {
            let mut query = db.prepare_cached(query)?;
            let later = query
                .query_map((agent, &prefix, now_millis().cast_signed()), |row| row.get::<_, String>(0))?;
            later
                .take_while(|key| !key.as_ref().is_ok_and(|key| !key.starts_with(&prefix)))
                .take(limit)
                .collect()
        });
        read.await
    }

    async fn change_value(&self, agent: &Arc<str>, change: Change, quota: usize) -> Result<Changed> {
        let agent = agent.clone();
        let size = change.value.as_ref().map_or(0, Vec::len);
        self.writer
            .write_sized(Purpose::NewWork, size, move |batch| apply(batch.db, &agent, &change, quota))
            .await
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
        let size = change.value.as_ref().map_or(0, Vec::len);
        let write = move |batch: &mut Batch<'_>| apply_once(batch.db, &agent, &change, quota, effect);
        self.writer.write_sized(Purpose::NewWork, size, write).await
    }
}
