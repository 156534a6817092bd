//! `skep check`: all that `serve` loads, with nothing started and no store opened.

use std::path::Path;

use anyhow::bail;

use super::home::load_settings;
use super::offline::OfflineSandbox;
use super::{backend, print_line, serve};
use crate::config::{AgentSettings, Settings};
use crate::directory;
use crate::model::text::{printable, quoted};
use crate::outbound::proxy;

#[derive(Default)]
struct Report {
    problems: usize,
    agents: usize,
}

impl Report {
    fn problem(&mut self, problem: impl std::fmt::Display) {
        self.problems += 1;
        // A load error has its hint on a line of its own.
        for line in format!("{problem:#}").lines() {
            print_line(printable(line));
        }
    }

    /// Returns the value, or reports the error as a problem.
    fn check<T>(&mut self, outcome: Result<T, impl std::fmt::Display>) -> Option<T> {
        outcome.map_err(|problem| self.problem(problem)).ok()
    }

    async fn check_agents(&mut self, settings: &Settings, folder: &Path, data: &Path) -> anyhow::Result<()> {
        // As in `serve`, no agent may be granted the data folder. It is not created if it is missing.
        let mut guarded = settings.clone();
        guarded.files.push(data.into());
        let offline = OfflineSandbox::new(&mut guarded, Some(data.to_owned()).filter(|data| data.is_dir()))?;
        let checked = directory::check_folder(&offline.sandbox, folder).await;
        let checked = checked.map_err(|error| anyhow::anyhow!("can't read {}: {error}", folder.display()))?;
        if let Some(name) = &settings.default_agent
            && !checked.iter().any(|(file, _)| **file == **name)
            && !settings.mcp.contains_key(name)
            && !settings.a2a.contains_key(name)
        {
            tracing::warn!(
                "`default_agent` is {}, which works only if that is a remote agent or a route",
                quoted(name)
            );
        }
        for (name, checked) in checked {
            let Some(agent) = self.check(checked.settings) else { continue };
            warn_of_missing_secrets(&name, &agent);
            warn_of_missing_models(&name, &agent, settings);
            if checked.has_wasm && (settings.mcp.contains_key(&name) || settings.a2a.contains_key(&name)) {
                self.problem(format!(
                    "{name}.wasm can't serve: a server in skep.toml has that name. Rename one of them."
                ));
            }
            self.agents += usize::from(checked.has_wasm);
        }
        Ok(())
    }
}

/// Only a warning, since a folder is often checked on a machine that lacks the secrets.
fn warn_of_missing_secrets(name: &str, agent: &AgentSettings) {
    for why in agent.secrets.iter().filter_map(|secret| secret.read().err()) {
        tracing::warn!("{name}.toml: {}", printable(&why));
    }
}

fn warn_of_missing_models(name: &str, agent: &AgentSettings, settings: &Settings) {
    for pattern in &agent.allow.llm {
        if !settings.llm.keys().any(|model| pattern.matches(model)) {
            tracing::warn!(
                "{name}.toml: `allow.llm` has {}, and skep.toml no such model",
                quoted(&pattern.to_string())
            );
        }
    }
}

fn warn_of_missing_broker_files(settings: &Settings) {
    for (name, mut broker) in settings.brokers.clone() {
        for file in broker.files() {
            if let Err(error) = std::fs::File::open(&file) {
                tracing::warn!(
                    "the broker {name} can't read {}: {error}",
                    printable(&file.to_string_lossy())
                );
            }
        }
    }
}

pub async fn run(args: serve::Args) -> anyhow::Result<()> {
    let mut report = Report::default();
    report.check(proxy::check_variables());
    // If the settings are broken, the agents are still checked, under the defaults.
    let settings = report.check(load_settings(args.home.config.as_deref()));
    if let Some(settings) = &settings {
        report.check(args.address(settings).and_then(|address| args.access(settings, address)));
        report.check(args.store_kind(settings).and_then(|kind| backend::check(&kind, settings)));
        warn_of_missing_broker_files(settings);
        for why in settings.keys().filter_map(|key| key.read().err()) {
            tracing::warn!("{}", printable(&why));
        }
    }
    let settings = settings.unwrap_or_default();
    let checked =
        report.check_agents(&settings, &args.home.agents(&settings), &args.home.data(&settings)).await;
    report.check(checked);
    match report {
        Report { problems: 0, agents: 1 } => print_line("No problems in the settings or in 1 agent"),
        Report { problems: 0, agents } => {
            print_line(format_args!("No problems in the settings or in {agents} agents"))
        }
        Report { problems: 1, .. } => bail!("found 1 problem"),
        Report { problems, .. } => bail!("found {problems} problems"),
    }
    Ok(())
}
