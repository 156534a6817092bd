//! The `state` table.

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension};

use super::SqliteStore;
use super::columns::key_of;
use super::disk::Purpose;
use crate::model::{Change, Changed, EffectId, StateEffect, now_millis};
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

/// What is known of an agent's state before a change to one key.
struct Before {
    size: usize,
    value: Option<Vec<u8>>,
    has_expired_keys: bool,
}

impl Before {
    /// It is one statement, since each costs about as much as the write itself.
    fn read(db: &Connection, agent: &str, key: &str, now: u64) -> rusqlite::Result<Self> {
        let query = "SELECT coalesce((SELECT size FROM state_sizes WHERE agent = ?1), 0), \
                     (SELECT value FROM state WHERE agent = ?1 AND key = ?2), \
                     EXISTS (SELECT 1 FROM state WHERE agent = ?1 AND expires <= ?3)";
        db.prepare_cached(query)?.query_row((agent, key, now.cast_signed()), |row| {
            Ok(Self {
                size: row.get::<_, i64>(0)? as usize,
                value: row.get(1)?,
                has_expired_keys: row.get(2)?,
            })
        })
    }
}

fn apply(db: &Connection, agent: &str, change: &Change, quota: usize) -> rusqlite::Result<Changed> {
    let now = now_millis();
    let mut before = Before::read(db, agent, &change.key, now)?;
    if before.has_expired_keys {
        delete_expired(db, agent, now)?;
        before = Before::read(db, agent, &change.key, now)?;
    }
    let size = match change.size_after(before.value.as_deref(), before.size, quota) {
        Ok(size) => size,
        Err(refused) => return Ok(refused),
    };
    match &change.value {
        Some(value) => {
            let upsert = "INSERT INTO state VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET value = ?3, expires = ?4";
            db.prepare_cached(upsert)?.execute((
                agent,
                &change.key,
                value,
                change.expires.map(u64::cast_signed),
            ))
        }
        None => {
            db.prepare_cached("DELETE FROM state WHERE agent = ? AND key = ?")?.execute((agent, &change.key))
        }
    }?;
    if size != before.size {
        let upsert = "INSERT INTO state_sizes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET size = ?2";
        db.prepare_cached(upsert)?.execute((agent, size as i64))?;
    }
    Ok(Changed::Yes)
}

/// The task's `seq` and the effect's name, as the `receipts` table has them.
fn receipt(effect: EffectId) -> (i64, String) {
    (key_of(effect.task)[0], effect.to_string())
}

/// Makes an effect that has not been made before, and keeps its receipt.
pub fn apply_new(db: &Connection, effect: &StateEffect) -> rusqlite::Result<Changed> {
    let changed = apply(db, &effect.agent, &effect.change, effect.quota)?;
    if changed == Changed::Yes {
        db.prepare_cached("REPLACE INTO receipts VALUES (?, ?)")?.execute(receipt(effect.id))?;
    }
    Ok(changed)
}

fn apply_once(db: &Connection, effect: &StateEffect) -> rusqlite::Result<Changed> {
    let mut query = db.prepare_cached("SELECT 1 FROM receipts WHERE task = ? AND effect = ?")?;
    if query.exists(receipt(effect.id))? { Ok(Changed::Yes) } else { apply_new(db, effect) }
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

    async fn change_value_once(&self, effect: StateEffect, _: bool) -> Result<Changed> {
        let size = effect.change.value.as_ref().map_or(0, Vec::len);
        self.writer.write_sized(Purpose::NewWork, size, move |batch| apply_once(batch.db, &effect)).await
    }
}
