//! What stands between the parentheses of an attribute.

use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, LitBool, LitStr, Result, Token, bracketed};

/// Each option that is an MCP tool annotation, and the annotation's name.
const HINTS: [(&str, &str); 4] = [
    ("read_only", "readOnlyHint"),
    ("destructive", "destructiveHint"),
    ("idempotent", "idempotentHint"),
    ("open_world", "openWorldHint"),
];

pub(crate) const OF_SKILL: &[&str] =
    &["id", "name", "tags", "examples", "read_only", "destructive", "idempotent", "open_world", "extra"];
pub(crate) const OF_RESOURCE: &[&str] = &["uri", "name", "title", "media_type"];
pub(crate) const OF_PROMPT: &[&str] = &["name", "title"];

#[derive(Default)]
pub(crate) struct Options {
    pub id: Option<String>,
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
    pub hints: Vec<(&'static str, bool)>,
    pub extra: Option<Expr>,
    pub uri: Option<LitStr>,
    pub title: String,
    pub media_type: String,
}

impl Options {
    pub fn parse(&mut self, meta: &ParseNestedMeta, known: &[&str]) -> Result<()> {
        let option = meta.path.require_ident()?.to_string();
        let unknown = || meta.error(format!("expected one of: {}", known.join(", ")));
        match option.as_str() {
            other if !known.contains(&other) => return Err(unknown()),
            "id" => self.id = Some(string(meta.value()?)?),
            "name" => self.name = Some(string(meta.value()?)?),
            "tags" => self.tags = strings(meta.value()?)?,
            "examples" => self.examples = strings(meta.value()?)?,
            "extra" => self.extra = Some(meta.value()?.parse()?),
            "uri" => self.uri = Some(meta.value()?.parse()?),
            "title" => self.title = string(meta.value()?)?,
            "media_type" => self.media_type = string(meta.value()?)?,
            flag => {
                let (_, hint) = HINTS.iter().find(|(name, _)| *name == flag).ok_or_else(unknown)?;
                let holds = !meta.input.peek(Token![=]) || meta.value()?.parse::<LitBool>()?.value;
                self.hints.push((hint, holds));
            }
        }
        Ok(())
    }
}

fn string(input: ParseStream) -> Result<String> {
    Ok(<LitStr as Parse>::parse(input)?.value())
}

fn strings(input: ParseStream) -> Result<Vec<String>> {
    let list;
    bracketed!(list in input);
    Ok(list.parse_terminated(string, Token![,])?.into_iter().collect())
}
