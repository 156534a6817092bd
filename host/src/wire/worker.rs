//! What a remote agent is sent, and what it answers.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::content::BlockIn;
use super::jsonrpc::Request;
use super::part::PartsOut;
use super::{PartsIn, message_part, read_object};
use crate::model::{
    Artifact, Author, ErrorCode, Failure, Json, Outcome, Part, Record, TaskId, Trace, joined_text,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    task_id: TaskId,
    context_id: String,
    caller: &'a str,
    message: Cow<'a, str>,
    parts: PartsOut<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skill: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra: Option<&'a Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    history: Vec<HistoryMessage<'a>>,
    #[serde(flatten)]
    trace: Option<&'a Trace>,
}

#[derive(Serialize)]
struct HistoryMessage<'a> {
    role: &'static str,
    parts: PartsOut<'a>,
}

pub fn assignment(id: &str, record: &Record) -> String {
    let Record { summary, work, .. } = record;
    let (input, history) =
        work.messages.split_last().map_or((None, &[][..]), |(last, rest)| (Some(last), rest));
    let parts = input.map_or(&[][..], |input| &input.parts);
    let role = |author| if author == Author::User { "ROLE_USER" } else { "ROLE_AGENT" };
    let params = Params {
        task_id: summary.id,
        context_id: summary.private_context(),
        caller: &summary.caller,
        message: joined_text(parts),
        parts: PartsOut(parts),
        skill: work.skill.as_deref(),
        trace: record.trace(),
        metadata: input.and_then(|input| input.metadata.as_ref()),
        extra: input.and_then(|input| input.envelope.as_ref()),
        history: history
            .iter()
            .map(|it| HistoryMessage { role: role(it.author), parts: PartsOut(&it.parts) })
            .collect(),
    };
    Request { id: Some(Json::of(id)), method: work.method.to_string(), params: Some(Json::of(&params)) }
        .to_text()
}

pub struct Answer {
    pub outcome: Result<Outcome, Failure>,
    pub artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
struct Explicit {
    parts: Option<PartsIn>,
    artifacts: Option<Vec<ArtifactIn>>,
}

#[derive(Deserialize)]
struct ArtifactIn {
    name: Option<String>,
    parts: PartsIn,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    content: Vec<BlockIn>,
    is_error: Option<bool>,
}

/// Reads a worker's `result` or `error`.
pub fn answer(response: Result<Json, Json>) -> Result<Answer, String> {
    let plain = |outcome| Ok(Answer { outcome, artifacts: Vec::new() });
    let failed = |text: &str| plain(Err(Failure::new(ErrorCode::AgentError, text)));
    let result = match response {
        Ok(result) => result,
        Err(error) => return failed(&error.field("message").unwrap_or_else(|| error.text())),
    };
    let kind = result.field::<String>("outcome");
    if let Some(kind @ ("completed" | "input-required" | "rejected")) = kind.as_deref() {
        let Explicit { parts, artifacts } =
            read_object(result.as_str()).map_err(|why| format!("result.{why}"))?;
        let parts = parts.map(|parts| parts.0).unwrap_or_default();
        let outcome = match kind {
            "completed" => Ok(Outcome::Completed(parts)),
            "input-required" => Ok(Outcome::InputRequired(parts)),
            _ => Err(Failure::new(ErrorCode::Rejected, joined_text(&parts))),
        };
        let artifact = |it: ArtifactIn| Artifact { name: it.name.unwrap_or_default(), parts: it.parts.0 };
        return Ok(Answer { outcome, artifacts: artifacts.into_iter().flatten().map(artifact).collect() });
    }
    if let Ok(ToolResult { content, is_error }) = read_object(result.as_str())
        && let Ok(parts) = content.into_iter().map(Part::try_from).collect::<Result<Vec<_>, _>>()
    {
        return if is_error == Some(true) {
            failed(&joined_text(&parts))
        } else {
            plain(Ok(Outcome::Completed(parts)))
        };
    }
    let parts = if result.as_str() == "null" { Vec::new() } else { vec![message_part(Some(result))?] };
    plain(Ok(Outcome::Completed(parts)))
}
