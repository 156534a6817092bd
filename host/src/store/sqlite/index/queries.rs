//! Lists and searches.

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::{Index, bytes, signed};
use crate::model::{Summary, TaskId};
use crate::store::sqlite::tasks::code;
use crate::store::sqlite::{from_json, readable, to_json};
use crate::store::{Filter, MAX_COUNTED, Page, Result, Search};

impl Index {
    pub async fn list(&self, first: u64, filter: Filter) -> Result<Page> {
        let read = self.readers.read(move |db| {
            let (mut terms, reader) = (Terms::from(first), &filter.reader);
            if !reader.is_admin() && reader.deploy {
                let mut agents = db.prepare_cached("SELECT DISTINCT agent FROM tasks")?;
                let mut owned: Vec<String> =
                    agents.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
                owned.retain(|agent| reader.may_call(agent));
                let values = [reader.id.to_string().into(), to_json(&owned)?.into()];
                terms.add("(caller = ? OR agent IN (SELECT value FROM json_each(?)))", values);
            } else if !reader.is_admin() {
                terms.add("caller = ?", [reader.id.to_string().into()]);
            }
            terms.add(&readable::condition(reader), []);
            terms.equal("agent", filter.agent.clone());
            if !filter.states.is_empty() {
                let codes = Vec::from_iter(filter.states.iter().map(|state| code(*state).to_string()));
                let partial = if codes.iter().any(|code| code == "3") { "" } else { " AND state != 3" };
                terms.add(&format!("state IN ({}){partial}", codes.join(",")), []);
            }
            let total = terms.count(db, filter.count_limit())?;
            Ok(Page { tasks: terms.select(db, "id DESC", filter.limit, filter.offset)?, total })
        });
        read.await
    }

    pub async fn search(&self, first: u64, search: Search) -> Result<Page> {
        let read = self.readers.read(move |db| {
            let mut terms = Terms::from(first);
            // A `+` leaves the choice to the narrower index.
            let mark = if search.parent.is_some() || search.context.is_some() { "+" } else { "" };
            terms.equal(&format!("{mark}caller"), search.sole_caller().map(String::from));
            if let Some(reader) = &search.reader {
                terms.add(&readable::condition(reader), []);
            }
            if let Some(agent) = search.agent {
                let term = format!("({mark}agent = ? OR {mark}routed_from = ?)");
                terms.add(&term, [agent.clone().into(), agent.into()]);
            }
            terms.equal("parent_id", search.parent);
            terms.equal("+state", search.state.map(code));
            terms.add("+updated_at >= ?", [signed(search.changed_since).into()]);
            if let Some(context) = search.context {
                // A task with no context is its own.
                let own = TaskId::parse(&context).map(bytes);
                terms
                    .add("(context_id = ? OR (id = ? AND context_id IS NULL))", [context.into(), own.into()]);
            }
            let total = terms.count(db, MAX_COUNTED + 1)?;
            if let Some((time, id)) = search.after {
                terms.add("(updated_at, id) < (?, ?)", [signed(time).into(), bytes(id).into()]);
            }
            if total > MAX_COUNTED {
                terms.source = "tasks INDEXED BY by_change";
            }
            Ok(Page { tasks: terms.select(db, "updated_at DESC, id DESC", search.limit, 0)?, total })
        });
        read.await
    }
}

/// A query's conditions.
struct Terms {
    source: &'static str,
    text: String,
    values: Vec<Value>,
}

impl Terms {
    fn from(first: u64) -> Self {
        Self { source: "tasks", text: "+position >= ?".into(), values: vec![signed(first).into()] }
    }

    fn add(&mut self, term: &str, values: impl IntoIterator<Item = Value>) {
        self.text.extend([" AND ", term]);
        self.values.extend(values);
    }

    fn equal(&mut self, column: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.add(&format!("{column} = ?"), [value.into()]);
        }
    }

    fn count(&self, db: &Connection, limit: usize) -> rusqlite::Result<usize> {
        let query =
            format!("SELECT count(*) FROM (SELECT 1 FROM {} WHERE {} LIMIT {limit})", self.source, self.text);
        db.query_row(&query, params_from_iter(&self.values), |row| row.get(0))
            .map(|count: i64| count as usize)
    }

    fn select(
        &self,
        db: &Connection,
        order: &str,
        limit: usize,
        offset: usize,
    ) -> rusqlite::Result<Vec<Summary>> {
        let query = format!(
            "SELECT summary FROM {} WHERE {} ORDER BY {order} LIMIT {limit} OFFSET {offset}",
            self.source, self.text
        );
        db.prepare(&query)?.query_map(params_from_iter(&self.values), |row| from_json(row, 0))?.collect()
    }
}
