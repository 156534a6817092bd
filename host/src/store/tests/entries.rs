//! Tasks that are stored as a head and entries.

use super::*;
use crate::model::{Author, Message};

/// The revision after `previous`, with one more message of `size` bytes and a little more output.
fn next_turn(previous: &Arc<Record>, state: State, letter: &str, size: usize) -> TaskWrite {
    let mut next = Record::clone(previous);
    next.summary.state = state;
    next.work.messages.push(Message::new(Author::User, vec![Part::text(letter.repeat(size))]).into());
    next.work.output.parts.push(Part::text(letter));
    TaskWrite::new(next, Some(previous.clone()))
}

async fn first_write(store: &dyn Store) -> Arc<Record> {
    let write = TaskWrite::new(record("agent", "me", State::Working, 1), None);
    store.put_task(write.clone()).await.unwrap();
    write.record
}

pub async fn a_long_conversation_comes_back_whole_after_every_write(store: &dyn Store) {
    let mut latest = first_write(store).await;
    for (turn, size) in [10, 10, 10_000, 10, 3 << 20, 0, 10_000, 10].into_iter().enumerate() {
        let state = if turn == 7 { State::Completed } else { State::InputRequired };
        let write = next_turn(&latest, state, &turn.to_string(), size);
        latest = write.record.clone();
        store.put_task(write.clone()).await.unwrap();
        store.put_task(write).await.unwrap();
        store.sweep(2).await.unwrap();
        assert!(store.task(latest.summary.id).await.unwrap() == Some(latest.clone()), "turn {turn}");
        let unfinished = store.unfinished_tasks().await.unwrap();
        assert!(unfinished.first() == (!state.is_final()).then_some(&latest), "turn {turn}");
    }
    assert_eq!(latest.work.entries, 6);
}

pub async fn a_write_that_loses_leaves_no_trace_in_the_entries(store: &dyn Store) {
    let first = first_write(store).await;
    let second = next_turn(&first, State::Working, "a", 10_000);
    let third = next_turn(&second.record, State::Working, "b", 10_000);
    store.put_task(second.clone()).await.unwrap();
    store.put_task(third.clone()).await.unwrap();
    let stale = next_turn(&first, State::Failed, "x", 10_000);
    assert_eq!(store.put_task(stale).await, Err(StoreError::Conflict));
    // A rival's write of the same revision is refused, or passed over as a repeat.
    let _ = store.put_task(next_turn(&second.record, State::Working, "y", 10_000)).await;
    assert!(store.task(first.summary.id).await.unwrap() == Some(third.record));
}

pub async fn entries_count_against_the_cap_on_bytes(store: &dyn Store) {
    for _ in 0..8 {
        let large = next_turn(&first_write(store).await, State::Working, "a", 3 << 20);
        store.put_task(large.clone()).await.unwrap();
        store.put_task(next_turn(&large.record, State::Completed, "b", 1)).await.unwrap();
        store.sweep(2).await.unwrap();
    }
    assert_eq!(store.count_tasks().await, Ok(5));
}
