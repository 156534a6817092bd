//! The `events` table.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::disk::Purpose;
use super::{SqliteStore, from_json, to_json};
use crate::model::topic::Filters;
use crate::model::{Data, Event, Published, Scan};
use crate::store::{EventStore, MIN_SHARED, Result};

/// Events expired in one commit, so that a sweep never keeps a write waiting long.
const EXPIRE_BATCH: i64 = 500;

/// The oldest event, if it is from before a time.
const DELETE_EXPIRED: &str =
    "DELETE FROM events WHERE offset = (SELECT min(offset) FROM events) AND time < ? RETURNING owner, size";
/// The oldest event of the publisher that has the most, if it comes before an offset.
const DELETE_FROM_LARGEST: &str = "DELETE FROM events WHERE offset = (SELECT min(offset) FROM events \
    WHERE owner = (SELECT owner FROM event_sizes ORDER BY size DESC LIMIT 1)) AND offset < ? RETURNING owner, size";
const WHOLE: &str =
    "SELECT offset, form, attributes, data, time, depth, publisher FROM events WHERE offset = ?";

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

    fn add_size(&mut self, db: &Connection, owner: &str, size: i64) -> rusqlite::Result<()> {
        self.size += size;
        let add = "INSERT INTO event_sizes VALUES (?1, ?2) ON CONFLICT DO UPDATE SET size = size + ?2 RETURNING size";
        let own: i64 = db.prepare_cached(add)?.query_row((owner, size), |row| row.get(0))?;
        if own == 0 {
            db.prepare_cached("DELETE FROM event_sizes WHERE owner = ?")?.execute([owner])?;
        }
        Ok(())
    }

    /// Deletes the event that `delete` picks with `bound`, and says whether there was one.
    fn delete_one(&mut self, db: &Connection, delete: &str, bound: i64) -> rusqlite::Result<bool> {
        let deleted = db.prepare_cached(delete)?.query_row([bound], |row| row.try_into()).optional()?;
        let Some((owner, size)): Option<(String, i64)> = deleted else { return Ok(false) };
        self.add_size(db, &owner, -size)?;
        let oldest: Option<i64> =
            db.prepare_cached("SELECT min(offset) FROM events")?.query_row([], |row| row.get(0))?;
        self.first = oldest.unwrap_or(self.next);
        Ok(true)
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
    let offset = offset.cast_signed();
    let time = time.cast_signed();
    let size = event.size() as i64;
    let publisher = published.publisher.as_ref().map(to_json).transpose()?;
    let data = event.data.bytes();
    let owner = published.owner();
    let values = params![offset, topic, time, *depth as i64, size, form, attributes, data, publisher, owner];
    db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(values)?;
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

/// It stops before a large event, whose offset it then gives too.
fn scan(db: &Connection, after: u64, filters: &Filters) -> rusqlite::Result<(Scan, Option<u64>)> {
    let totals = Totals::read(db)?;
    let mut scan = Scan::starting(after, totals.first.cast_unsigned());
    let mut topics =
        db.prepare_cached("SELECT offset, topic, size FROM events WHERE offset > ? ORDER BY offset LIMIT ?")?;
    let mut whole = db.prepare_cached(WHOLE)?;
    let mut rows = topics.query([scan.reached.cast_signed(), Scan::MAX_SCANNED as i64])?;
    let mut is_at_end = true;
    while let Some(row) = rows.next()? {
        is_at_end = false;
        let (offset, topic): (i64, _) = (row.get(0)?, row.get_ref(1)?.as_str()?);
        if !scan.advance_to(offset.cast_unsigned()) {
            break;
        }
        let wanted = filters.iter().any(|filter| filter.matches(topic));
        if wanted && row.get::<_, i64>(2)? >= MIN_SHARED as i64 {
            return Ok((scan, Some(offset.cast_unsigned())));
        }
        if !scan
            .take(offset.cast_unsigned(), wanted.then(|| whole.query_row([offset], published)).transpose()?)
        {
            break;
        }
    }
    if is_at_end {
        scan.advance_to(totals.next.cast_unsigned());
    }
    Ok((scan, None))
}

#[async_trait]
impl EventStore for SqliteStore {
    async fn origin(&self) -> Result<u64> {
        let read =
            self.readers.read(|db| db.query_row("SELECT origin FROM event_totals", [], |row| row.get(0)));
        read.await.map(i64::cast_unsigned)
    }

    async fn event(&self, offset: u64) -> Result<Option<Arc<Published>>> {
        let wanted = [offset.cast_signed()];
        let read =
            self.readers.read(move |db| db.prepare_cached(WHOLE)?.query_row(wanted, published).optional());
        self.large_events.get(offset, read).await
    }

    async fn append_events(&self, events: Vec<Arc<Published>>, max_size: usize) -> Result<Range<u64>> {
        let attributes: Vec<_> =
            events.iter().map(|it| to_json(&it.event.attributes)).collect::<Result<_, _>>()?;
        let size = events.iter().map(|published| published.event.size()).sum();
        let write = self.writer.write_sized(Purpose::NewWork, size, move |batch| {
            let mut totals = Totals::read(batch.db)?;
            let new = totals.next;
            for (published, attributes) in events.iter().zip(&attributes) {
                let size = insert(batch.db, published, attributes)?;
                totals.add_size(batch.db, &published.owner(), size)?;
                totals.next += 1;
            }
            while totals.size > max_size as i64 && totals.delete_one(batch.db, DELETE_FROM_LARGEST, new)? {}
            totals.write(batch.db)
        });
        write.await
    }

    async fn expire_events(&self, time: u64) -> Result<Range<u64>> {
        loop {
            let write = self.writer.write_for(Purpose::Upkeep, move |batch| {
                let mut totals = Totals::read(batch.db)?;
                let mut deleted = 0;
                while deleted < EXPIRE_BATCH
                    && totals.delete_one(batch.db, DELETE_EXPIRED, time.cast_signed())?
                {
                    deleted += 1;
                }
                match deleted {
                    // Writing nothing lets a gateway start on a full disk.
                    0 => Ok((0, totals.first.cast_unsigned()..totals.next.cast_unsigned())),
                    deleted => Ok((deleted, totals.write(batch.db)?)),
                }
            });
            if let (..EXPIRE_BATCH, kept) = write.await? {
                return Ok(kept);
            }
        }
    }

    async fn scan_events(&self, after: u64, filters: Filters) -> Result<Scan> {
        let (mut scan, large) = self.readers.read(move |db| scan(db, after, &filters)).await?;
        // If it has been deleted since, the next scan reports the gap.
        if let Some(offset) = large
            && let Some(event) = self.event(offset).await?
        {
            scan.take(offset, Some(event));
        }
        Ok(scan)
    }
}
