//! The log, on stderr.

use std::fmt;
use std::io::{IsTerminal, stderr};

use anyhow::Context;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{FormatFields, format::Writer};
use tracing_subscriber::prelude::*;

/// Past this backlog lines are dropped, so that a stalled reader of the log stalls no task.
const MAX_BACKLOG: usize = 4096;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    /// One object to a line
    Json,
}

#[derive(Clone, Copy)]
pub enum Style {
    Server(Format),
    /// Without times, for a command that ends at once.
    Command,
}

/// `name=value …: MESSAGE`, so that an agent's text can't pass for a field.
struct FieldsFirst;

impl<'w> FormatFields<'w> for FieldsFirst {
    fn format_fields<R: RecordFields>(&self, mut line: Writer<'w>, event: R) -> fmt::Result {
        let mut fields = Vec::new();
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "message" => message = format!("{value:?}"),
            name => fields.push(format!("{name}={value:?}")),
        });
        let message = message.replace(|c: char| c.is_control() && c != '\n', "");
        write!(line, "{}{}{message}", fields.join(" "), if fields.is_empty() { "" } else { ": " })
    }
}

pub fn start(style: Style) -> anyhow::Result<WorkerGuard> {
    let level = match std::env::var("SKEP_LOG").ok().filter(|level| !level.is_empty()) {
        Some(level) => level.parse().ok().context("SKEP_LOG must be off, error, warn, info or debug")?,
        None => LevelFilter::INFO,
    };
    // Libraries stay quiet at every level: their lines can hold headers, and guests can cause them.
    let mut ours = Targets::new().with_targets([("skep", level), ("agent", level)]);
    // Only a server logs tasks. Other commands print their own task's outcome.
    if let Style::Server(_) = style {
        ours = ours.with_target("task", level).with_target("opentelemetry", level.min(LevelFilter::WARN));
    }
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(MAX_BACKLOG).finish(stderr());
    let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_ansi(colour).with_target(false);
    let lines = match style {
        Style::Server(Format::Text) => lines.fmt_fields(FieldsFirst).boxed(),
        Style::Server(Format::Json) => lines.json().flatten_event(true).with_target(true).boxed(),
        Style::Command => lines.without_time().boxed(),
    };
    tracing_subscriber::registry().with(lines).with(ours).try_init()?;
    Ok(guard)
}
