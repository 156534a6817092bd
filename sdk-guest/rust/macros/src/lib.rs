//! The `#[skill]` attribute. Use it through `skep-agent`.

mod expand;
mod options;
mod signature;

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
#[proc_macro_attribute]
pub fn skill(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| options.parse(&meta));
    parse_macro_input!(attribute with parser);
    let mut function = parse_macro_input!(item as ItemFn);

    let skill = expand::skill(&options, &function).unwrap_or_else(syn::Error::into_compile_error);
    signature::remove_parameter_docs(&mut function.sig);
    quote!(#function #skill).into()
}
