//! What a turn was told before, ready to be handed out again.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;

use crate::model::{CallError, CallKind, CallStart, Digest, JournalEntry, Json, Reading, ResponseHead};

#[derive(Default)]
pub struct Replay {
    seed: Option<Digest>,
    readings: VecDeque<Reading>,
    calls: HashMap<u32, RecordedCall>,
    /// One more than the highest number of a recorded call.
    call_count: u32,
    last_model_request: String,
    /// The unfinished replies of models that began after the last call did. Each is its call's number, and
    /// how many readings came before it.
    open_replies: Vec<(u32, usize)>,
}

pub struct RecordedCall {
    pub start: CallStart,
    pub head: Option<ResponseHead>,
    pub body: VecDeque<Bytes>,
    /// Absent if the call was in flight.
    pub result: Option<Result<Json, CallError>>,
}

impl Replay {
    /// From the entries of one turn.
    pub fn of(entries: &[Arc<JournalEntry>]) -> Self {
        let mut replay = Self::default();
        for entry in entries {
            replay.add(entry);
        }
        replay
    }

    fn add(&mut self, entry: &JournalEntry) -> Option<()> {
        match entry {
            JournalEntry::Readings(readings) => {
                for reading in readings {
                    match reading {
                        Reading::Seed(seed) => self.seed = Some(*seed),
                        reading => self.readings.push_back(reading.clone()),
                    }
                }
            }
            JournalEntry::Started(start) => {
                // This call may have come from what was read of them.
                self.open_replies.clear();
                if let Some(request) = start.request.as_ref().filter(|_| start.kind == CallKind::Llm) {
                    self.last_model_request = request.restore(&self.last_model_request);
                }
                self.call_count = self.call_count.max(start.call + 1);
                let call =
                    RecordedCall { start: start.clone(), head: None, body: VecDeque::new(), result: None };
                self.calls.insert(start.call, call);
            }
            JournalEntry::Head { call, head } => {
                let recorded = self.calls.get_mut(call)?;
                recorded.head = Some(head.clone());
                if recorded.start.kind == CallKind::Llm {
                    self.open_replies.push((*call, self.readings.len()));
                }
            }
            JournalEntry::Body { call, bytes } => self.calls.get_mut(call)?.body.push_back(bytes.0.clone()),
            JournalEntry::Finished { call, result, .. } => {
                self.open_replies.retain(|(open, _)| open != call);
                self.calls.get_mut(call)?.result = Some(result.clone());
            }
            JournalEntry::Rewound => drop(self.rewind()),
            JournalEntry::Bookmark(_) | JournalEntry::Full => {}
        }
        Some(())
    }

    /// Forgets the replies that were cut short, and all readings since. Says whether there were any.
    pub fn rewind(&mut self) -> bool {
        let open = std::mem::take(&mut self.open_replies);
        for (call, readings) in &open {
            self.readings.truncate(*readings);
            if let Some(recorded) = self.calls.get_mut(call) {
                recorded.head = None;
                recorded.body.clear();
            }
        }
        !open.is_empty()
    }

    pub fn take_last_model_request(&mut self) -> String {
        std::mem::take(&mut self.last_model_request)
    }

    pub fn seed(&self) -> Option<Digest> {
        self.seed
    }

    pub fn next_reading(&mut self) -> Option<Reading> {
        self.readings.pop_front()
    }

    pub fn take_call(&mut self, number: u32) -> Option<RecordedCall> {
        self.calls.remove(&number)
    }

    /// Whether a turn that has made this many calls has come to where it stopped.
    pub fn is_over(&self, calls_made: u32) -> bool {
        self.readings.is_empty() && calls_made >= self.call_count
    }
}
