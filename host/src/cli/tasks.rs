//! `skep tasks`.

use skep_client::{Query, State, Task};

use super::gateway::{Address, explain, table, time};
use super::print_line;
use crate::model::text::shorten;

#[derive(clap::Args)]
pub struct Args {
    /// Only those that are submitted, working, input-required, completed, failed or cancelled
    #[arg(long)]
    state: Option<State>,
    /// Only those of this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How many to show, the newest first
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Print JSON, as the REST API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Address,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let query = Query { state: args.state, agent: args.agent, limit: Some(args.limit.into()), offset: 0 };
    let page = args.gateway.client()?.tasks(&query).await.map_err(explain)?;
    if args.json {
        print_line(serde_json::to_string_pretty(&page)?);
    } else if page.tasks.is_empty() {
        print_line("No tasks");
    } else {
        print_line(table(["ID", "AGENT", "STATE", "CREATED", "ERROR"], page.tasks.iter().map(row)));
        if page.has_more {
            eprintln!("These are the newest {} of {}; --limit sets how many.", page.count, page.total);
        }
    }
    Ok(())
}

fn row(task: &Task) -> [String; 5] {
    let error = task.error.as_deref().and_then(|error| error.lines().next()).unwrap_or_default();
    [
        task.id.clone(),
        task.agent.clone(),
        task.state.to_string(),
        time(task.created_at),
        shorten(error, 60).into(),
    ]
}
