//! Ordered streams whose tasks are on any node. The store has each stream's note, and each task
//! waits for the one before it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::gateway::streams::{GAP_WAIT, IDLE, Note, gap};
use crate::gateway::{Error, Gateway, Result};
use crate::model::{Caller, Failure, Record, Sequence, now_millis};

/// A note's time is not brought up to date more often than this, in milliseconds.
const TOUCH: u64 = 5000;
const LOOK: Duration = Duration::from_millis(20);
const SLOWEST_LOOK: Duration = Duration::from_millis(500);

impl Gateway {
    /// The stream's note, which is new if the stream is.
    pub(in crate::gateway) async fn join_shared(
        &self,
        caller: &Caller,
        sequence: &Sequence,
        context: Option<String>,
    ) -> Result<Note> {
        let notes = &self.streams.notes;
        loop {
            let (stored, now) = (notes.get(&sequence.stream).await?, now_millis());
            let note = match &stored {
                Some(note) if note.active_at + TOUCH > now => note.clone(),
                Some(note) if note.is_continued_by(sequence.number) || !self.is_idle(note).await? => {
                    Note { active_at: now, ..note.clone() }
                }
                Some(_) => Note { active_at: now, ..Note::new(caller, context.clone()) },
                None => {
                    let rested = self.streams.resting.continued_by(&sequence.stream, sequence.number).await?;
                    Note { active_at: now, ..rested.unwrap_or_else(|| Note::new(caller, context.clone())) }
                }
            };
            if stored.as_ref() == Some(&note)
                || notes.swap(&sequence.stream, stored.as_ref(), Some(&note)).await?
            {
                let is_repeat =
                    sequence.number < note.next && self.numbered(&note, sequence.number).await?.is_some();
                return if is_repeat { Ok(note) } else { note.check(sequence.number).map(|()| note) };
            }
        }
    }

    async fn numbered(&self, note: &Note, number: u64) -> Result<Option<Arc<Record>>> {
        Ok(self.store.task_by_key(&note.caller, &note.key(number)).await?)
    }

    async fn is_idle(&self, note: &Note) -> Result<bool> {
        let is_idle = now_millis().saturating_sub(note.active_at) >= IDLE.as_millis() as u64;
        Ok(is_idle && self.numbered(note, note.next).await?.is_none_or(|next| !next.holds_up_stream()))
    }

    /// Waits until every lower number has had its turn.
    pub(in crate::gateway) async fn shared_turn(&self, sequence: &Sequence) -> Result<(), Failure> {
        let (began, mut before, mut pause) = ((Instant::now(), now_millis()), sequence.number - 1, LOOK);
        while before > 0 {
            let looked = async {
                let Some(note) =
                    self.streams.notes.get(&sequence.stream).await?.filter(|note| note.next <= before)
                else {
                    return Ok(None);
                };
                let mut task = self.numbered(&note, before).await?;
                if let Some(waiting) = task.take_if(|task| task.holds_up_stream()) {
                    let live = self.lookup(waiting.summary.id).await?.ok_or(Error::NoSuchTask)?;
                    task = Some(
                        live.until(|it| {
                            (it.closed || !it.record.holds_up_stream()).then(|| it.record.clone())
                        })
                        .await,
                    );
                }
                Ok::<_, Error>(Some(task))
            };
            match looked.await {
                Ok(None) => break,
                // One that ended before it began says nothing of those before it.
                Ok(Some(Some(task))) if !task.holds_up_stream() => match &task.summary.failure {
                    _ if !task.work.steps.is_empty() => break,
                    Some(failure)
                        if failure.text.starts_with("number ") && task.summary.updated_at >= began.1 =>
                    {
                        return Err(failure.clone());
                    }
                    _ => before -= 1,
                },
                Ok(Some(None)) if began.0.elapsed() >= GAP_WAIT => return Err(gap(before)),
                _ => {
                    sleep(pause).await;
                    pause = SLOWEST_LOOK.min(pause * 2);
                }
            }
        }
        Ok(())
    }

    /// Notes that a task has had its turn, which holds even once the task has expired.
    pub(in crate::gateway) async fn pass_turn(&self, sequence: &Sequence) -> Result<()> {
        let notes = &self.streams.notes;
        while let Some(note) = notes.get(&sequence.stream).await?.filter(|note| note.next <= sequence.number)
        {
            let next = Note { next: sequence.number + 1, active_at: now_millis(), ..note.clone() };
            notes.swap(&sequence.stream, Some(&note), Some(&next)).await?;
        }
        Ok(())
    }

    pub(in crate::gateway) async fn sweep_shared_streams(&self) -> Result<()> {
        let notes = &self.streams.notes;
        for key in notes.keys("", usize::MAX).await? {
            if let Some(note) = notes.get(&key).await?
                && self.is_idle(&note).await?
            {
                self.streams.resting.put(&key, &note).await?;
                notes.swap(&key, Some(&note), None).await?;
            }
        }
        Ok(())
    }
}
