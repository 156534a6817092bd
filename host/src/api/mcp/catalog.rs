//! What the agents offer, under the names that a client sees. An entry that a client couldn't read
//! is logged and left out, so that no agent spoils the list for the others.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use super::declare;
use super::fault::Result;
use super::server::{Call, Server};
use crate::gateway::Listed;
use crate::model::text::quoted;
use crate::model::{Digest, Json};
use crate::wire::{object, read_object};

const PAGE: usize = 200;
const MAX_PAGE_SIZE: usize = 4 << 20;
const MAX_NAME: usize = 64;
/// Cursor allows 60 for a tool's name and its server's together.
const MAX_TOOL_NAME: usize = 52;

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
    further: serde_json::Map<String, serde_json::Value>,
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
    format!("{plain:.room$}_{hash:.8}", room = limit - 9)
}

impl Server {
    pub async fn agents(&self) -> Result<Vec<Listed>> {
        let mut agents = match &self.agent {
            Some(agent) => vec![self.gateway.describe(&self.caller, agent).await?],
            None => self.gateway.agents(&self.caller).await,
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
        let splits_back = self.agent.is_some() || !(agent.ends_with('_') || agent.contains("__"));
        if splits_back && name.len() <= limit && name.chars().all(is_plain) {
            return name;
        }
        hashed(&name.replace(|c| !is_plain(c), "_"), limit, agent, own)
    }

    /// `kind` is the card's field. What two agents claim belongs to neither.
    pub async fn entries(&self, kind: &str) -> Result<Vec<Entry>> {
        self.entries_but(kind, |_, _| {}).await
    }

    /// `left_out` is told of the agent of each entry that is, and why.
    async fn entries_but(&self, kind: &str, left_out: impl Fn(&str, &str)) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for agent in self.agents().await? {
            for declared in agent.card().further::<Vec<Json>>(kind).iter().flatten() {
                match self.entry(kind, agent.name(), declared) {
                    Ok(entry) => entries.push(entry),
                    Err(why) => left_out(agent.name(), &why),
                }
            }
            tokio::task::consume_budget().await;
        }
        let mut claims = HashMap::<String, usize>::new();
        entries.iter().for_each(|entry| *claims.entry(entry.key.clone()).or_default() += 1);
        let (unique, shared): (Vec<_>, _) = entries.into_iter().partition(|entry| claims[&entry.key] == 1);
        for entry in shared {
            left_out(&entry.agent, &format!("{} is declared more than once", quoted(&entry.key)));
        }
        Ok(unique)
    }

    fn entry(&self, kind: &str, agent: &str, declared: &Json) -> std::result::Result<Entry, String> {
        let mut offer: Offer = read_object(declared.as_str())?;
        let key = match kind {
            "resources" => offer
                .uri
                .clone()
                .filter(|uri| url::Url::parse(uri).is_ok())
                .ok_or("it needs a valid `uri`")?,
            "resourceTemplates" => offer.uri_template.clone().ok_or("it needs a `uriTemplate`")?,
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
    pub async fn list(&self, method: &str) -> Result<Json> {
        let server = self.server;
        let kind = match method {
            "resources/list" => "resources",
            "resources/templates/list" => "resourceTemplates",
            "prompts/list" => "prompts",
            _ => {
                let agents = server.agents().await?;
                let skills: Vec<_> =
                    agents.iter().map(|agent| (agent.name(), agent.card().tools())).collect();
                let all = skills.iter().flat_map(|(agent, skills)| {
                    skills.iter().map(|it| (server.tool_name(agent, &it.id), it))
                });
                return self.page("tools", all, |name, skill| declare::tool(name, skill, self.is_modern));
            }
        };
        let warn =
            |agent: &str, why: &str| tracing::warn!(agent, why, "an entry is left out of MCP's {kind}");
        let entries = server.entries_but(kind, warn).await?.into_iter().map(|entry| (entry.key, entry.offer));
        self.page(kind, entries, |key, offer| {
            let offer = Offer { further: declare::decorations(key, offer.further), ..offer };
            Json::of(&if kind == "prompts" { Offer { name: key.into(), ..offer } } else { offer })
        })
    }

    /// A cursor names the entry that its page starts with.
    fn page<T>(
        &self,
        field: &'static str,
        all: impl Iterator<Item = (String, T)>,
        show: impl Fn(&str, T) -> Json,
    ) -> Result<Json> {
        let (cursor, name) = (self.params.cursor.as_deref().filter(|it| !it.is_empty()), |key: &str| {
            BASE64_URL_SAFE_NO_PAD.encode(key)
        });
        let mut rest = all.skip_while(|(key, _)| cursor.is_some_and(|cursor| cursor != name(key))).peekable();
        if cursor.is_some() && rest.peek().is_none() {
            return Err("the cursor is not one of this list's, or the list has changed; start again"
                .to_owned()
                .into());
        }
        let (mut page, mut size) = (Vec::new(), 0);
        while let Some((key, entry)) = rest.next_if(|_| page.len() < PAGE && size < MAX_PAGE_SIZE) {
            size += page.push_mut(show(&key, entry)).as_str().len();
        }
        Ok(self.cacheable(
            object().put(field, page).maybe("nextCursor", rest.next().map(|(key, _)| name(&key))),
            None,
        ))
    }
}
