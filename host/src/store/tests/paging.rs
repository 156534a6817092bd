//! Lists that page by cursor.

use super::*;

pub async fn a_cursor_neither_skips_nor_repeats_while_tasks_arrive(store: &dyn Store) {
    let orders = [(TaskOrder::Started, [6, 5, 4, 3, 2, 1, 0]), (TaskOrder::Changed, [2, 6, 4, 0, 3, 1, 5])];
    for (order, expected) in orders {
        let agent = format!("{order:?}");
        // They start in one order and end in another, some at the same time.
        let mut tasks = Vec::new();
        for ended_at in [5, 3, 9, 3, 7, 1, 8] {
            tasks.push(put(store, &record(&agent, "me", State::Completed, ended_at)).await);
        }
        let mut query = TaskQuery { agent: Some(agent.clone()), order, limit: 2, ..TaskQuery::default() };
        let mut seen = Vec::new();
        loop {
            let page = store.list_tasks(query.clone()).await.unwrap();
            seen.extend(page.tasks.iter().map(|task| task.id));
            let Some(next) = page.next else { break };
            query.after = Some(next);
            put(store, &record(&agent, "me", State::Working, 10)).await;
        }
        assert_eq!(seen, expected.map(|index| tasks[index]), "{order:?}");
    }
}
