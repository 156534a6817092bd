//! A task's journal as the list of calls that its agent's owners read.

use std::collections::HashMap;

use serde::Serialize;

use crate::model::text::shorten;
use crate::model::{CallError, CallKind, CallStart, Journal, JournalEntry, Json, Part, Usage, joined_text};

/// The most of one request or response that is shown.
const MAX_TEXT: usize = 16 << 10;
/// Once the texts take this much, the earlier calls are shown without theirs.
const MAX_ALL_TEXTS: usize = 4 << 20;
/// Shorter words of a secret, such as `Bearer`, are left alone.
const MIN_SECRET_WORD: usize = 8;

pub struct Calls {
    pub(super) calls: Vec<CallView>,
    pub(super) is_full: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CallView {
    kind: CallKind,
    target: String,
    started_at: u64,
    /// Null until it has finished.
    millis: Option<u64>,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<UsageView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response: Option<String>,
    #[serde(skip)]
    body: Vec<u8>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageView {
    input_tokens: u64,
    output_tokens: u64,
}

impl UsageView {
    /// `None` until a model has reported any.
    pub fn of(usage: Usage) -> Option<Self> {
        usage.is_reported().then_some(Self { input_tokens: usage.input, output_tokens: usage.output })
    }
}

/// Reads a journal's entries into calls.
struct Reader<'a> {
    secrets: Vec<&'a str>,
    calls: Vec<CallView>,
    /// The index of the latest call with each number.
    indexes: HashMap<u32, usize>,
    last_model_request: String,
    /// The bytes of the texts of the calls from `first_with_text` on.
    text_size: usize,
    first_with_text: usize,
}

impl Calls {
    pub fn of(journal: &Journal, has_ended: bool, secrets: &[String]) -> Self {
        let words =
            secrets.iter().flat_map(|secret| secret.split(' ')).filter(|word| word.len() >= MIN_SECRET_WORD);
        let mut reader = Reader {
            secrets: secrets
                .iter()
                .map(String::as_str)
                .filter(|secret| !secret.is_empty())
                .chain(words)
                .collect(),
            calls: Vec::new(),
            indexes: HashMap::new(),
            last_model_request: String::new(),
            text_size: 0,
            first_with_text: 0,
        };
        for entry in journal.entries_from(0) {
            reader.read(&entry);
        }
        reader.calls.retain(|call| call.kind != CallKind::Lookup);
        for call in reader.calls.iter_mut().filter(|call| has_ended && call.millis.is_none()) {
            call.outcome = "unfinished";
        }
        Self { calls: reader.calls, is_full: journal.is_full() }
    }
}

impl Reader<'_> {
    fn read(&mut self, entry: &JournalEntry) -> Option<()> {
        match entry {
            JournalEntry::Started(start) => self.start(start),
            JournalEntry::Head { call, head } => {
                let call = self.call(*call)?;
                call.status = Some(head.status);
                call.body.clear();
            }
            JournalEntry::Body { call, bytes } => {
                let body = &mut self.call(*call)?.body;
                // Enough that a secret at the edge of what is shown is still whole.
                let room = (2 * MAX_TEXT).saturating_sub(body.len());
                body.extend_from_slice(&bytes.0[..bytes.0.len().min(room)]);
            }
            JournalEntry::Finished { call, time, result, usage } => {
                self.finish(*call, *time, result, *usage)?
            }
            JournalEntry::Readings(_)
            | JournalEntry::Rewound
            | JournalEntry::Bookmark(_)
            | JournalEntry::Full => {}
        }
        Some(())
    }

    fn call(&mut self, number: u32) -> Option<&mut CallView> {
        self.calls.get_mut(*self.indexes.get(&number)?)
    }

    fn start(&mut self, start: &CallStart) {
        let request = start.request.as_ref().map(|request| request.restore(&self.last_model_request));
        let shown = request.as_deref().map(|request| self.shown(request));
        if start.kind == CallKind::Llm {
            self.last_model_request = request.unwrap_or_default();
        }
        self.text_size += shown.as_ref().map_or(0, String::len);
        self.indexes.insert(start.call, self.calls.len());
        self.calls.push(CallView {
            kind: start.kind,
            target: self.shown(&start.target),
            started_at: start.time,
            millis: None,
            outcome: "pending",
            status: None,
            usage: None,
            request: shown,
            response: None,
            body: Vec::new(),
        });
        while self.text_size > MAX_ALL_TEXTS
            && let Some(earliest) = self.calls.get_mut(self.first_with_text)
        {
            let texts = [earliest.request.take(), earliest.response.take()];
            self.text_size = self.text_size.saturating_sub(texts.iter().flatten().map(String::len).sum());
            self.first_with_text += 1;
        }
    }

    fn finish(
        &mut self,
        number: u32,
        time: u64,
        result: &Result<Json, CallError>,
        usage: Option<Usage>,
    ) -> Option<()> {
        let body = std::mem::take(&mut self.call(number)?.body);
        let kind = self.call(number)?.kind;
        let (outcome, response) = match result {
            Ok(value) if value.as_str() == "null" => {
                ("ok", String::from_utf8_lossy(&body[..body.len().min(2 * MAX_TEXT)]).into())
            }
            Ok(value) => ("ok", text_of_parts(kind, value).unwrap_or_else(|| value.text())),
            Err(CallError::Denied(why)) => ("denied", why.clone()),
            Err(CallError::NotFound(why)) => ("not-found", why.clone()),
            Err(CallError::OverLimit(why)) => ("over-limit", why.clone()),
            Err(CallError::TimedOut(why) | CallError::Failed(why)) => ("failed", why.clone()),
        };
        let response = self.shown(&response);
        self.text_size += response.len();
        let call = self.call(number)?;
        call.millis = Some(time.saturating_sub(call.started_at));
        call.outcome = outcome;
        call.usage = usage.and_then(UsageView::of);
        call.response = Some(response).filter(|text| !text.is_empty());
        Some(())
    }

    fn shown(&self, text: &str) -> String {
        let hidden = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
        shorten(&hidden, MAX_TEXT).into_owned()
    }
}

/// An answer, or a child's result or question, as a person would read it.
fn text_of_parts(kind: CallKind, value: &Json) -> Option<String> {
    let parts: Vec<Part> = match kind {
        CallKind::Ask => value.read()?,
        CallKind::Agent => value.field("completed").or_else(|| value.field("asked"))?,
        _ => return None,
    };
    Some(joined_text(&parts).into_owned())
}
