//! Finds tasks by their age. Each query walks one index from its newest end, and a filter that needs
//! several is answered by merging them.

use rusqlite::Connection;

use super::{Key, Selection, Table, count, merged, text};
use crate::model::{State, TaskOrder, TaskQuery};
use crate::store::sqlite::columns::{NOT_COMPLETED, code, key_of};

/// The keys up to the end of the page, and the total.
pub fn find(db: &Connection, table: &Table, query: &TaskQuery) -> rusqlite::Result<(Vec<Key>, usize)> {
    let mut walks = walks(db, table, query)?;
    let total = count(db, table, &walks, query.count_limit())?;
    if let Some(after) = query.after {
        let [seq, salt] = key_of(after.id);
        for walk in &mut walks {
            walk.add("seq <= ? AND (seq < ? OR salt < ?)", [seq.into(), seq.into(), salt.into()]);
        }
    }
    Ok((merged(db, table, &walks, TaskOrder::Started, query.needed())?, total))
}

/// Selections that hold the whole list between them.
pub fn walks(db: &Connection, table: &Table, query: &TaskQuery) -> rusqlite::Result<Vec<Selection>> {
    let all = Selection::of(table, query);
    // Few tasks are in any other state, so their own index is the narrowest.
    let by_state = |state: &State| {
        all.with(
            "INDEXED BY tasks_by_state",
            &format!("{NOT_COMPLETED} AND state = ?"),
            [code(*state).into()],
        )
    };
    if !query.states.is_empty() && !query.states.contains(&State::Completed) {
        return Ok(query.states.iter().map(by_state).collect());
    }
    let by_agent = |agent: &str| all.with("INDEXED BY tasks_by_agent", "agent = ?", [text(agent)]);
    let Some(reader) = query.reader.as_ref().filter(|reader| !reader.is_admin()) else {
        return Ok(vec![
            query.agent.as_deref().map_or_else(|| all.with("NOT INDEXED", "true", []), by_agent),
        ]);
    };
    let mut walks = vec![all.with("INDEXED BY tasks_by_caller", "caller = ?", [text(&reader.id)])];
    if reader.deploy {
        let is_wanted = |name: &&String| query.agent.as_ref().is_none_or(|agent| agent == *name);
        let agents = agents(db)?;
        let owned = agents.iter().filter(|name| reader.may_call(name)).filter(is_wanted);
        walks.extend(owned.map(|name| by_agent(name)));
    }
    Ok(walks)
}

/// Every agent that has tasks, by hopping through the index from one name to the next.
fn agents(db: &Connection) -> rusqlite::Result<Vec<String>> {
    let query = "WITH RECURSIVE names(name) AS (SELECT min(agent) FROM tasks UNION ALL \
                 SELECT (SELECT min(agent) FROM tasks WHERE agent > name) FROM names WHERE name IS NOT NULL) \
                 SELECT name FROM names WHERE name IS NOT NULL";
    db.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect()
}
