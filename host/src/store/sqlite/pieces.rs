//! The `pieces` table. A very large head or entry is written over many commits, so that no other write
//! waits long for it. It counts only from the commit that stores a reference to it in its place.

use std::sync::Arc;

use rusqlite::{Connection, Row};
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use super::columns::key_of;
use super::disk::Purpose;
use super::{SqliteStore, from_json, undecodable, unencodable};
use crate::model::TaskId;
use crate::store::Result;

pub const PIECE: usize = 1 << 20;

/// The text that `json` refers to, if it is a reference. A head or an entry is an object.
fn text_named_by(json: &str) -> Option<i64> {
    json.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
}

/// Keeps the pieces that `json` refers to for good, and says whether it does refer to any.
pub fn claim(db: &Connection, json: &RawValue) -> rusqlite::Result<bool> {
    let Some(text) = text_named_by(json.get()) else { return Ok(false) };
    db.prepare_cached("DELETE FROM loose_texts WHERE text = ?")?.execute([text])?;
    Ok(true)
}

/// Reads a column that holds a head or an entry of `task`.
pub fn read<T: DeserializeOwned>(
    db: &Connection,
    task: TaskId,
    row: &Row<'_>,
    column: usize,
) -> rusqlite::Result<T> {
    let Some(text) = text_named_by(row.get_ref(column)?.as_str()?) else { return from_json(row, column) };
    let key = [key_of(task)[0], text];
    let mut count = db.prepare_cached("SELECT count(*) FROM pieces WHERE task = ? AND text = ?")?;
    let mut json = Vec::with_capacity(count.query_row(key, |row| row.get::<_, u32>(0))? as usize * PIECE);
    let mut query =
        db.prepare_cached("SELECT bytes FROM pieces WHERE task = ? AND text = ? ORDER BY number")?;
    let mut pieces = query.query(key)?;
    while let Some(piece) = pieces.next()? {
        json.extend_from_slice(piece.get_ref(0)?.as_blob()?);
    }
    serde_json::from_slice(&json).map_err(|error| undecodable(column, error))
}

/// Deletes what the failed writes of one task have left, or with `None` those of all tasks.
pub fn delete_loose(db: &Connection, task: Option<TaskId>) -> rusqlite::Result<()> {
    let task = [task.map(|id| key_of(id)[0])];
    let loose = "FROM loose_texts WHERE task = coalesce(?, task)";
    db.execute(&format!("DELETE FROM pieces WHERE (task, text) IN (SELECT task, text {loose})"), task)?;
    db.execute(&format!("DELETE {loose}"), task).map(drop)
}

impl SqliteStore {
    /// Stores `json` in pieces, and leaves a reference to them in its place.
    pub(super) async fn put_pieces(
        &self,
        task: TaskId,
        json: &mut Box<RawValue>,
        purpose: Purpose,
    ) -> Result<()> {
        let [seq, _] = key_of(task);
        // Any number serves that is never given twice.
        let [text, _] = key_of(TaskId::generate());
        let whole = Arc::new(std::mem::replace(json, to_raw_value(&[text]).map_err(unencodable)?));
        let length = whole.get().len();
        for (number, start) in (0u32..).zip((0..length).step_by(PIECE)) {
            let whole = whole.clone();
            let range = start..length.min(start + PIECE);
            let written = self.writer.write_sized(purpose, range.len(), move |batch| {
                let bytes = &whole.get().as_bytes()[range.clone()];
                batch
                    .db
                    .prepare_cached("INSERT OR IGNORE INTO loose_texts VALUES (?, ?)")?
                    .execute([text, seq])?;
                batch
                    .db
                    .prepare_cached("INSERT INTO pieces VALUES (?, ?, ?, ?)")?
                    .execute((seq, text, number, bytes))
            });
            written.await?;
        }
        Ok(())
    }
}
