//! `skep key`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::ValueEnum;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, Value};

use super::home::DEFAULT_CONFIG;
use super::print_line;
use crate::config::{self, Settings};
use crate::model::{Digest, Role};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new API key, once, and add its hash to the settings file
    ///
    /// A running gateway accepts the key within a second. To revoke it, delete its entry from the file.
    Create(Create),
}

#[derive(clap::Args)]
pub struct Create {
    /// Who or what the key is for; its tasks belong to key:NAME
    name: String,
    /// What the key may do [default: admin for the first key, then caller]
    #[arg(long, ignore_case = true)]
    role: Option<Role>,
    /// An agent that it may use, or a pattern like 'team-a-*'; repeat for more [default: all, for a caller]
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,
    /// The settings file, which is created if it is missing
    #[arg(long, env = "SKEP_CONFIG", value_name = "FILE", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    /// Print the name, the role and the key as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Command::Create(args): Command) -> anyhow::Result<()> {
    config::check_key_name(&args.name).map_err(anyhow::Error::msg)?;
    let shown = args.config.display();
    let name = &args.name;
    // Resolve symlinks, so that the target is replaced and not the link.
    let path = args.config.canonicalize().or_else(|_| std::path::absolute(&args.config))?;
    let folder = path.parent().unwrap_or(&path);
    let _lock = lock(folder).with_context(|| format!("can't open the folder of {shown}"))?;

    let text = if path.exists() { config::read_text(&args.config)? } else { String::new() };
    let existing = Settings::parse(&args.config, &text)?.auth.keys;
    if existing.iter().any(|key| key.name == *name) {
        bail!("{shown} already has a key named {name}; choose another name, or delete that entry first");
    }
    let role = args.role.unwrap_or(if existing.is_empty() { Role::Admin } else { Role::Caller });
    let role_name = role.to_possible_value().context("a role has no name")?.get_name().to_owned();
    if role == Role::Admin && !args.agents.is_empty() {
        bail!("an admin may use every agent; pass --role caller or --role worker with --agent");
    }

    let key = format!("skep_{}", hex::encode(rand::random::<[u8; 32]>()));
    let hash = Digest::of(key.as_bytes()).to_string();
    let mut entry = InlineTable::from_iter([("name", name), ("sha256", &hash), ("role", &role_name)]);
    if !args.agents.is_empty() {
        entry.insert("agents", Array::from_iter(&args.agents).into());
    }
    let text = with_entry(&text, entry)?;
    Settings::parse(&args.config, &text)?;
    replace(&path, folder, &text).with_context(|| format!("can't write {shown}"))?;

    if args.json {
        print_line(serde_json::json!({ "name": name, "role": role_name, "key": key }));
    } else {
        print_line(key);
    }
    eprintln!("Added the {role_name} key {name} to {shown}. Keep the key now: only its hash is stored.");
    if role == Role::Worker && args.agents.is_empty() {
        eprintln!("It serves no agent yet: list those in its entry, as `agents = [\"NAME\"]`.");
    }
    Ok(())
}

fn lock(folder: &Path) -> std::io::Result<File> {
    let folder = File::open(folder)?;
    folder.lock()?;
    Ok(folder)
}

/// Adds to `auth.keys`, in the style that the file uses, and keeps its comments and line ends.
fn with_entry(text: &str, entry: InlineTable) -> anyhow::Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let mut table = entry.clone().into_table();
    // Comments at the end stay above it, since a setting that is commented out there is not the key's.
    let comments = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    let is_first = !document.contains_key("auth");
    if is_first && !comments.is_empty() {
        table.decor_mut().set_prefix(format!("{comments}\n\n"));
        document.set_trailing("");
    }
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let auth = document.entry("auth").or_insert(Item::Table(implicit));
    let empty = if auth.is_table() {
        Item::ArrayOfTables(Default::default())
    } else {
        toml_edit::value(Array::new())
    };
    match auth["keys"].or_insert(empty) {
        Item::ArrayOfTables(keys) => keys.push(table),
        Item::Value(Value::Array(keys)) => keys.push(entry),
        _ => bail!("`auth.keys` is not a list"),
    }
    let edited = document.to_string();
    Ok(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}

/// Replaces the file atomically: a crash leaves the old file or the new one.
fn replace(path: &Path, folder: &Path, text: &str) -> std::io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};

    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = path.metadata() {
        // Keep the owner, so that the gateway's user can still read the file after a run under sudo.
        // Only root may change an owner, so a failure is ignored.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_is_commented_out_at_the_end_stays_above_the_first_key() {
        let entry = InlineTable::from_iter([("name", "ann")]);
        let edited = with_entry("listen = 'a:1'\n\n# public_url = 'b'\n", entry).unwrap();
        assert_eq!(edited, "listen = 'a:1'\n\n# public_url = 'b'\n\n[[auth.keys]]\nname = \"ann\"\n");
    }
}
