//! The code generated from `wit/agent.wit`.

#![allow(missing_docs, unsafe_code)]

wit_bindgen::generate!({
    world: "agent",
    additional_derives: [PartialEq],
    with: { "skep:agent/types@0.1.0/host-error": crate::HostError },
    pub_export_macro: true,
});

pub(crate) use self::skep::agent::{calls, http, mesh, output, types};
