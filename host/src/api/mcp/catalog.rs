//! What the agents offer, under the names that a client sees. An entry that a client couldn't read
//! is logged and left out, so that no agent spoils the list for the others.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use super::declare;
use super::fault::{Fault, Result};
use super::operation::List;
use super::reply::Reply;
use super::server::{Call, Server};
use crate::gateway::Listed;
use crate::model::text::quoted;
use crate::model::{Digest, Json};
use crate::wire::read_object;

const PAGE: usize = 200;
const MAX_PAGE_SIZE: usize = 4 << 20;
const MAX_NAME: usize = 64;
/// The Cursor editor allows 60 characters for a tool's name and its server's name together.
const MAX_TOOL_NAME: usize = 52;
const HASH_LENGTH: usize = 8;

/// A resource, a template or a prompt, as a card declares it.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri_template: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Vec<Argument>>,
    #[serde(flatten)]
    extra: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Argument {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(default)]
    pub required: bool,
}

pub struct Entry {
    /// The URI, the template or the name by which a client asks for it.
    pub key: String,
    pub agent: String,
    pub offer: Offer,
}

/// A name that has to change gets a hash, which keeps it unique.
fn hashed(plain: &str, limit: usize, agent: &str, own: &str) -> String {
    let hash = Digest::of(format!("{agent}\n{own}").as_bytes()).to_string();
    let room = limit - "_".len() - HASH_LENGTH;
    format!("{plain:.room$}_{hash:.HASH_LENGTH$}")
}

impl Server {
    pub async fn agents(&self) -> Result<Vec<Listed>> {
        let mut agents = match &self.agent {
            Some(agent) => vec![self.gateway.describe(&self.caller, agent).await?],
            None => self.gateway.agents_once_started(&self.caller).await,
        };
        agents.retain(Listed::takes_tasks);
        Ok(agents)
    }

    /// A name that MCP allows.
    pub fn public_name(&self, agent: &str, own: &str) -> String {
        self.name_within(MAX_NAME, agent, own)
    }

    /// A name that every client and every model's API takes.
    pub fn tool_name(&self, agent: &str, own: &str) -> String {
        let name = self.name_within(MAX_TOOL_NAME, agent, own);
        if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return name;
        }
        hashed(&format!("t{name}"), MAX_TOOL_NAME, agent, own)
    }

    fn name_within(&self, limit: usize, agent: &str, own: &str) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let name = if self.agent.is_some() { own.to_owned() } else { format!("{agent}__{own}") };
        let is_unambiguous = self.agent.is_some() || !(agent.ends_with('_') || agent.contains("__"));
        if is_unambiguous && name.len() <= limit && name.chars().all(is_plain) {
            return name;
        }
        hashed(&name.replace(|c| !is_plain(c), "_"), limit, agent, own)
    }

    /// The list's entries. A key that is declared more than once is left out altogether.
    pub async fn entries(&self, list: List) -> Result<Vec<Entry>> {
        self.collect_entries(list, |_, _| {}).await
    }

    /// Calls `left_out` with the agent's name and the reason for each entry that is left out.
    async fn collect_entries(&self, list: List, left_out: impl Fn(&str, &str)) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for agent in self.agents().await? {
            for declared in agent.card().extra_field::<Vec<Json>>(list.field()).iter().flatten() {
                match self.entry(list, agent.name(), declared) {
                    Ok(entry) => entries.push(entry),
                    Err(why) => left_out(agent.name(), &why),
                }
            }
            tokio::task::consume_budget().await;
        }
        let mut claims = HashMap::<String, usize>::new();
        for entry in &entries {
            *claims.entry(entry.key.clone()).or_default() += 1;
        }
        let (unique, shared): (Vec<_>, _) = entries.into_iter().partition(|entry| claims[&entry.key] == 1);
        for entry in shared {
            left_out(&entry.agent, &format!("{} is declared more than once", quoted(&entry.key)));
        }
        Ok(unique)
    }

    fn entry(&self, list: List, agent: &str, declared: &Json) -> std::result::Result<Entry, String> {
        let mut offer: Offer = read_object(declared.as_str())?;
        let key = match list {
            List::Resources => offer
                .uri
                .clone()
                .filter(|uri| url::Url::parse(uri).is_ok())
                .ok_or("it needs a valid `uri`")?,
            List::Templates => offer.uri_template.clone().ok_or("it needs a `uriTemplate`")?,
            _ if offer.name.is_empty() => return Err("it needs a `name`".into()),
            _ => self.public_name(agent, &offer.name),
        };
        for text in [&mut offer.name, &mut offer.description].into_iter().filter(|text| text.is_empty()) {
            text.clone_from(&key);
        }
        Ok(Entry { key, agent: self.agent.as_deref().unwrap_or(agent).into(), offer })
    }
}

impl Call<'_> {
    pub async fn list(&self, list: List, cursor: Option<&str>) -> Result<Reply> {
        if list == List::Tools {
            return self.list_tools(cursor).await;
        }
        let warn = |agent: &str, why: &str| {
            tracing::warn!(agent, why, "an entry is left out of MCP's {}", list.field());
        };
        let entries = self.server.collect_entries(list, warn).await?;
        let entries = entries.into_iter().map(|entry| (entry.key, entry.offer));
        page(list, cursor, entries, |key, mut offer| {
            offer.extra = declare::decorations(key, offer.extra);
            if list == List::Prompts {
                offer.name = key.into();
            }
            Json::of(&offer)
        })
    }

    async fn list_tools(&self, cursor: Option<&str>) -> Result<Reply> {
        let agents = self.server.agents().await?;
        let skills: Vec<_> = agents.iter().map(|agent| (agent.name(), agent.card().tools())).collect();
        let tools = skills.iter().flat_map(|(agent, skills)| {
            skills.iter().map(|skill| (self.server.tool_name(agent, &skill.id), skill))
        });
        page(List::Tools, cursor, tools, |name, skill| declare::tool(name, skill, self.is_modern))
    }
}

/// A cursor names the entry that its page starts with.
fn page<T>(
    list: List,
    cursor: Option<&str>,
    all: impl Iterator<Item = (String, T)>,
    show: impl Fn(&str, T) -> Json,
) -> Result<Reply> {
    let cursor_of = |key: &str| BASE64_URL_SAFE_NO_PAD.encode(key);
    let mut rest =
        all.skip_while(|(key, _)| cursor.is_some_and(|cursor| cursor != cursor_of(key))).peekable();
    if cursor.is_some() && rest.peek().is_none() {
        return Err(Fault::params(
            "the cursor is not one of this list's, or the list has changed; start again",
        ));
    }
    let mut entries = Vec::new();
    let mut size = 0;
    while let Some((key, entry)) = rest.next_if(|_| entries.len() < PAGE && size < MAX_PAGE_SIZE) {
        let shown = show(&key, entry);
        size += shown.as_str().len();
        entries.push(shown);
    }
    Ok(Reply::Page { list, entries, next_cursor: rest.next().map(|(key, _)| cursor_of(&key)) })
}
