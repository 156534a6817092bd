//! `skep deploy`.

use std::path::PathBuf;

use anyhow::{Context, bail};
use skep_client::Inheritance;

use super::gateway::{Address, explain};
use super::print_line;
use crate::model::name;
use crate::model::text::{printable, quoted};

#[derive(clap::Args)]
pub struct Args {
    /// The agent's .wasm file
    #[arg(value_name = "FILE.wasm")]
    file: PathBuf,
    /// The agent's name [default: the file's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    gateway: Address,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let file = args.file.display();
    if args.file.is_dir() {
        bail!("{file} is a folder; `skep build {file}` makes the .wasm file to deploy");
    }
    let name =
        args.name.unwrap_or_else(|| args.file.file_stem().unwrap_or_default().to_string_lossy().into());
    if let Err(rule) = name::check(&name) {
        bail!("{} can't be used: {rule}; choose another with --name", quoted(&name));
    }
    let wasm = tokio::fs::read(&args.file).await.with_context(|| format!("can't read {file}"))?;
    let client = args.gateway.client()?;
    // An error is ignored here, since the deploy meets it too and reports it.
    if let Ok(inheritance) = client.inheritance(&name).await {
        print_inheritance(&name, &inheritance);
    }
    match client.deploy(&name, wasm).await {
        Ok(()) => print_line(format_args!("{name} is live")),
        // A load error has its hint on a line of its own.
        Err(skep_client::Error::Invalid(why)) => {
            bail!(why.lines().map(printable).collect::<Vec<_>>().join("\n"))
        }
        Err(error) => return Err(explain(error)),
    }
    let settings = args.file.with_extension("toml");
    let sets_something = |text: String| {
        text.parse::<toml::Table>().is_ok_and(|tables| {
            tables.values().any(|value| value.as_table().is_none_or(|table| !table.is_empty()))
        })
    };
    if tokio::fs::read_to_string(&settings).await.is_ok_and(sets_something) {
        eprintln!(
            "{} was not sent: settings and grants are set in the gateway's own agents folder",
            settings.display()
        );
    }
    Ok(())
}

fn print_inheritance(name: &str, inheritance: &Inheritance) {
    if !inheritance.grants.is_empty() {
        eprintln!("The file inherits these grants from the gateway's {name}.toml:");
        for grant in &inheritance.grants {
            eprintln!("  {}", printable(grant));
        }
    }
    let keys = match inheritance.state_keys {
        0 => return,
        1 => "1 key".into(),
        count @ ..10_000 => format!("{count} keys"),
        count => format!("{count} keys or more"),
    };
    eprintln!("The file inherits the state of {name}: {keys}. `skep remove {name} --purge` erases that.");
}
