//! The `cards` table.

use std::sync::Arc;

use async_trait::async_trait;

use super::{SqliteStore, from_json, to_json};
use crate::model::Registration;
use crate::store::{CardStore, Result};

#[async_trait]
impl CardStore for SqliteStore {
    async fn put_card(&self, card: Arc<Registration>) -> Result<()> {
        let row = [card.identity.name(), to_json(&card)?];
        self.writer
            .write(move |batch| {
                batch.db.execute("REPLACE INTO cards VALUES (?, ?)", row.each_ref()).map(drop)
            })
            .await
    }

    async fn delete_card(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.writer
            .write(move |batch| batch.db.execute("DELETE FROM cards WHERE name = ?", [&name]).map(drop))
            .await
    }

    async fn cards(&self) -> Result<Vec<Arc<Registration>>> {
        let query = "SELECT registration FROM cards ORDER BY name";
        self.readers
            .read(move |db| db.prepare(query)?.query_map([], |row| from_json(row, 0))?.collect())
            .await
    }
}
