//! Loads every agent in a folder once, for `skep check`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;

use super::reload::load_named;
use super::scan;
use crate::config::AgentSettings;
use crate::model::text::quoted;
use crate::sandbox::Sandbox;

/// What one name's files give.
pub struct Checked {
    pub has_wasm: bool,
    pub settings: Result<AgentSettings, String>,
}

/// By name.
pub async fn check_folder(sandbox: &Arc<Sandbox>, folder: &Path) -> io::Result<BTreeMap<String, Checked>> {
    let listing = scan::list(folder)?;
    let check = async |(name, files): (String, scan::Files)| {
        let wasm = folder.join(format!("{name}.wasm"));
        let settings = AgentSettings::load(&wasm.with_extension("toml"));
        let settings = match files.wasm {
            None => settings.map_err(|error| error.to_string()),
            Some(_) => match load_named(sandbox, &name, &wasm, settings, None).await {
                Ok(program) => Ok(program.settings().clone()),
                Err(error) => Err(error.to_string()),
            },
        };
        (name, Checked { has_wasm: files.wasm.is_some(), settings })
    };
    let mut checked = BTreeMap::from_iter(join_all(listing.agents.into_iter().map(check)).await);
    for file in listing.miscased {
        let settings = Err(format!("{} is ignored; write its extension in lower case", quoted(&file)));
        checked.insert(file, Checked { has_wasm: false, settings });
    }
    Ok(checked)
}
