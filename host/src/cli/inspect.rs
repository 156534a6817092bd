//! `skep inspect`.

use serde::Serialize;

use super::offline::AgentFile;
use super::print_line;
use crate::config::Size;
use crate::model::text::printable;
use crate::model::{Card, name};
use crate::wire::CardView;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    agent: AgentFile,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    name: &'a str,
    kind: &'static str,
    sha256: String,
    /// Of a fresh instance, in bytes.
    memory: usize,
    imports: Vec<String>,
    card: CardView<'a>,
}

pub async fn inspect(args: Args) -> anyhow::Result<()> {
    let program = args.agent.load().await?.program;
    let name = &**program.name();
    if let Err(rule) = name::check(name) {
        tracing::warn!("rename the file before serving it: {rule}");
    }
    let report = Report {
        name,
        kind: program.code.kind(),
        sha256: program.code.digest.to_string(),
        memory: program.base_memory,
        imports: program.code.imports(),
        card: CardView { name, card: &program.card },
    };
    if args.json {
        print_line(serde_json::to_string_pretty(&report)?);
    } else {
        for line in lines(&report, &program.card) {
            print_line(printable(&line));
        }
    }
    Ok(())
}

fn lines(report: &Report<'_>, card: &Card) -> Vec<String> {
    let mut lines = vec![format!("{} {}", report.name, card.version)];
    lines.extend(card.description.lines().map(|line| format!("  {line}")));
    lines.push(format!("Kind: {}", report.kind));
    lines.push(if card.skills.is_empty() { "Skills: none" } else { "Skills:" }.into());
    for skill in &card.skills {
        lines.push(format!("  {}", skill.id));
        lines.extend(skill.description.lines().map(|line| format!("    {line}")));
        lines.push(format!(
            "    takes {}",
            skill.input_schema.as_ref().map_or("text", |schema| schema.as_str())
        ));
    }
    lines.push(if report.imports.is_empty() { "Imports: none" } else { "Imports:" }.into());
    lines.extend(report.imports.iter().map(|import| format!("  {import}")));
    lines.push(format!("Memory at start: {}", Size(report.memory)));
    lines
}
