//! `skep mcp`.

mod relay;

use std::path::{Path, absolute};
use std::sync::Arc;

use serde_json::json;

use self::relay::Relay;
use super::home::{Home, load_settings, settings_file};
use super::print_line;
use super::signals::StopSignals;
use crate::api::mcp::{Server, serve_stdio};
use crate::config::{Limits, Settings};
use crate::gateway::Backend;
use crate::model::Caller;
use crate::store::{self, LocalStore};

/// How many `skep mcp` processes may share a data folder. Each has a database of its own.
const MAX_PROCESSES: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub home: Home,
    /// Relay to the gateway at this address, rather than run the agents here
    #[arg(long, env = "SKEP_URL", hide_env_values = true)]
    url: Option<String>,
    /// The key or token for that gateway
    #[arg(long, env = "SKEP_KEY", hide_env_values = true)]
    key: Option<String>,
    /// Print the JSON that makes an editor start this command
    #[arg(long)]
    print_config: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    if args.print_config {
        return print_config(&args);
    }
    if let Some(url) = &args.url {
        return serve_stdio(Arc::new(Relay::new(url, args.key.as_deref())?), Limits::default().body).await;
    }
    let mut signals = StopSignals::catch()?;
    let settings = load_settings(args.home.config.as_deref())?;
    let store = own_store(&args.home.data(&settings), &settings)?;
    let backend = Backend::single_node(store, args.home.agents(&settings), &settings).await?;
    let gateway = args.home.start(&settings, backend, false).await?;
    let server = Arc::new(Server::new(gateway.clone(), Arc::new(Caller::anonymous_admin())));
    let served = tokio::select! {
        served = serve_stdio(server, settings.limits.body) => served,
        () = signals.next() => Ok(()),
    };
    gateway.halt().await;
    served
}

fn own_store(data: &Path, settings: &Settings) -> anyhow::Result<Arc<dyn LocalStore>> {
    let mut number = 1;
    loop {
        match store::on_disk(&data.join(format!("mcp-{number}.db")), &settings.tasks, settings.syncs()) {
            Err(error) if error.is_in_use() && number < MAX_PROCESSES => number += 1,
            opened => return Ok(opened?),
        }
    }
}

/// With absolute paths, since a client starts its servers in a folder of its own choosing.
fn print_config(args: &Args) -> anyhow::Result<()> {
    let mut words = vec![json!("mcp")];
    if let Some(url) = &args.url {
        words.extend([json!("--url"), json!(url)]);
    } else {
        let home = &args.home;
        let file = settings_file(home.config.as_deref());
        let settings = load_settings(file)?;
        let paths = [("--agents", home.agents(&settings)), ("--data", home.data(&settings))];
        for (flag, path) in paths.into_iter().chain(file.map(|file| ("--config", file.into()))) {
            words.extend([json!(flag), serde_json::to_value(absolute(path)?)?]);
        }
    }
    let mut server = json!({ "command": serde_json::to_value(std::env::current_exe()?)?, "args": words });
    if let (Some(_), Some(key)) = (&args.url, &args.key) {
        server["env"] = json!({ "SKEP_KEY": key });
    }
    print_line(format_args!("{:#}", json!({ "mcpServers": { "skep": server } })));
    Ok(())
}
