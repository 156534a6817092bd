//! Between the model and the WIT's types. What comes from a guest is checked here.

use std::collections::HashSet;

use serde::Serialize;

use super::bindings::types as wit;
use crate::model::text::quoted;
use crate::model::{Author, Card, Content, ErrorCode, Failure, Json, Message, Outcome, Part, Record, Skill};

const MAX_CARD: usize = 1 << 20;
const MAX_SKILLS: usize = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskExtra<'a> {
    caller: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_task_id: Option<&'a str>,
}

/// Adds the fields of the object `more` to the object `own`.
fn merged(mut own: String, more: Option<&Json>) -> String {
    if let Some(fields) = more.and_then(|more| more.as_str().strip_prefix('{')).filter(|rest| *rest != "}") {
        own.pop();
        own.extend([",", fields]);
    }
    own
}

pub fn task_to_guest(record: &Record, messages: usize) -> wit::Task {
    let Record { summary, work, .. } = record;
    let (input, history) = match work.messages[..messages].split_last() {
        Some((last, earlier)) => (Some(last), earlier),
        None => (None, &[][..]),
    };
    let extra = TaskExtra {
        caller: &summary.caller,
        metadata: input.and_then(|input| input.metadata.as_ref()),
        parent_task_id: summary.parent_id.as_deref(),
    };
    wit::Task {
        id: summary.id.to_string(),
        context_id: summary.private_context(),
        method: work.method.to_string(),
        skill: work.skill.clone(),
        parts: input.map(|input| parts_to_guest(&input.parts)).unwrap_or_default(),
        history: history.iter().map(|message| message_to_guest(message)).collect(),
        extra: Some(merged(Json::of(&extra).into_string(), input.and_then(|input| input.envelope.as_ref()))),
    }
}

fn message_to_guest(message: &Message) -> wit::Message {
    wit::Message {
        role: match message.author {
            Author::User => wit::Role::User,
            Author::Agent => wit::Role::Agent,
        },
        parts: parts_to_guest(&message.parts),
        extra: message.metadata.as_ref().map(|metadata| format!(r#"{{"metadata":{}}}"#, metadata.as_str())),
    }
}

pub fn parts_to_guest(parts: &[Part]) -> Vec<wit::Part> {
    let convert = |part: &Part| wit::Part {
        content: match &part.content {
            Content::Text(text) => wit::Content::Text(text.clone()),
            Content::Data(json) => wit::Content::Data(json.as_str().into()),
            Content::Bytes(bytes) => wit::Content::Bytes(bytes.clone()),
            Content::Url(url) => wit::Content::Url(url.clone()),
        },
        media_type: part.media_type.clone(),
        name: part.name.clone(),
        extra: part.extra.as_ref().map(|extra| extra.as_str().into()),
    };
    parts.iter().map(convert).collect()
}

pub fn card_to_guest(card: &Card) -> wit::AgentCard {
    let text = |json: &Option<Json>| json.as_ref().map(|json| json.as_str().to_owned());
    let skill = |skill: &Skill| wit::Skill {
        id: skill.id.clone(),
        name: skill.name.clone(),
        description: skill.description.clone(),
        tags: skill.tags.clone(),
        examples: skill.examples.clone(),
        input_schema: text(&skill.input_schema),
        output_schema: text(&skill.output_schema),
        extra: text(&skill.extra),
    };
    wit::AgentCard {
        description: card.description.clone(),
        version: card.version.clone(),
        skills: card.skills.iter().map(skill).collect(),
        extra: text(&card.extra),
    }
}

pub fn invalid(what: &str, why: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorCode::AgentError, format!("the agent sent invalid JSON as {what}: {why}"))
}

fn json(text: String, what: &str) -> Result<Json, Failure> {
    Json::parse(text).map_err(|error| invalid(what, error))
}

fn object(text: Option<String>, what: &str) -> Result<Option<Json>, Failure> {
    match text.map(|text| json(text, what)).transpose()? {
        Some(json) if !json.is_object() => Err(invalid(what, "it must be an object")),
        json => Ok(json),
    }
}

pub fn part_from_guest(part: wit::Part) -> Result<Part, Failure> {
    let content = match part.content {
        wit::Content::Text(text) => Content::Text(text),
        wit::Content::Data(text) => Content::Data(json(text, "a data part")?),
        wit::Content::Bytes(bytes) => Content::Bytes(bytes),
        wit::Content::Url(url) => Content::Url(url),
    };
    Ok(Part {
        content,
        media_type: part.media_type,
        name: part.name,
        extra: object(part.extra, "a part's `extra`")?,
    })
}

pub fn parts_from_guest(parts: Vec<wit::Part>) -> Result<Vec<Part>, Failure> {
    parts.into_iter().map(part_from_guest).collect()
}

pub fn outcome_from_guest(outcome: Result<wit::Outcome, String>) -> Result<Outcome, Failure> {
    match outcome {
        Ok(wit::Outcome::Completed(parts)) => parts_from_guest(parts).map(Outcome::Completed),
        Ok(wit::Outcome::InputRequired(parts)) => parts_from_guest(parts).map(Outcome::InputRequired),
        Ok(wit::Outcome::Rejected(why)) => Err(Failure::new(ErrorCode::Rejected, why)),
        Err(text) => Err(Failure::new(ErrorCode::AgentError, text)),
    }
}

pub fn card_from_guest(card: wit::AgentCard) -> Result<Card, Failure> {
    let refuse = |text: String| Err(Failure::new(ErrorCode::AgentError, text));
    if card.skills.len() > MAX_SKILLS || card_size(&card) > MAX_CARD {
        return refuse(format!("a card may be 1MiB at most, with up to {MAX_SKILLS} skills"));
    }
    let mut ids = HashSet::new();
    for skill in &card.skills {
        let is_duplicate = !ids.insert(&skill.id);
        if skill.id.is_empty() || is_duplicate {
            return refuse(format!("the skill id {} is empty or used twice", quoted(&skill.id)));
        }
    }
    let skills = card.skills.into_iter().map(skill_from_guest).collect::<Result<_, _>>()?;
    Card::new(card.description, card.version, skills, object(card.extra, "the card's `extra`")?)
        .or_else(refuse)
}

fn skill_from_guest(skill: wit::Skill) -> Result<Skill, Failure> {
    let field = |text, name: &str| object(text, &format!("the {name} of the skill {}", quoted(&skill.id)));
    Ok(Skill {
        input_schema: field(skill.input_schema, "input schema")?,
        output_schema: field(skill.output_schema, "output schema")?,
        extra: field(skill.extra, "`extra`")?,
        id: skill.id,
        name: skill.name,
        description: skill.description,
        tags: skill.tags,
        examples: skill.examples,
    })
}

fn card_size(card: &wit::AgentCard) -> usize {
    let skills = card.skills.iter().flat_map(|skill| {
        let optional = [&skill.input_schema, &skill.output_schema, &skill.extra].into_iter().flatten();
        [&skill.id, &skill.name, &skill.description]
            .into_iter()
            .chain(&skill.tags)
            .chain(&skill.examples)
            .chain(optional)
    });
    let texts = [&card.description, &card.version].into_iter().chain(&card.extra).chain(skills);
    texts.map(|text| size_of::<String>() + text.len()).sum()
}
