//! What MCP clients read by its URI.

use percent_encoding::percent_decode_str;
use serde_json::Map;

use crate::agent::Run;
use crate::arguments::Arguments;
use crate::card::without_blanks;
use crate::{Part, Result, Stop, Task, Value, json};

/// What `#[resource]` makes of a function. An empty text is one that was left out.
pub struct ResourceDefinition {
    pub uri: &'static str,
    pub pattern: &'static [Piece],
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub media_type: &'static str,
    pub run: Run,
}

pub enum Piece {
    Literal(&'static str),
    /// A variable that ends before any `/`, `?` or `#`.
    Segment(&'static str),
    Path(&'static str),
}

impl ResourceDefinition {
    pub(crate) fn is_template(&self) -> bool {
        self.pattern.len() > 1
    }

    pub(crate) fn describe(&self) -> Value {
        let Self { uri, name, title, description, media_type, .. } = self;
        let key = if self.is_template() { "uriTemplate" } else { "uri" };
        without_blanks(
            json!({ key: uri, "name": name, "title": title, "description": description, "mimeType": media_type }),
        )
    }
}

/// Answers `resources/read`. A fixed URI comes before any template.
pub(crate) fn read(resources: &[ResourceDefinition], task: &Task) -> Result<Vec<Part>> {
    let params = task.params();
    let uri = params["uri"].as_str().unwrap_or_default();
    let matches = resources.iter().filter_map(|resource| Some((resource, variables(resource.pattern, uri)?)));
    let Some((resource, variables)) = matches.min_by_key(|(resource, _)| resource.is_template()) else {
        let known: Vec<&str> = resources.iter().map(|resource| resource.uri).collect();
        let known = known.join(", ");
        return Err(Stop::Reject(format!(
            "there is no resource `{uri}`; this agent's resources are: {known}"
        )));
    };
    let mut parts = (resource.run)(task, &Arguments::Texts(variables))?;
    if !resource.media_type.is_empty() {
        for part in &mut parts {
            part.media_type.get_or_insert_with(|| resource.media_type.to_owned());
        }
    }
    Ok(parts)
}

/// `None` if the URI doesn't fit. Each variable takes as much as it can.
fn variables(pattern: &[Piece], uri: &str) -> Option<Map<String, Value>> {
    let Some((piece, later)) = pattern.split_first() else { return uri.is_empty().then(Map::new) };
    let (name, longest) = match *piece {
        Piece::Literal(text) => return variables(later, uri.strip_prefix(text)?),
        Piece::Segment(name) => (name, uri.find(['/', '?', '#']).unwrap_or(uri.len())),
        Piece::Path(name) => (name, uri.len()),
    };
    (1..=longest).rev().find_map(|end| {
        let (value, rest) = uri.split_at_checked(end)?;
        let mut found = variables(later, rest)?;
        found.insert(name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into());
        Some(found)
    })
}
