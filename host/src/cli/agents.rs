//! `skep agents`.

use serde::Serialize;
use skep_client::{Agent, LoadError, Node, Presence};

use super::gateway::{Address, explain, table};
use super::print_line;
use crate::model::text::{printable, shorten};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Address,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    agents: Vec<Agent>,
    load_errors: Vec<LoadError>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nodes: Vec<Node>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let client = args.gateway.client()?;
    let agents = client.agents().await.map_err(explain)?;
    let load_errors = client.load_errors().await.map_err(explain)?;
    let nodes = client.nodes().await.map_err(explain)?;
    if args.json {
        print_line(serde_json::to_string_pretty(&Report { agents, load_errors, nodes })?);
        return Ok(());
    }
    if agents.is_empty() {
        print_line("No agents");
    } else {
        print_line(table(["NAME", "STATUS", "SKILLS", "DESCRIPTION"], agents.iter().map(row)));
    }
    if !nodes.is_empty() {
        let titles = ["NODE", "STATUS", "VERSION", "RUNNING", "WAITING", "AGENTS"];
        print_line(format!("\n{}", table(titles, nodes.iter().map(node_row))));
    }
    for LoadError { name, error, .. } in &load_errors {
        print_line(format!("\n{} failed to load:", printable(name)));
        for line in error.lines() {
            print_line(format!("  {}", printable(line)));
        }
    }
    Ok(())
}

fn row(agent: &Agent) -> [String; 4] {
    let status = if agent.status == Presence::Online { "online" } else { "offline" };
    let skills: Vec<String> = agent.skills().into_iter().map(|skill| skill.id).collect();
    let skills = if skills.is_empty() { "-".into() } else { skills.join(",") };
    let summary = agent.reason.as_ref().unwrap_or(&agent.description).lines().next().unwrap_or_default();
    [agent.name.clone(), status.into(), shorten(&skills, 40).into(), shorten(summary, 80).into()]
}

fn node_row(node: &Node) -> [String; 6] {
    let [running, waiting] = [node.running, node.waiting].map(|count| count.to_string());
    let agents = shorten(&node.agents.join(","), 60).into();
    [node.name.clone(), node.status.clone(), node.version.clone(), running, waiting, agents]
}
