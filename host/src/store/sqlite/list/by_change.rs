//! Finds tasks by their last change. A few matches are found by an index and sorted. Among many, the
//! order is walked until the page is full.

use rusqlite::Connection;

use super::{Key, Selection, Table, by_start, count, merged, text};
use crate::model::{MAX_COUNTED, State, TaskOrder, TaskQuery};
use crate::store::sqlite::columns::{FINISHED, NOT_COMPLETED, UNFINISHED, key_of, signed};

/// The keys up to the end of the page, and the total.
pub fn find(db: &Connection, table: &Table, query: &TaskQuery) -> rusqlite::Result<(Vec<Key>, usize)> {
    let all = Selection::of(table, query);
    let is_narrowed = query.parent.is_some() || query.context.is_some() || query.addressed_to.is_some();
    let is_for_owner = query.reader.as_ref().is_some_and(|reader| reader.deploy && !reader.is_admin());
    // An owner of agents reads their tasks and its own, and no one index has just those.
    let narrow = if is_for_owner && !is_narrowed {
        by_start::walks(db, table, query)?
    } else {
        vec![narrowest(&all, query)]
    };
    let total = count(db, table, &narrow, query.count_limit())?;
    let mut selections = if total <= MAX_COUNTED {
        narrow
    } else {
        let finished = all.with("INDEXED BY tasks_by_end", FINISHED, []);
        vec![finished, all.with("INDEXED BY tasks_by_state", UNFINISHED, [])]
    };
    if let Some(after) = query.after {
        let [seq, salt] = key_of(after.id);
        for selection in &mut selections {
            let values = [signed(after.time).into(), seq.into(), salt.into()];
            selection.add("(updated_at, seq, salt) < (?, ?, ?)", values);
        }
    }
    Ok((merged(db, table, &selections, TaskOrder::Changed, query.needed())?, total))
}

/// The same tasks, by way of the index that has the fewest others.
fn narrowest(all: &Selection, query: &TaskQuery) -> Selection {
    let has_only = |is_so: fn(&State) -> bool| !query.states.is_empty() && query.states.iter().all(is_so);
    if query.parent.is_some() {
        all.with("INDEXED BY tasks_by_parent", "true", [])
    } else if query.context.is_some() {
        all.clone()
    } else if let Some(caller) = query.sole_caller() {
        all.with("INDEXED BY tasks_by_caller", "caller = ?", [text(caller)])
    } else if has_only(|state| !state.is_final()) {
        all.with("INDEXED BY tasks_by_state", NOT_COMPLETED, [])
    } else if let Some(agent) = &query.agent {
        all.with("INDEXED BY tasks_by_agent", "agent = ?", [text(agent)])
    } else if let Some(name) = &query.addressed_to {
        all.with("", "(agent = ? OR routed_from = ?)", [text(name), text(name)])
    } else if has_only(|state| *state != State::Completed) {
        all.with("INDEXED BY tasks_by_state", NOT_COMPLETED, [])
    } else {
        all.clone()
    }
}
