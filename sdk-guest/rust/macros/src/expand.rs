//! Writes the code that describes and calls a skill, a resource or a prompt.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Error, Ident, ItemFn, Result};

use crate::options::Options;
use crate::signature::{self, Argument, Parameter};
use crate::template::{self, Piece};

pub(crate) fn skill(options: &Options, function: &ItemFn) -> Result<TokenStream> {
    let Call { name, description, arguments, run } = Call::of(function)?;
    let id = options.id.as_ref().unwrap_or(&name);
    let name = options.name.as_ref().unwrap_or(id);
    let Options { tags, examples, hints, extra, .. } = options;
    let return_type = signature::return_type(&function.sig);
    let names = arguments.iter().map(|argument| &argument.name);
    let properties = arguments.iter().map(|Argument { name, description, owned_type, .. }| {
        quote!(.property::<#owned_type>(#name, #description))
    });
    let extra = if hints.is_empty() && extra.is_none() {
        quote!(::std::option::Option::None)
    } else {
        let extra = extra.as_ref().map_or(quote!(::skep_agent::Value::Null), |extra| quote!(#extra));
        let hints = hints.iter().map(|(hint, holds)| quote!((#hint, #holds)));
        quote!(::std::option::Option::Some(|| ::skep_agent::__private::skill_extra(#extra, &[#(#hints),*])))
    };
    let fields = quote! {
        id: #id,
        name: #name,
        description: #description,
        tags: &[#(#tags),*],
        examples: &[#(#examples),*],
        parameters: &[#(#names),*],
        input_schema: || ::skep_agent::__private::InputSchema::default() #(#properties)*.finish(),
        output_schema: || ::skep_agent::__output_schema!(#return_type),
        extra: #extra,
        run: #run,
    };
    Ok(define(function, quote!(SKILL), quote!(SkillDefinition), fields))
}

pub(crate) fn resource(options: &Options, function: &ItemFn) -> Result<TokenStream> {
    let Call { name, description, arguments, run } = Call::of(function)?;
    let name = options.name.as_ref().unwrap_or(&name);
    let Options { uri: Some(uri), title, media_type, .. } = options else {
        let message = r#"a resource needs a URI, as in `#[resource(uri = "notes://today")]`"#;
        return Err(Error::new(Span::call_site(), message));
    };
    let text = uri.value();
    let pieces = template::parse(&text).map_err(|message| Error::new_spanned(uri, message))?;
    let mut variables: Vec<&str> = pieces.iter().filter_map(Piece::variable).collect();
    let mut parameters: Vec<&str> = arguments.iter().map(|argument| argument.name.as_str()).collect();
    variables.sort_unstable();
    parameters.sort_unstable();
    if variables != parameters {
        let (variables, parameters) = (variables.join(", "), parameters.join(", "));
        let message =
            format!("the URI's variables ({variables}) must be the function's parameters ({parameters})");
        return Err(Error::new_spanned(uri, message));
    }
    let pieces = pieces.iter().map(|piece| match piece {
        Piece::Literal(text) => quote!(Literal(#text)),
        Piece::Segment(name) => quote!(Segment(#name)),
        Piece::Path(name) => quote!(Path(#name)),
    });
    let fields = quote! {
        uri: #uri,
        pattern: &[#(::skep_agent::__private::Piece::#pieces),*],
        name: #name,
        title: #title,
        description: #description,
        media_type: #media_type,
        run: #run,
    };
    Ok(define(function, quote!(RESOURCE), quote!(ResourceDefinition), fields))
}

pub(crate) fn prompt(options: &Options, function: &ItemFn) -> Result<TokenStream> {
    let Call { name, description, arguments, run } = Call::of(function)?;
    let (name, title) = (options.name.as_ref().unwrap_or(&name), &options.title);
    let arguments = arguments.iter().map(|Argument { name, description, owned_type, .. }| {
        quote!(::skep_agent::__private::PromptDefinition::argument::<#owned_type>(#name, #description))
    });
    let fields = quote! {
        name: #name,
        title: #title,
        description: #description,
        arguments: || ::std::vec![#(#arguments),*],
        run: #run,
    };
    Ok(define(function, quote!(PROMPT), quote!(PromptDefinition), fields))
}

/// What a function says about itself, and the closure that calls it.
struct Call {
    name: String,
    description: String,
    arguments: Vec<Argument>,
    run: TokenStream,
}

impl Call {
    fn of(function: &ItemFn) -> Result<Self> {
        // Hygienic, so that they can't shadow a function named `task` or `given`.
        let task = Ident::new("task", Span::mixed_site());
        let given = Ident::new("given", Span::mixed_site());

        let (mut arguments, mut values) = (Vec::new(), Vec::new());
        for parameter in signature::parameters(&function.sig)? {
            match parameter {
                Parameter::Task => values.push(quote!(#task)),
                Parameter::Argument(argument) => {
                    let Argument { name, owned_type, borrowed, .. } = &*argument;
                    let borrow = borrowed.then(|| quote!(&));
                    values.push(quote!(#borrow #given.get::<#owned_type>(#name)?));
                    arguments.push(*argument);
                }
            }
        }
        let name = &function.sig.ident;
        Ok(Self {
            name: name.unraw().to_string(),
            description: signature::description(&function.attrs),
            arguments,
            run: quote!(|#task, #given| ::skep_agent::__reply!(#name(#(#values),*))),
        })
    }
}

/// A struct with the function's name holds the definition. Types and functions have separate
/// namespaces, so one path or `use` reaches both.
fn define(function: &ItemFn, constant: TokenStream, kind: TokenStream, fields: TokenStream) -> TokenStream {
    let (vis, name) = (&function.vis, &function.sig.ident);
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #vis struct #name {}

        impl #name {
            #vis const #constant: ::skep_agent::__private::#kind = ::skep_agent::__private::#kind { #fields };
        }
    }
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

    #[test]
    fn a_uri_that_cannot_be_matched_is_told_why() {
        let error = |uri| {
            let options = Options { uri, ..Options::default() };
            resource(&options, &parse_quote! { fn f(id: u8) {} }).unwrap_err().to_string()
        };
        assert!(error(None).contains("needs a URI"));
        assert!(error(parse_quote!("users/{id}")).contains("starts with a scheme"));
        assert!(
            error(parse_quote!("a://{name}"))
                .contains("variables (name) must be the function's parameters (id)")
        );
        for uri in ["a://{id", "a://{id}}", "a://{}", "a://x{?id}"] {
            assert!(error(parse_quote!(#uri)).contains("are written `{name}`"), "{uri}");
        }
    }
}
