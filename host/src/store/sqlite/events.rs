//! The `events` table.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{SqliteStore, from_json, to_json};
use crate::model::{Data, Event, Published};
use crate::store::{EventStore, Filters, Result, Scan};

/// Events expired in one commit, so that a sweep never keeps a write waiting long.
const EXPIRE_BATCH: i64 = 500;

struct Totals {
    first: i64,
    next: i64,
    size: i64,
}

impl Totals {
    fn read(db: &Connection) -> rusqlite::Result<Self> {
        let mut query = db.prepare_cached("SELECT first, next, size FROM event_totals")?;
        query.query_row([], |row| Ok(Self { first: row.get(0)?, next: row.get(1)?, size: row.get(2)? }))
    }

    /// Deletes the oldest event if it is from before `time`, and says whether it did.
    fn delete_oldest(&mut self, db: &Connection, time: i64) -> rusqlite::Result<bool> {
        let mut delete =
            db.prepare_cached("DELETE FROM events WHERE offset = ? AND time < ? RETURNING size")?;
        let size: Option<i64> = delete.query_row([self.first, time], |row| row.get(0)).optional()?;
        self.size -= size.unwrap_or(0);
        self.first += i64::from(size.is_some());
        Ok(size.is_some())
    }

    fn write(self, db: &Connection) -> rusqlite::Result<Range<u64>> {
        let mut update = db.prepare_cached("UPDATE event_totals SET first = ?, next = ?, size = ?")?;
        update.execute([self.first, self.next, self.size])?;
        Ok(self.first.cast_unsigned()..self.next.cast_unsigned())
    }
}

fn insert(db: &Connection, published: &Published, attributes: &str) -> rusqlite::Result<i64> {
    let Published { offset, topic, depth, time, event, .. } = published;
    let form = match event.data {
        Data::None => 0,
        Data::Json(_) => 1,
        Data::Text(_) => 2,
        Data::Bytes(_) => 3,
    };
    let (offset, time, size) = (offset.cast_signed(), time.cast_signed(), event.size() as i64);
    let publisher = published.publisher.as_ref().map(to_json).transpose()?;
    let values =
        params![offset, topic, time, *depth as i64, size, form, attributes, event.data.bytes(), publisher];
    db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(values)?;
    Ok(size)
}

fn published(row: &Row<'_>) -> rusqlite::Result<Arc<Published>> {
    let bytes: Vec<u8> = row.get(3)?;
    let text = || String::from_utf8_lossy(&bytes).into_owned();
    let data = match row.get(1)? {
        0 => Data::None,
        1 => Data::Json(text()),
        2 => Data::Text(text()),
        _ => Data::Bytes(bytes),
    };
    let number = |column| row.get(column).map(i64::cast_unsigned);
    let event = Event { attributes: from_json(row, 2)?, data };
    Ok(Arc::new(Published {
        offset: number(0)?,
        time: number(4)?,
        publisher: from_json(row, 6)?,
        ..Published::new(event, number(5)? as usize)
    }))
}

fn scan(db: &Connection, after: u64, filters: &Filters) -> rusqlite::Result<Scan> {
    let mut scan = Scan::starting(after, Totals::read(db)?.first.cast_unsigned());
    let mut topics =
        db.prepare_cached("SELECT offset, topic FROM events WHERE offset > ? ORDER BY offset LIMIT ?")?;
    let mut whole = db.prepare_cached(
        "SELECT offset, form, attributes, data, time, depth, publisher FROM events WHERE offset = ?",
    )?;
    let mut rows = topics.query([scan.reached.cast_signed(), Scan::MAX_LOOKED_AT as i64])?;
    while let Some(row) = rows.next()? {
        let (offset, topic): (i64, _) = (row.get(0)?, row.get_ref(1)?.as_str()?);
        let wanted = filters.iter().any(|filter| filter.matches(topic));
        if !scan
            .take(offset.cast_unsigned(), wanted.then(|| whole.query_row([offset], published)).transpose()?)
        {
            break;
        }
    }
    Ok(scan)
}

#[async_trait]
impl EventStore for SqliteStore {
    async fn append_events(&self, events: Vec<Arc<Published>>, max_size: usize) -> Result<Range<u64>> {
        let attributes: Vec<_> =
            events.iter().map(|it| to_json(&it.event.attributes)).collect::<Result<_, _>>()?;
        let write = self.writer.write(move |batch| {
            let mut totals = Totals::read(batch.db)?;
            let new = totals.next;
            for (published, attributes) in events.iter().zip(&attributes) {
                totals.size += insert(batch.db, published, attributes)?;
                totals.next += 1;
            }
            while totals.size > max_size as i64
                && totals.first < new
                && totals.delete_oldest(batch.db, i64::MAX)?
            {}
            totals.write(batch.db)
        });
        write.await
    }

    async fn expire_events(&self, time: u64) -> Result<Range<u64>> {
        loop {
            let write = self.writer.write(move |batch| {
                let mut totals = Totals::read(batch.db)?;
                let first = totals.first;
                while totals.first < first + EXPIRE_BATCH
                    && totals.delete_oldest(batch.db, time.cast_signed())?
                {}
                match totals.first - first {
                    // Writing nothing lets a gateway start on a full disk.
                    0 => Ok((0, first.cast_unsigned()..totals.next.cast_unsigned())),
                    deleted => Ok((deleted, totals.write(batch.db)?)),
                }
            });
            if let (..EXPIRE_BATCH, kept) = write.await? {
                return Ok(kept);
            }
        }
    }

    async fn scan_events(&self, after: u64, filters: Filters) -> Result<Scan> {
        self.readers.read(move |db| scan(db, after, &filters)).await
    }
}
