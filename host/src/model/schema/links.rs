//! Everywhere that a schema's references may lead, for estimating its cost.
//!
//! Where one really leads depends on the draft and on each `$id` around it. An estimate that got that
//! wrong could be led to a cheap decoy, so this gives every candidate.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

pub const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// Of `$id`s and anchors together, in a schema that has references.
const MAX_NAMED: usize = 256;

pub struct Links<'a>(HashMap<&'a str, Vec<&'a Value>>);

/// The parts of a schema that a reference can name.
#[derive(Default)]
struct Named<'a> {
    /// Each part with an id of its own, and the last segment of that.
    resources: Vec<(String, &'a Value)>,
    anchors: Vec<(String, &'a Value)>,
}

impl<'a> Links<'a> {
    /// `None` if the schema names too many of its parts.
    pub fn of(root: &'a Value) -> Option<Self> {
        let mut named = Named::default();
        let mut references = Vec::new();
        let mut pending = vec![root];
        while let Some(part) = pending.pop() {
            pending.extend(part.as_array().into_iter().flatten());
            pending.extend(part.as_object().into_iter().flat_map(|fields| fields.values()));
            references.extend(REFERENCES.iter().filter_map(|keyword| part[keyword].as_str()));
            named.add(part);
        }
        if !references.is_empty() && named.resources.len() + named.anchors.len() > MAX_NAMED {
            return None;
        }
        let mut links = HashMap::new();
        for reference in references {
            links.entry(reference).or_insert_with(|| named.candidates(root, reference));
        }
        Some(Self(links))
    }

    pub fn targets(&self, reference: &str) -> impl Iterator<Item = &'a Value> {
        self.0.get(reference).into_iter().flatten().copied()
    }
}

impl<'a> Named<'a> {
    fn add(&mut self, part: &'a Value) {
        // Draft 4 has `id`, and until draft 7 an anchor is the fragment of an id.
        for id in ["$id", "id"].iter().filter_map(|keyword| part[keyword].as_str()) {
            let (address, fragment) = split(id);
            if !fragment.is_empty() {
                self.anchors.push((fragment, part));
            }
            if !address.is_empty() {
                self.resources.push((last_segment(address), part));
            }
        }
        for anchor in ["$anchor", "$dynamicAnchor"].iter().filter_map(|keyword| part[keyword].as_str()) {
            self.anchors.push((anchor.into(), part));
        }
    }

    fn candidates(&self, root: &'a Value, reference: &str) -> Vec<&'a Value> {
        let (address, fragment) = split(reference);
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self
                .anchors
                .iter()
                .filter(|(name, _)| *name == fragment)
                .map(|(_, part)| *part)
                .collect();
        }
        // An address with no last segment of its own, such as "" or ".", may stand for any.
        let wanted = last_segment(address);
        let may_be_meant = |name: &str| name == wanted || name.is_empty() || wanted.is_empty();
        let mut resources: Vec<_> =
            self.resources.iter().filter(|(name, _)| may_be_meant(name)).map(|(_, part)| *part).collect();
        if wanted.is_empty() && !resources.iter().any(|part| std::ptr::eq(*part, root)) {
            resources.push(root);
        }
        resources.into_iter().filter_map(|part| part.pointer(&fragment)).collect()
    }
}

/// A reference's address, and its decoded fragment.
fn split(reference: &str) -> (&str, String) {
    let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    (address, percent_decode_str(fragment).decode_utf8_lossy().into_owned())
}

/// What is left the same of an address, whatever it is resolved against.
fn last_segment(address: &str) -> String {
    let Ok(url) = Url::parse("json-schema:///").and_then(|base| base.join(address)) else {
        return String::new();
    };
    let segment = url.path().rsplit('/').next().unwrap_or_default();
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}
