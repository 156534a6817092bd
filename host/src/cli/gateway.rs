//! What the commands that talk to a running gateway share.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::anyhow;
use skep_client::{Client, Error};

use crate::model::text::printable;

#[derive(clap::Args)]
pub struct Address {
    /// The gateway's URL, or its HOST:PORT
    #[arg(long, env = "SKEP_URL", hide_env_values = true, default_value = "http://127.0.0.1:10105")]
    url: String,
    /// An API key or a JWT, if the gateway asks for one
    #[arg(long, env = "SKEP_KEY", hide_env_values = true)]
    key: Option<String>,
}

impl Address {
    pub fn client(&self) -> anyhow::Result<Client> {
        Client::builder(&self.url).key(self.key.as_deref().unwrap_or_default()).build().map_err(explain)
    }
}

/// Adds a hint that names the flag to change. The text may be an agent's, so it is made safe to print.
pub fn explain(error: Error) -> anyhow::Error {
    let flag = match error {
        Error::Unreachable { .. } | Error::Unexpected { .. } => " (--url or SKEP_URL)",
        Error::Unauthorized(_) => " (pass a key with --key or SKEP_KEY)",
        _ => "",
    };
    anyhow!("{}{flag}", printable(&error.to_string()))
}

/// The rows as aligned columns that are safe to print.
pub fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<[String; N]> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn time(millis: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(millis)).to_string()
}
