//! Writes the code that describes and calls a skill.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Ident, ItemFn, Result};

use crate::options::Options;
use crate::signature::{self, Argument, Parameter};

/// A struct with the function's name holds the definition. Types and functions have separate
/// namespaces, so one path or `use` reaches both.
pub(crate) fn skill(options: &Options, function: &ItemFn) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, .. } = function;
    let function_name = &sig.ident;
    let id = options.id.clone().unwrap_or_else(|| function_name.unraw().to_string());
    let name = options.name.as_ref().unwrap_or(&id);
    let Options { tags, examples, .. } = options;
    let description = signature::description(attrs);
    let return_type = signature::return_type(sig);

    // Hygienic, so that they can't shadow a skill named `task` or `arguments`.
    let task = Ident::new("task", Span::mixed_site());
    let arguments = Ident::new("arguments", Span::mixed_site());

    let (mut names, mut properties, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let parameters = signature::parameters(sig)?;
    for parameter in &parameters {
        match parameter {
            Parameter::Task => values.push(quote!(#task)),
            Parameter::Argument(argument) => {
                let Argument { name, description, owned_type, borrowed } = &**argument;
                let borrow = borrowed.then(|| quote!(&));
                names.push(name);
                properties.push(quote!(.property::<#owned_type>(#name, #description)));
                values.push(quote!(#borrow #arguments.get::<#owned_type>(#name)?));
            }
        }
    }

    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #vis struct #function_name {}

        impl #function_name {
            #vis const SKILL: ::skep_agent::__private::SkillDefinition =
                ::skep_agent::__private::SkillDefinition {
                    id: #id,
                    name: #name,
                    description: #description,
                    tags: &[#(#tags),*],
                    examples: &[#(#examples),*],
                    parameters: &[#(#names),*],
                    input_schema: || ::skep_agent::__private::InputSchema::default() #(#properties)*.finish(),
                    output_schema: || ::skep_agent::__output_schema!(#return_type),
                    run: |#task, #arguments| ::skep_agent::__reply!(#function_name(#(#values),*)),
                };
        }
    })
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::*;

    fn error(function: ItemFn) -> String {
        skill(&Options::default(), &function).unwrap_err().to_string()
    }

    #[test]
    fn a_function_that_cannot_be_a_skill_is_told_why() {
        assert!(error(parse_quote! { async fn f() {} }).contains("can't be async"));
        assert!(error(parse_quote! { fn f<T>(value: T) {} }).contains("can't be generic"));
        assert!(error(parse_quote! { fn f(&self) {} }).contains("without `self`"));
        assert!(error(parse_quote! { fn f((a, b): (u8, u8)) {} }).contains("needs a name"));
    }
}
