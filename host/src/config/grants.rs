//! What an agent may reach: the `[allow]` and `[[secrets]]` tables of `NAME.toml`.

use std::path::{Path, PathBuf};

use hyper::header::HeaderName;
use serde::{Deserialize, Deserializer, de::Error};
use wildmatch::WildMatch;

use super::Origin;
use crate::model::text::quoted;
use crate::model::topic::Filter;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    pub http: Vec<Origin>,
    #[serde(deserialize_with = "patterns")]
    pub agents: Vec<WildMatch>,
    pub publish: Vec<Filter>,
    /// Names of `[llm.NAME]` tables.
    #[serde(deserialize_with = "patterns")]
    pub llm: Vec<WildMatch>,
    pub dirs: Vec<Dir>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Dir {
    pub host: PathBuf,
    /// Where the agent sees it.
    pub guest: String,
    #[serde(default)]
    pub write: bool,
}

/// A header that the host adds to requests for one origin. The agent never sees its value.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub origin: Origin,
    #[serde(deserialize_with = "header_name")]
    pub header: HeaderName,
    pub env: Variable,
}

/// The name of an environment variable that holds a secret.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Variable(String);

impl TryFrom<String> for Variable {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err("expected the name of an environment variable, like \"API_KEY\", not its value");
        }
        Ok(Self(name))
    }
}

impl Variable {
    pub fn read(&self) -> Result<String, String> {
        let value = std::env::var(&self.0).unwrap_or_default();
        match value.trim() {
            "" => Err(format!("the variable {} is not set; set it where the gateway starts", self.0)),
            value if value.contains(char::is_control) => {
                Err(format!("the variable {} must be one line", self.0))
            }
            value => Ok(value.to_owned()),
        }
    }
}

impl Dir {
    /// Resolves `host` against `settings_folder`. Refuses a folder that contains the
    /// agent's own settings.
    pub(super) fn resolve(&mut self, settings_folder: &Path) -> Result<(), String> {
        let named = quoted(&self.host.to_string_lossy());
        let base = Path::new(".").join(settings_folder);
        let found = base.join(&self.host).canonicalize().ok().filter(|path| path.is_dir());
        self.host = found.ok_or_else(|| {
            format!("`allow.dirs` names {named}, which is not a folder; paths start from this file's folder")
        })?;
        let base = base.canonicalize().map_err(|error| format!("can't find this file's folder: {error}"))?;
        if !base.starts_with(&self.host) {
            return Ok(());
        }
        let risk = match self.write {
            true => format!("writing to {named} would let the agent change its own grants"),
            false => format!("reading {named} would show the agent the other agents' code and settings"),
        };
        Err(format!("{risk}; give it a folder of its own"))
    }
}

fn patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<WildMatch>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.iter().map(|pattern| WildMatch::new(pattern)).collect())
}

fn header_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderName, D::Error> {
    let name = String::deserialize(deserializer)?.trim().parse();
    name.map_err(|_| D::Error::custom("expected a header's name alone, like \"Authorization\""))
}
