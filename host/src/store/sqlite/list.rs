//! Lists tasks. Each query walks one index from its newest end, so that its cost doesn't grow with
//! the table; a filter that needs several is answered by merging them.

use rusqlite::{Connection, ToSql};

use super::readable;
use super::tasks::{SUMMARY_BY_SEQ, code, summary};
use crate::model::State;
use crate::store::{Filter, Page};

#[derive(Clone, Copy)]
struct Slice<'a> {
    caller: Option<&'a str>,
    agent: Option<&'a str>,
    state: Option<State>,
}

pub fn page(db: &Connection, filter: &Filter) -> rusqlite::Result<Page> {
    let (reader, agent) = (&filter.reader, filter.agent.as_deref());
    let owned = if reader.deploy && !reader.is_admin() { agents(db)? } else { Vec::new() };
    let owned = owned.iter().filter(|name| reader.may_call(name) && agent.is_none_or(|agent| agent == *name));
    let own = Slice { caller: (!reader.is_admin()).then_some(&reader.id), agent, state: None };
    let states: Vec<_> =
        if filter.states.is_empty() { vec![None] } else { filter.states.iter().copied().map(Some).collect() };

    let (mut found, readable) = (Vec::new(), readable::condition(reader));
    for slice in owned.map(|name| Slice { caller: None, agent: Some(name), state: None }).chain([own]) {
        for &state in &states {
            found.extend(newest(db, Slice { state, ..slice }, &readable, filter.count_limit())?);
            found.sort_by(|a, b| b.cmp(a));
            found.dedup();
            found.truncate(filter.count_limit());
        }
    }
    let mut read = db.prepare_cached(SUMMARY_BY_SEQ)?;
    let tasks = found.iter().skip(filter.offset).take(filter.limit).map(|seq| read.query_row([seq], summary));
    Ok(Page { tasks: tasks.collect::<Result<_, _>>()?, total: found.len() })
}

fn newest(db: &Connection, slice: Slice<'_>, readable: &str, limit: usize) -> rusqlite::Result<Vec<i64>> {
    let (caller, agent, state) = (&slice.caller, &slice.agent, &slice.state.map(code));
    let source = match slice {
        Slice { state: Some(state), .. } if state != State::Completed => {
            "INDEXED BY tasks_by_state WHERE state != 3"
        }
        Slice { caller: Some(_), .. } => "INDEXED BY tasks_by_caller WHERE true",
        Slice { agent: Some(_), .. } => "INDEXED BY tasks_by_agent WHERE true",
        _ => "NOT INDEXED WHERE true",
    };
    let wanted: [(_, _, &dyn ToSql); 3] = [
        ("caller", caller.is_some(), caller),
        ("agent", agent.is_some(), agent),
        ("state", state.is_some(), state),
    ];
    let (terms, mut values): (String, Vec<_>) = wanted
        .into_iter()
        .filter(|(_, given, _)| *given)
        .map(|(column, _, value)| (format!(" AND {column} = ?"), value))
        .unzip();
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    values.push(&limit);
    let mut query = db.prepare_cached(&format!(
        "SELECT seq FROM tasks {source}{terms} AND {readable} ORDER BY seq DESC LIMIT ?"
    ))?;
    query.query_map(&*values, |row| row.get(0))?.collect()
}

/// Every agent that has tasks, by hopping through the index from one name to the next.
fn agents(db: &Connection) -> rusqlite::Result<Vec<String>> {
    let query = "WITH RECURSIVE names(name) AS (SELECT min(agent) FROM tasks UNION ALL \
                 SELECT (SELECT min(agent) FROM tasks WHERE agent > name) FROM names WHERE name IS NOT NULL) \
                 SELECT name FROM names WHERE name IS NOT NULL";
    db.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect()
}
