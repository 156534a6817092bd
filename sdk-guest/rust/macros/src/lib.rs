//! The `#[skill]`, `#[resource]` and `#[prompt]` attributes. Use them through `skep-agent`.

mod expand;
mod options;
mod signature;
mod template;

use proc_macro::TokenStream;
use quote::quote;
use syn::{ItemFn, parse_macro_input};

use crate::options::Options;

/// Makes a function a skill, to be listed in `agent!`. It can still be called as a function.
///
/// The doc comment describes the skill, and a parameter's doc comment describes that argument.
/// Each parameter is `Deserialize + JsonSchema`, and an `Option` may be left out by the caller.
/// A parameter of type `&Task` is no argument: it receives the running task.
///
/// | Option | Default |
/// | --- | --- |
/// | `id = "get-weather"` | The function's name |
/// | `name = "Get the weather"` | The id |
/// | `tags = ["weather"]` | None |
/// | `examples = ["Beijing"]` | None |
/// | `read_only`, `idempotent`, `destructive = false`, `open_world = false` | No MCP tool annotations |
/// | `extra = json!({ "inputModes": ["image/png"] })` | No further fields in the card's skill |
#[proc_macro_attribute]
pub fn skill(attribute: TokenStream, item: TokenStream) -> TokenStream {
    mark(attribute, item, options::OF_SKILL, expand::skill)
}

/// Makes a function an MCP resource, to be listed in `agent!`. It returns what a skill may.
///
/// A URI with variables is a template, and each fills the parameter of its name. `{name}` ends
/// before any `/`, `?` or `#`, and `{+name}` may hold them.
///
/// | Option | Default |
/// | --- | --- |
/// | `uri = "notes://{day}"` | Required |
/// | `name = "notes"` | The function's name |
/// | `title = "The day's notes"` | None |
/// | `media_type = "text/markdown"` | None |
#[proc_macro_attribute]
pub fn resource(attribute: TokenStream, item: TokenStream) -> TokenStream {
    mark(attribute, item, options::OF_RESOURCE, expand::resource)
}

/// Makes a function an MCP prompt, to be listed in `agent!`.
///
/// Its parameters are the prompt's arguments. Each part that it returns is one message: the user's,
/// unless `Part::assistant` made it. The options are `name` and `title`.
#[proc_macro_attribute]
pub fn prompt(attribute: TokenStream, item: TokenStream) -> TokenStream {
    mark(attribute, item, options::OF_PROMPT, expand::prompt)
}

type Expand = fn(&Options, &ItemFn) -> syn::Result<proc_macro2::TokenStream>;

fn mark(attribute: TokenStream, item: TokenStream, known: &[&str], expand: Expand) -> TokenStream {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| options.parse(&meta, known));
    parse_macro_input!(attribute with parser);
    let mut function = parse_macro_input!(item as ItemFn);

    let definition = expand(&options, &function).unwrap_or_else(syn::Error::into_compile_error);
    signature::remove_parameter_docs(&mut function.sig);
    quote!(#function #definition).into()
}
