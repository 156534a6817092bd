//! Tasks as EventMesh's REST wire shows them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use super::GATEWAY_ID;
use super::calls::UsageView;
use super::part::PartsOut;
use crate::model::{
    Approval, Content, ErrorCode, Json, Output, Page, Part, Record, State, Summary, TaskId, Wait, joined_text,
};

pub fn state_name(state: State) -> &'static str {
    match state {
        State::Submitted => "SUBMITTED",
        State::Working => "WORKING",
        State::InputRequired => "INPUT_REQUIRED",
        State::Completed => "COMPLETED",
        State::Failed | State::Rejected => "FAILED",
        State::Cancelled => "CANCELLED",
    }
}

/// The states that show under `names`, which has commas between them, in any letter case.
pub fn parse_states(names: &str) -> Result<Vec<State>, String> {
    let names = Vec::from_iter(names.split(',').map(|name| name.trim().replace('-', "_").to_uppercase()));
    if !names.iter().all(|name| State::ALL.into_iter().any(|state| state_name(state) == name)) {
        return Err("state must be SUBMITTED, WORKING, INPUT_REQUIRED, COMPLETED, FAILED or CANCELLED".into());
    }
    Ok(State::ALL.into_iter().filter(|state| names.iter().any(|name| name == state_name(*state))).collect())
}

/// What a record holds beyond its text.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Details<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_code: Option<ErrorCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<PartsOut<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<ArtifactView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a BTreeMap<String, Json>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_output: Option<Box<PartialOutput<'a>>>,
}

/// What a failed or cancelled task had sent.
#[derive(Serialize)]
pub struct PartialOutput<'a> {
    text: Cow<'a, str>,
    #[serde(flatten)]
    details: Details<'a>,
}

impl<'a> PartialOutput<'a> {
    pub fn of(record: &'a Record) -> Option<Self> {
        let output = record.work.partial_output.as_deref()?;
        Some(Self { text: joined_text(&output.parts), details: Details::of_output(output, &output.parts) })
    }
}

#[derive(Serialize)]
struct ArtifactView<'a> {
    name: &'a str,
    parts: PartsOut<'a>,
}

impl<'a> Details<'a> {
    fn of_summary(task: &'a Summary) -> Self {
        let failure = task.failure.as_ref();
        Self {
            error: failure.map(|failure| &*failure.text),
            error_code: failure.map(|failure| failure.code),
            ..Self::default()
        }
    }

    fn of_parts(parts: &'a [Part]) -> Self {
        let all_text = parts.iter().all(|part| matches!(part.content, Content::Text(_)));
        Self { parts: (!all_text).then_some(PartsOut(parts)), ..Self::default() }
    }

    fn of(record: &'a Record) -> Self {
        if has_reply(record) {
            return Self::of_output(&record.work.output, record.reply());
        }
        Self { partial_output: PartialOutput::of(record).map(Box::new), ..Self::of_summary(&record.summary) }
    }

    fn of_output(output: &'a Output, parts: &'a [Part]) -> Self {
        Self {
            artifacts: output
                .artifacts
                .iter()
                .map(|a| ArtifactView { name: &a.name, parts: PartsOut(&a.parts) })
                .collect(),
            metadata: Some(&output.metadata).filter(|metadata| !metadata.is_empty()),
            ..Self::of_parts(parts)
        }
    }
}

fn has_reply(record: &Record) -> bool {
    matches!(record.summary.state, State::Completed | State::InputRequired)
}

/// The answer to a sync call.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply<'a> {
    task_id: TaskId,
    state: &'static str,
    data: Cow<'a, str>,
    #[serde(flatten)]
    details: Details<'a>,
}

impl<'a> Reply<'a> {
    pub fn of(record: &'a Record) -> Self {
        let Summary { id, state, .. } = record.summary;
        Self {
            task_id: id,
            state: state_name(state),
            data: joined_text(record.reply()),
            details: Details::of(record),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordView<'a> {
    task_id: TaskId,
    state: &'static str,
    target_agent: &'a str,
    gateway_id: &'static str,
    parent_task_id: Option<&'a str>,
    created_at: u64,
    updated_at: u64,
    context_id: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<UsageView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<&'static str>,
    /// When its sleep ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    sleeps_until: Option<u64>,
    #[serde(flatten)]
    details: Details<'a>,
}

impl<'a> RecordView<'a> {
    /// Without the result.
    pub fn of_summary(task: &'a Summary) -> Self {
        Self {
            task_id: task.id,
            state: state_name(task.state),
            target_agent: &task.agent,
            gateway_id: GATEWAY_ID,
            parent_task_id: task.parent_id.as_deref(),
            created_at: task.created_at,
            updated_at: task.updated_at,
            context_id: task.context(),
            result: None,
            usage: None,
            approval: None,
            sleeps_until: None,
            details: Details::of_summary(task),
        }
    }

    pub fn of(record: &'a Record) -> Self {
        let result = has_reply(record).then(|| joined_text(record.reply()));
        let approval = match record.work.approval.as_deref() {
            Some(Approval::Decided(decision)) => Some(if decision.approves { "approved" } else { "denied" }),
            _ => record.awaits_approval().then_some("pending"),
        };
        let sleeps_until = match record.work.wait {
            Some(Wait::Sleep { until, .. }) => Some(until),
            _ => None,
        };
        let usage = UsageView::of(record.work.usage.all());
        Self {
            result,
            usage,
            approval,
            sleeps_until,
            details: Details::of(record),
            ..Self::of_summary(&record.summary)
        }
    }
}

/// A task that waits for approval, with the very arguments that it would start on.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalView<'a> {
    task_id: TaskId,
    agent: &'a str,
    skill: Option<&'a str>,
    caller: &'a str,
    created_at: u64,
    parts: PartsOut<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a Json>,
}

impl<'a> ApprovalView<'a> {
    pub fn of(record: &'a Record) -> Self {
        let request = record.work.messages.first();
        Self {
            task_id: record.summary.id,
            agent: &record.summary.agent,
            skill: record.work.skill.as_deref(),
            caller: &record.summary.caller,
            created_at: record.summary.created_at,
            parts: PartsOut(request.map_or(&[], |request| &request.parts)),
            metadata: request.and_then(|request| request.metadata.as_ref()),
        }
    }
}

/// One frame of a task's stream.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Frame<'a> {
    task_id: TaskId,
    state: Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Cow<'a, str>>,
    kind: &'static str,
    #[serde(flatten)]
    details: Details<'a>,
}

impl<'a> Frame<'a> {
    /// `sent` is the result so far, which an ended task has in its record instead.
    pub fn snapshot(record: &'a Record, sent: &'a str) -> Self {
        let Summary { id, state, .. } = record.summary;
        let unfinished = || Self { data: Some(sent.into()), ..Self::status(id, None) };
        let frame = if state.is_final() { Self::end(record) } else { unfinished() };
        Self { state: state_name(state).into(), kind: "snapshot", ..frame }
    }

    pub fn status(task_id: TaskId, note: Option<&'a str>) -> Self {
        Self {
            task_id,
            state: "working".into(),
            data: note.map(Cow::Borrowed),
            kind: "status",
            details: Details::default(),
        }
    }

    pub fn chunk(task_id: TaskId, text: &'a str) -> Self {
        Self { kind: "chunk", ..Self::status(task_id, Some(text)) }
    }

    pub fn question(task_id: TaskId, parts: &'a [Part]) -> Self {
        Self {
            task_id,
            state: "input_required".into(),
            data: Some(joined_text(parts)),
            kind: "end",
            details: Details::of_parts(parts),
        }
    }

    pub fn end(record: &'a Record) -> Self {
        let Summary { id, state, failure, .. } = &record.summary;
        let data = failure
            .as_ref()
            .map_or_else(|| joined_text(record.reply()), |failure| Cow::Borrowed(&failure.text));
        let state = state_name(*state).to_lowercase().into();
        Self { task_id: *id, state, data: Some(data), kind: "end", details: Details::of(record) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageView<'a> {
    total: usize,
    count: usize,
    limit: usize,
    offset: usize,
    has_more: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    tasks: Vec<RecordView<'a>>,
}

impl<'a> PageView<'a> {
    pub fn new(page: &'a Page, limit: usize, offset: usize) -> Self {
        Self {
            total: page.total,
            count: page.tasks.len(),
            limit,
            offset,
            has_more: page.next.is_some(),
            next_cursor: page.next.map(|cursor| cursor.to_string()),
            tasks: page.tasks.iter().map(RecordView::of_summary).collect(),
        }
    }
}
