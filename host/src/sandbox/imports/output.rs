//! `skep:agent/output`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::{self, Artifact, Json, Report};
use crate::sandbox::bindings::output::{Host, Level, Part};
use crate::sandbox::convert::{invalid, part_from_guest, parts_from_guest};
use crate::sandbox::guest::Guest;

const MAX_DETAIL: usize = 1 << 20;

#[derive(Deserialize)]
struct Detail {
    metadata: Option<BTreeMap<String, Json>>,
    reply: Option<Json>,
}

impl Host for Guest {
    fn status(&mut self, text: String) -> wasmtime::Result<()> {
        Ok(self.report(Report::Status(text))?)
    }

    fn chunk(&mut self, part: Part) -> wasmtime::Result<()> {
        Ok(self.report(Report::Chunk(part_from_guest(part)?))?)
    }

    fn artifact(&mut self, name: String, parts: Vec<Part>) -> wasmtime::Result<()> {
        Ok(self.report(Report::Artifact(Artifact { name, parts: parts_from_guest(parts)? }))?)
    }

    fn detail(&mut self, extra: String) -> wasmtime::Result<()> {
        if extra.len() > MAX_DETAIL || !extra.trim_start().starts_with('{') {
            return Err(invalid("its detail", "it must be an object of 1MiB at most").into());
        }
        let detail: Detail = serde_json::from_str(&extra).map_err(|error| invalid("its detail", error))?;
        if detail.reply.is_some_and(|reply| reply.text() == "message") {
            self.report(Report::AsMessage)?;
        }
        Ok(self.report(Report::Metadata(detail.metadata.unwrap_or_default()))?)
    }

    fn log(&mut self, level: Level, text: String) -> wasmtime::Result<()> {
        let log = Guest::log(self);
        log.charge(text.len())?;
        let level = match level {
            Level::Debug => model::Level::Debug,
            Level::Info => model::Level::Info,
            Level::Warn => model::Level::Warn,
            Level::Error => model::Level::Error,
        };
        log.line(level, &text);
        Ok(())
    }
}
