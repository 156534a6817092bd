//! All that is known of one task, for the console and for whoever is on call.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde::Serialize;

use super::RecordView;
use super::calls::{CallView, Calls};
use super::part::PartsOut;
use crate::model::{
    AgentLog, Approval, Author, Json, Line, Message, Record, State, Step, Summary, joined_text,
};

static NO_LINES: VecDeque<Line> = VecDeque::new();

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DetailsView<'a> {
    task: RecordView<'a>,
    caller: &'a str,
    method: &'a str,
    skill: Option<&'a str>,
    trace_id: Option<String>,
    messages: Vec<MessageView<'a>>,
    timeline: Vec<TimelineEntry<'a>>,
    logs: Option<&'a VecDeque<Line>>,
    logs_dropped: usize,
    calls: Option<&'a [CallView]>,
    /// Whether the journal has reached its limit, so that later calls are missing and no turn can resume.
    journal_full: bool,
    children: Vec<RecordView<'a>>,
    more_children: bool,
}

#[derive(Serialize)]
struct MessageView<'a> {
    role: &'static str,
    text: Cow<'a, str>,
    parts: PartsOut<'a>,
}

#[derive(Serialize)]
struct TimelineEntry<'a> {
    time: u64,
    event: Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    /// Who answered or decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<&'a str>,
}

impl<'a> DetailsView<'a> {
    pub fn new(record: &'a Record, agent_log: Option<&'a AgentLog>, shows_logs: bool) -> Self {
        let message = |message: &'a std::sync::Arc<Message>| MessageView {
            role: if message.author == Author::User { "user" } else { "agent" },
            text: joined_text(&message.parts),
            parts: PartsOut(&message.parts),
        };
        let logs = agent_log.filter(|_| shows_logs).map(|agent_log| &agent_log.logs);
        Self {
            task: RecordView::of(record),
            caller: &record.summary.caller,
            method: &record.work.method,
            skill: record.work.skill.as_deref(),
            trace_id: record.trace().map(|trace| trace.span().trace_id().to_string()),
            messages: record.work.messages.iter().map(message).collect(),
            timeline: timeline(record, agent_log.map_or(&NO_LINES, |agent_log| &agent_log.statuses.lines)),
            logs: shows_logs.then(|| logs.map_or(&NO_LINES, |logs| &logs.lines)),
            logs_dropped: logs.map_or(0, |logs| logs.dropped),
            calls: None,
            journal_full: record.work.journal.is_full(),
            children: Vec::new(),
            more_children: false,
        }
    }

    pub fn with_calls(mut self, calls: Option<&'a Calls>) -> Self {
        self.calls = calls.map(|calls| &calls.calls[..]);
        self.journal_full |= calls.is_some_and(|calls| calls.is_full);
        self
    }

    pub fn with_children(self, children: &'a [Summary], more_children: bool) -> Self {
        Self { children: children.iter().map(RecordView::of_summary).collect(), more_children, ..self }
    }
}

fn timeline<'a>(record: &'a Record, statuses: &'a VecDeque<Line>) -> Vec<TimelineEntry<'a>> {
    let task = &record.summary;
    let mut entries =
        vec![TimelineEntry { time: task.created_at, event: "submitted".into(), text: None, by: None }];
    let status = |line: &'a Line| TimelineEntry {
        time: line.time,
        event: "status".into(),
        text: Some(&line.text),
        by: None,
    };
    let mut statuses = statuses.iter().peekable();
    let mut answers = record.work.messages.iter().filter(|message| message.author == Author::User).skip(1);
    for (after, step) in &record.work.steps {
        let time = task.created_at + after;
        // If their times are equal, a status line comes after its turn's start and before its end.
        let is_earlier = |line: &&Line| {
            line.time < time || (line.time == time && matches!(step, Step::Asked | Step::Paused))
        };
        while let Some(line) = statuses.next_if(is_earlier) {
            entries.push(status(line));
        }
        let (by, text) = match (step, record.work.approval.as_deref()) {
            (Step::Answered, _) => (answers.next().and_then(|answer| answer.by.as_deref()), None),
            (Step::Approved | Step::Denied, Some(Approval::Decided(decision))) => {
                (Some(&*decision.by), decision.reason.as_deref())
            }
            _ => (None, None),
        };
        entries.push(TimelineEntry { time, event: Json::of(step).text().into(), text, by });
    }
    entries.extend(statuses.map(status));
    let event = match task.state {
        State::Completed => "completed",
        State::Failed => "failed",
        State::Rejected => "rejected",
        State::Cancelled => "cancelled",
        State::Submitted | State::Working | State::InputRequired => return entries,
    };
    let text = task.failure.as_ref().map(|failure| &*failure.text);
    entries.push(TimelineEntry { time: task.updated_at, event: event.into(), text, by: None });
    entries
}
