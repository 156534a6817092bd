//! What the agents offer, under the names that a client sees. An entry that a client couldn't read
//! is left out, so that no agent spoils the list for the others.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use super::fault::Result;
use super::server::{Call, Server};
use super::tools;
use crate::gateway::Listed;
use crate::model::{Digest, Json};
use crate::wire::object;

const PAGE: usize = 200;
const MAX_PAGE_SIZE: usize = 4 << 20;
const MAX_NAME: usize = 64;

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
    size: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Vec<Argument>>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Argument {
    pub name: String,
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

impl Server {
    pub async fn agents(&self) -> Result<Vec<Listed>> {
        let mut agents = match &self.agent {
            Some(agent) => vec![self.gateway.describe(&self.caller, agent).await?],
            None => self.gateway.agents(&self.caller).await,
        };
        agents.retain(Listed::takes_tasks);
        Ok(agents)
    }

    /// A name that every client takes. One that has to change gets a hash, which keeps it unique.
    pub fn public_name(&self, agent: &str, own: &str) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let name = if self.agent.is_some() { own.to_owned() } else { format!("{agent}__{own}") };
        let splits_back = self.agent.is_some() || !(agent.ends_with('_') || agent.contains("__"));
        if splits_back && name.len() <= MAX_NAME && name.chars().all(is_plain) {
            return name;
        }
        let start: String =
            name.chars().map(|c| if is_plain(c) { c } else { '_' }).take(MAX_NAME - 9).collect();
        format!("{start}_{:.8}", Digest::of(format!("{agent}\n{own}").as_bytes()).to_string())
    }

    /// `kind` is the card's field. What two agents claim belongs to neither.
    pub async fn entries(&self, kind: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for agent in self.agents().await? {
            for mut offer in
                agent.card().further::<Vec<Json>>(kind).iter().flatten().filter_map(Json::read::<Offer>)
            {
                let key = match kind {
                    "resources" => offer.uri.clone().filter(|uri| url::Url::parse(uri).is_ok()),
                    "resourceTemplates" => offer.uri_template.clone(),
                    _ => Some(self.public_name(agent.name(), &offer.name)).filter(|_| !offer.name.is_empty()),
                };
                let Some(key) = key else { continue };
                for text in
                    [&mut offer.name, &mut offer.description].into_iter().filter(|text| text.is_empty())
                {
                    text.clone_from(&key);
                }
                entries.push(Entry {
                    key,
                    agent: self.agent.as_deref().unwrap_or(agent.name()).into(),
                    offer,
                });
            }
            tokio::task::consume_budget().await;
        }
        let mut claims = HashMap::<String, usize>::new();
        entries.iter().for_each(|entry| *claims.entry(entry.key.clone()).or_default() += 1);
        entries.retain(|entry| claims[&entry.key] == 1);
        Ok(entries)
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
                    skills.iter().map(|it| (server.public_name(agent, &it.id), it))
                });
                return self.page("tools", all, |name, skill| tools::describe(name, skill, self.is_modern));
            }
        };
        let entries = server.entries(kind).await?.into_iter().map(|entry| (entry.key, entry.offer));
        self.page(kind, entries, |key, offer| {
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
