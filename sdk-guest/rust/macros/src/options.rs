//! What stands between the parentheses of `#[skill(..)]`.

use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::{LitStr, Result, Token, bracketed};

#[derive(Default)]
pub(crate) struct Options {
    pub id: Option<String>,
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
}

impl Options {
    pub fn parse(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        match meta.path.require_ident()?.to_string().as_str() {
            "id" => self.id = Some(string(meta.value()?)?),
            "name" => self.name = Some(string(meta.value()?)?),
            "tags" => self.tags = strings(meta.value()?)?,
            "examples" => self.examples = strings(meta.value()?)?,
            _ => return Err(meta.error("expected `id`, `name`, `tags` or `examples`")),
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
