//! `skep new` and `skep build`.

use std::path::PathBuf;

use anyhow::anyhow;
use skep_build::Language;

use crate::model::name;
use crate::model::text::quoted;

#[derive(clap::Args)]
pub struct NewArgs {
    /// The agent's name, and its project's folder
    name: String,
    /// The language to write it in
    #[arg(long, ignore_case = true)]
    lang: Language,
}

#[derive(clap::Args)]
pub struct BuildArgs {
    /// The project
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where NAME.wasm goes [default: agents, in the folder where `skep new` ran]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Build again whenever a source file changes
    #[arg(long)]
    watch: bool,
}

pub fn new(args: NewArgs) -> anyhow::Result<()> {
    name::check(&args.name).map_err(|rule| anyhow!("{} can't be used: {rule}", quoted(&args.name)))?;
    skep_build::new_project(&args.name, args.lang).map(drop)
}

pub fn build(args: BuildArgs) -> anyhow::Result<()> {
    if args.watch {
        skep_build::watch(&args.dir, args.out.as_deref())
    } else {
        skep_build::build(&args.dir, args.out.as_deref()).map(drop)
    }
}
