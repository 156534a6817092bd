//! `skep redeliver`.

use super::gateway::{Address, explain};
use super::print_line;

#[derive(clap::Args)]
pub struct Args {
    /// A sink, or an agent that subscribes to topics
    name: String,
    #[command(flatten)]
    gateway: Address,
}

pub async fn run(Args { name, gateway }: Args) -> anyhow::Result<()> {
    print_line(match gateway.client()?.redeliver(&name).await.map_err(explain)? {
        0 => format!("{name} has no dead letters to send again"),
        1 => format!("{name} gets 1 dead letter again"),
        count => format!("{name} gets {count} dead letters again"),
    });
    Ok(())
}
