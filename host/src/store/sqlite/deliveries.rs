//! The `offsets`, `webhooks` and `outbox` tables.

use async_trait::async_trait;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Row, params_from_iter};

use super::columns::{id_in, key_of, signed};
use super::disk::Purpose;
use super::{SqliteStore, from_json, to_json};
use crate::model::{TaskId, Webhook};
use crate::store::{DeliveryStore, Offset, Progress, Result, StoredWebhook, WebhookKey};

fn seq(task: TaskId) -> Value {
    key_of(task)[0].into()
}

fn text(text: &str) -> Value {
    text.to_owned().into()
}

impl SqliteStore {
    async fn execute(&self, statement: &'static str, values: Vec<Value>) -> Result<()> {
        let write = self.writer.write_for(Purpose::Upkeep, move |batch| {
            batch.db.prepare_cached(statement)?.execute(params_from_iter(&values)).map(drop)
        });
        write.await
    }

    async fn select<T: Send + 'static>(
        &self,
        query: &'static str,
        values: Vec<Value>,
        read_row: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let read = move |db: &Connection| {
            db.prepare_cached(query)?.query_map(params_from_iter(values), read_row)?.collect()
        };
        self.readers.read(read).await
    }
}

#[async_trait]
impl DeliveryStore for SqliteStore {
    async fn offset(&self, subscriber: &str) -> Result<Offset> {
        let subscriber = subscriber.to_owned();
        let offset = |row: &Row<'_>| {
            let position = row.get::<_, Option<i64>>(0)?.map(i64::cast_unsigned);
            Ok(Offset { position, progress: from_json::<Option<_>>(row, 1)?.unwrap_or_default() })
        };
        let query = "SELECT position, progress FROM offsets WHERE subscriber = ?";
        let read =
            move |db: &Connection| db.prepare_cached(query)?.query_row([subscriber], offset).optional();
        Ok(self.readers.read(read).await?.unwrap_or_default())
    }

    async fn create_position(&self, subscriber: &str, position: u64) -> Result<()> {
        let insert = "INSERT INTO offsets (subscriber, position) VALUES (?1, ?2) \
                      ON CONFLICT DO UPDATE SET position = coalesce(position, ?2)";
        self.execute(insert, vec![text(subscriber), signed(position).into()]).await
    }

    async fn put_position(&self, subscriber: &str, position: u64) -> Result<()> {
        let upsert = "INSERT INTO offsets (subscriber, position) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET position = ?2";
        self.execute(upsert, vec![text(subscriber), signed(position).into()]).await
    }

    async fn put_progress(&self, subscriber: &str, progress: &Progress) -> Result<()> {
        let upsert = "INSERT INTO offsets (subscriber, progress) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET progress = ?2";
        self.execute(upsert, vec![text(subscriber), to_json(progress)?.into()]).await
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>> {
        let query = "SELECT hook FROM webhooks WHERE task = ? ORDER BY id";
        self.select(query, vec![seq(task)], |row| from_json(row, 0)).await
    }

    async fn webhook(&self, key: &WebhookKey) -> Result<Option<StoredWebhook>> {
        let query = "SELECT hook, delivered FROM webhooks WHERE task = ? AND id = ?";
        let stored = |row: &Row<'_>| {
            let delivered = row.get::<_, Option<i64>>(1)?.map(i64::cast_unsigned);
            Ok(StoredWebhook { hook: from_json(row, 0)?, delivered })
        };
        Ok(self.select(query, vec![seq(key.task), text(&key.id)], stored).await?.pop())
    }

    async fn put_webhook(&self, task: TaskId, hook: &Webhook, delivered: u64) -> Result<()> {
        // If the task has just expired, nothing would delete the row.
        let insert = "REPLACE INTO webhooks SELECT seq, ?2, ?3, ?4 FROM tasks WHERE seq = ?1";
        let values = [seq(task), text(&hook.id), to_json(hook)?.into(), signed(delivered).into()];
        let write = self.writer.write(move |batch| {
            batch.bring_up_to_date(task)?;
            batch.db.prepare_cached(insert)?.execute(params_from_iter(&values)).map(drop)
        });
        write.await
    }

    async fn set_delivered(&self, key: &WebhookKey, delivered: Option<u64>) -> Result<()> {
        let update = "UPDATE webhooks SET delivered = ?3 WHERE task = ?1 AND id = ?2";
        let values = vec![seq(key.task), text(&key.id), delivered.map(signed).into()];
        self.execute(update, values).await
    }

    async fn delete_webhook(&self, key: &WebhookKey) -> Result<()> {
        let delete = "DELETE FROM webhooks WHERE task = ? AND id = ?";
        self.execute(delete, vec![seq(key.task), text(&key.id)]).await
    }

    async fn pending_webhooks(&self) -> Result<Vec<WebhookKey>> {
        let query =
            "SELECT seq, salt, id FROM webhooks CROSS JOIN tasks ON seq = task WHERE delivered IS NOT NULL";
        self.select(query, Vec::new(), |row| Ok(WebhookKey { task: id_in(row)?, id: row.get(2)? })).await
    }

    async fn outbox(&self) -> Result<Vec<TaskId>> {
        self.select("SELECT seq, salt FROM outbox CROSS JOIN tasks ON seq = task", Vec::new(), id_in).await
    }

    async fn is_in_outbox(&self, task: TaskId) -> Result<bool> {
        let found = self.select("SELECT 1 FROM outbox WHERE task = ?", vec![seq(task)], |_| Ok(())).await?;
        Ok(!found.is_empty())
    }

    async fn remove_from_outbox(&self, task: TaskId) -> Result<()> {
        self.execute("DELETE FROM outbox WHERE task = ?", vec![seq(task)]).await
    }
}
