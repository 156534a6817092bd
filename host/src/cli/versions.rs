//! `skep versions`, `rollback` and `remove`.

use skep_client::Version;

use super::gateway::{Address, explain, table, time};
use super::print_line;
use crate::config::Size;

#[derive(clap::Args)]
pub struct Agent {
    /// The agent's name
    name: String,
    #[command(flatten)]
    gateway: Address,
}

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    agent: Agent,
    /// Print JSON, as the REST API gives it
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct RollbackArgs {
    #[command(flatten)]
    agent: Agent,
    /// Its number, as `skep versions` shows it [default: the one that was live before]
    #[arg(value_parser = |text: &str| text.trim_start_matches('v').parse::<u64>())]
    version: Option<u64>,
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    #[command(flatten)]
    agent: Agent,
    /// Also erase its state and its versions, for good
    #[arg(long)]
    purge: bool,
}

pub async fn list(ListArgs { agent, json }: ListArgs) -> anyhow::Result<()> {
    let versions = agent.gateway.client()?.versions(&agent.name).await.map_err(explain)?;
    if json {
        print_line(serde_json::to_string_pretty(&serde_json::json!({ "versions": versions }))?);
    } else {
        print_line(table(
            ["VERSION", "SHA-256", "SIZE", "DEPLOYED", "BY", "NOTE"],
            versions.into_iter().map(row),
        ));
    }
    Ok(())
}

fn row(version: Version) -> [String; 6] {
    let restored = version.restored_by.zip(version.restored_at);
    let restored = restored.map(|(by, at)| format!("restored by {by} at {}", time(at)));
    let notes = Vec::from_iter(version.current.then(|| "live".to_owned()).into_iter().chain(restored));
    [
        version.version.to_string(),
        version.sha256.chars().take(12).collect(),
        Size(version.size).to_string(),
        time(version.deployed_at),
        version.deployed_by.unwrap_or_else(|| "(the folder)".into()),
        notes.join(", "),
    ]
}

pub async fn roll_back(RollbackArgs { agent, version }: RollbackArgs) -> anyhow::Result<()> {
    let live = agent.gateway.client()?.roll_back(&agent.name, version).await.map_err(explain)?;
    print_line(format_args!("version {} of {} is live", live.version, agent.name));
    Ok(())
}

pub async fn remove(RemoveArgs { agent, purge }: RemoveArgs) -> anyhow::Result<()> {
    let client = agent.gateway.client()?;
    let name = &agent.name;
    if purge {
        client.purge(name).await.map_err(explain)?;
        print_line(format_args!("{name} is removed, and its state and versions are erased"));
    } else {
        client.remove(name).await.map_err(explain)?;
        print_line(format_args!(
            "{name} is removed; its state and versions stay until `skep remove {name} --purge`"
        ));
    }
    Ok(())
}
