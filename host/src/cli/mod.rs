//! The `skep` command, one file to a subcommand.

mod agents;
mod backend;
mod call;
mod check;
mod deploy;
mod gateway;
mod home;
mod inspect;
mod key;
mod logging;
mod mcp;
mod offline;
mod project;
mod redeliver;
mod run;
mod serve;
mod signals;
mod task;
mod tasks;
mod terminal;
mod versions;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::outbound::traces;

/// An agent gateway: drop a .wasm file in agents/ and it is a live, sandboxed agent.
///
/// With no command, skep serves.
#[derive(Parser)]
#[command(name = "skep", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Args,
}

const EXAMPLES: &str = "Examples:
  skep
  skep run agents/weather-agent.wasm Beijing
  curl localhost:10105/a2a/tasks -d '{\"targetAgent\":\"echo\",\"message\":\"hi\"}'";

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    Serve(serve::Args),
    /// Run one task with no server, and print its result
    Run(run::Args),
    /// Show an agent's card and imports, or why it can't load
    Inspect(inspect::Args),
    /// Load the settings and every agent as `serve` would, and print each problem
    Check(serve::Args),
    /// Create an agent project
    New(project::NewArgs),
    /// Build an agent project into the agents folder
    Build(project::BuildArgs),
    /// Send a task to a running gateway
    Call(call::Args),
    /// List a running gateway's agents and nodes, and the files that failed to load
    Agents(agents::Args),
    /// List a running gateway's tasks
    Tasks(tasks::Args),
    /// Show a task's result, timeline, calls and tokens
    Task(task::ShowArgs),
    /// Answer a task's question, and print what it says next
    Answer(task::AnswerArgs),
    /// Cancel a task
    Cancel(task::Id),
    /// List the tasks that wait for your approval
    Approvals(task::ListArgs),
    /// Let a task that waits for approval start
    Approve(task::DecideArgs),
    /// Fail a task that waits for approval
    Deny(task::DecideArgs),
    /// List your agents' schedules, each with its next run
    Schedules(task::ListArgs),
    /// Upload an agent to a running gateway
    Deploy(deploy::Args),
    /// List the versions of an agent that are kept, with who deployed each
    Versions(versions::ListArgs),
    /// Go back to an earlier version of an agent
    Rollback(versions::RollbackArgs),
    /// Remove an agent from a running gateway
    Remove(versions::RemoveArgs),
    /// Give a subscriber its dead letters again
    Redeliver(redeliver::Args),
    /// Serve MCP on stdio, for a desktop client or an editor to start
    Mcp(mcp::Args),
    /// Manage API keys
    #[command(subcommand)]
    Key(key::Command),
    /// Print the script that completes skep's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// The gateway runs this to compile an agent in a process of its own
    #[command(hide = true)]
    Compile { wasm: PathBuf, cache: PathBuf, engine_settings: u64 },
}

pub fn main() -> ExitCode {
    let matches = without_empty_variables(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(args) => in_runtime(logging::Style::Server(args.home.log_format), serve::serve(args)),
        Command::Run(args) => in_runtime(logging::Style::Command, run::run(args)),
        Command::Inspect(args) => in_runtime(logging::Style::Command, inspect::inspect(args)),
        Command::New(args) => project::new(args),
        Command::Build(args) => project::build(args),
        Command::Call(args) => in_runtime(logging::Style::Command, call::run(args)),
        Command::Agents(args) => in_runtime(logging::Style::Command, agents::run(args)),
        Command::Tasks(args) => in_runtime(logging::Style::Command, tasks::run(args)),
        Command::Task(args) => in_runtime(logging::Style::Command, task::show(args)),
        Command::Answer(args) => in_runtime(logging::Style::Command, task::answer(args)),
        Command::Cancel(args) => in_runtime(logging::Style::Command, task::cancel(args)),
        Command::Approvals(args) => in_runtime(logging::Style::Command, task::approvals(args)),
        Command::Approve(args) => in_runtime(logging::Style::Command, task::decide(args, true)),
        Command::Deny(args) => in_runtime(logging::Style::Command, task::decide(args, false)),
        Command::Schedules(args) => in_runtime(logging::Style::Command, task::schedules(args)),
        Command::Mcp(args) => in_runtime(logging::Style::Server(args.home.log_format), mcp::run(args)),
        Command::Deploy(args) => in_runtime(logging::Style::Command, deploy::run(args)),
        Command::Check(args) => in_runtime(logging::Style::Command, check::run(args)),
        Command::Versions(args) => in_runtime(logging::Style::Command, versions::list(args)),
        Command::Rollback(args) => in_runtime(logging::Style::Command, versions::roll_back(args)),
        Command::Remove(args) => in_runtime(logging::Style::Command, versions::remove(args)),
        Command::Redeliver(args) => in_runtime(logging::Style::Command, redeliver::run(args)),
        Command::Completions { shell } => completions(shell),
        Command::Key(command) => key::run(command),
        Command::Compile { wasm, cache, engine_settings } => {
            crate::sandbox::compile_into(&wasm, cache, engine_settings).map(print_line).map_err(Into::into)
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // Rebuild the command without its hidden subcommands, which the generators would offer too.
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("skep")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "skep", &mut script);
    print_line(String::from_utf8(script)?);
    Ok(())
}

/// Compose files and shell scripts leave a variable empty to mean that it isn't set.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |arg: &clap::Arg| arg.get_env().and_then(std::env::var_os).is_some_and(|it| it.is_empty());
    command
        .mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg })
        .mut_subcommands(without_empty_variables)
}

fn in_runtime(
    style: logging::Style,
    command: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let _flush_on_exit = logging::start(style)?;
    if let logging::Style::Server(_) = style {
        traces::start_export()?;
    }
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    crate::store::report_idleness(&mut builder);
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_timeout(Duration::from_secs(1));
    traces::finish_export();
    outcome
}

/// Unlike `println!`, this doesn't panic when the reader of a pipe has gone.
fn print_line(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
