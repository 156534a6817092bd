//! Finds tasks in the order of their last change. A few matches are found by an index and sorted;
//! among many, the order is walked until the page is full.

use std::cmp::Reverse;

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::readable;
use super::tasks::{SUMMARY_BY_SEQ, code, key_of, summary};
use crate::model::TaskId;
use crate::store::{MAX_COUNTED, Page, Search};

pub fn page(db: &Connection, search: &Search) -> rusqlite::Result<Page> {
    let (mut terms, mut values) = conditions(search);
    let narrowest = match search {
        Search { parent: Some(_), .. } => "INDEXED BY tasks_by_parent WHERE true",
        Search { context: Some(_), .. } => "WHERE true",
        _ if search.sole_caller().is_some() => "INDEXED BY tasks_by_caller WHERE caller = ?1",
        Search { agent: Some(_), .. } => "WHERE (agent = ?2 OR routed_from = ?2)",
        _ => "WHERE true",
    };
    let count =
        format!("SELECT count(*) FROM (SELECT 1 FROM tasks {narrowest} {terms} LIMIT {})", MAX_COUNTED + 1);
    let total =
        db.prepare_cached(&count)?.query_row(params_from_iter(&values), |row| row.get::<_, i64>(0))? as usize;

    let (time, seq) =
        search.after.map_or((i64::MAX, 0), |(time, id)| (time.min(i64::MAX as u64) as i64, key_of(id)[0]));
    terms += " AND (updated_at, seq) < (?, ?) ORDER BY updated_at DESC, seq DESC LIMIT ?";
    values.extend([time, seq, search.limit as i64].map(Value::from));
    let sources = match total {
        ..=MAX_COUNTED => &[narrowest][..],
        _ => &[
            "INDEXED BY tasks_by_end WHERE state >= 3",
            "INDEXED BY tasks_by_state WHERE state != 3 AND state < 3",
        ],
    };
    let (mut tasks, mut read) = (Vec::new(), db.prepare_cached(SUMMARY_BY_SEQ)?);
    for source in sources {
        let mut query = db.prepare_cached(&format!("SELECT seq FROM tasks {source} {terms}"))?;
        for seq in query.query_map(params_from_iter(&values), |row| row.get::<_, i64>(0))? {
            tasks.push(read.query_row([seq?], summary)?);
        }
    }
    tasks.sort_by_key(|task| Reverse((task.updated_at, task.id)));
    tasks.truncate(search.limit);
    Ok(Page { tasks, total })
}

/// A `+` keeps a column's index out of the plan.
fn conditions(search: &Search) -> (String, Vec<Value>) {
    let text = |text: Option<&str>| Value::from(text.map(String::from));
    let mut terms = "AND (?1 IS NULL OR +caller = ?1) AND (?2 IS NULL OR +agent = ?2 OR +routed_from = ?2) \
                     AND (?3 IS NULL OR +state = ?3) AND +updated_at >= ?4"
        .to_owned();
    if let Some(reader) = &search.reader {
        terms += &format!(" AND {}", readable::condition(reader));
    }
    let since = search.changed_since.min(i64::MAX as u64) as i64;
    let mut values = vec![
        text(search.sole_caller()),
        text(search.agent.as_deref()),
        search.state.map(code).into(),
        since.into(),
    ];
    if let Some(parent) = &search.parent {
        terms += " AND parent_id = ?";
        values.push(text(Some(parent)));
    }
    if let Some(context) = &search.context {
        // A task with no context is its own.
        terms += " AND (context_id = ? OR (seq = ? AND salt = ? AND context_id IS NULL))";
        let [seq, salt] = TaskId::parse(context).map_or([0, 0], key_of);
        values.extend([text(Some(context)), seq.into(), salt.into()]);
    }
    (terms, values)
}
