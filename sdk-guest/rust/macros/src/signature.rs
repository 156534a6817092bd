//! Reads a function's parameters and doc comments.

use syn::ext::IdentExt;
use syn::{
    Attribute, Error, Expr, ExprLit, FnArg, Lit, Pat, Result, ReturnType, Signature, Type, parse_quote,
};

pub(crate) enum Parameter {
    /// `&Task`, which the SDK fills in.
    Task,
    Argument(Box<Argument>),
}

pub(crate) struct Argument {
    pub name: String,
    pub description: String,
    /// What the JSON is read into: `String` for a `&str`.
    pub owned_type: Type,
    pub borrowed: bool,
}

pub(crate) fn parameters(signature: &Signature) -> Result<Vec<Parameter>> {
    if let Some(keyword) = signature.asyncness {
        return Err(Error::new_spanned(
            keyword,
            "this function can't be async: calls to the host block instead",
        ));
    }
    if !signature.generics.params.is_empty() {
        let message = "this function can't be generic: its arguments come from its types";
        return Err(Error::new_spanned(&signature.generics, message));
    }
    signature.inputs.iter().map(parameter).collect()
}

fn parameter(input: &FnArg) -> Result<Parameter> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new_spanned(input, "this must be a free function, without `self`"));
    };
    let (owned_type, borrowed) = match &*input.ty {
        Type::Reference(reference) if is_task(&reference.elem) => return Ok(Parameter::Task),
        Type::Reference(reference) => {
            let target = &reference.elem;
            (parse_quote!(<#target as ::std::borrow::ToOwned>::Owned), true)
        }
        owned => (owned.clone(), false),
    };
    let Pat::Ident(pattern) = &*input.pat else {
        return Err(Error::new_spanned(&input.pat, "this parameter needs a name for callers to use"));
    };
    let name = pattern.ident.unraw().to_string();
    let description = description(&input.attrs);
    Ok(Parameter::Argument(Box::new(Argument { name, description, owned_type, borrowed })))
}

fn is_task(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Task"))
}

pub(crate) fn return_type(signature: &Signature) -> Type {
    match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => (**ty).clone(),
    }
}

pub(crate) fn description(attributes: &[Attribute]) -> String {
    let lines: Vec<String> = attributes.iter().filter_map(doc_line).collect();
    lines.join("\n").trim().to_owned()
}

fn doc_line(attribute: &Attribute) -> Option<String> {
    let doc = attribute.meta.require_name_value().ok().filter(|meta| meta.path.is_ident("doc"))?;
    let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &doc.value else { return None };
    let line = line.value();
    Some(line.strip_prefix(' ').unwrap_or(&line).to_owned())
}

/// Rust parses doc comments on parameters, but doesn't compile them.
pub(crate) fn remove_parameter_docs(signature: &mut Signature) {
    for input in &mut signature.inputs {
        if let FnArg::Typed(input) = input {
            input.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
        }
    }
}
