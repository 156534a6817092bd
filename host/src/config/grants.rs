//! What an agent may reach: the `[allow]` and `[[secrets]]` tables of `NAME.toml`.

use std::path::{Path, PathBuf};

use hyper::header::HeaderName;
use serde::{Deserialize, Deserializer, de::Error};
use wildmatch::WildMatch;

use super::Origin;
use super::secrets::{SecretSource, Variable};
use crate::model::text::quoted;
use crate::model::topic::Filter;

const NO_SOURCE: &str = "each of [[secrets]] needs either `env` or `file`, and not both";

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
    pub env: Option<Variable>,
    pub file: Option<PathBuf>,
}

impl Secret {
    pub fn read(&self) -> Result<String, String> {
        SecretSource::of(&self.env, &self.file).ok_or(NO_SOURCE)?.read()
    }

    /// Resolves `file` against `settings_folder`.
    pub(super) fn resolve(&mut self, settings_folder: &Path) -> Result<(), String> {
        if self.env.is_some() == self.file.is_some() {
            return Err(NO_SOURCE.into());
        }
        self.file = self.file.take().map(|file| settings_folder.join(file));
        Ok(())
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

pub(super) fn patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<WildMatch>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.iter().map(|pattern| WildMatch::new(pattern)).collect())
}

fn header_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderName, D::Error> {
    let name = String::deserialize(deserializer)?.trim().parse();
    name.map_err(|_| D::Error::custom("expected a header's name alone, like \"Authorization\""))
}
