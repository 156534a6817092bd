//! `skep call`.

use std::io::{IsTerminal, stderr};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, anyhow};
use skep_client::{Client, Content, Error, Json, Outcome, Part, Request, State, TaskStream, Update};

use super::gateway::{Address, explain};
use super::print_line;
use super::signals::StopSignals;
use super::terminal::{Screen, read_answer};
use crate::model::text::printable;

/// After Ctrl-C, a gateway that doesn't answer holds the command no longer than this.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The agent's name, as `skep agents` shows it
    agent: String,
    /// The text to send. If the agent asks a question, the answer is read from stdin
    #[arg(allow_negative_numbers = true)]
    message: Option<String>,
    /// Print the result as it grows
    #[arg(long, conflicts_with = "json")]
    stream: bool,
    /// The skill to call
    #[arg(long, value_name = "ID")]
    skill: Option<String>,
    /// The skill's arguments, like '{"city": "Paris"}'
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// Print the outcome as JSON, as the REST API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Address,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let request = request(&args)?;
    let client = args.gateway.client()?;
    let mut signals = StopSignals::catch()?;
    // Streamed even when nothing is shown, since only a stream tells the id while the task runs.
    let mut starting = pin!(client.stream(request));
    let mut task = tokio::select! {
        started = &mut starting => started.map_err(explain)?,
        () = signals.next() => return Err(cancel(&client, starting).await),
    };
    tokio::select! {
        outcome = converse(&mut task, &args) => outcome,
        () = signals.next() => Err(cancel(&client, async { Ok(task) }).await),
    }
}

fn request(args: &Args) -> anyhow::Result<Request> {
    let arguments = args.args.as_deref().map(str::parse::<Json>).transpose();
    let arguments = arguments.context(r#"--args must be JSON, like '{"city": "Paris"}'"#)?;
    let mut request = Request::to(&args.agent);
    if let Some(message) = &args.message {
        request = request.text(message);
    }
    if let Some(arguments) = arguments {
        request = request.data(arguments);
    }
    if let Some(skill) = &args.skill {
        request = request.skill(skill);
    }
    Ok(request)
}

async fn converse(task: &mut TaskStream, args: &Args) -> anyhow::Result<()> {
    let mut screen = Screen::default();
    while let Some(update) = task.next().await.map_err(|error| lost(task, error))? {
        match update {
            Update::Chunk(text) if args.stream => screen.print(&text)?,
            Update::Status(note) if args.stream && stderr().is_terminal() => {
                eprintln!("[{}]", printable(&note));
            }
            Update::Restarted if args.stream => {
                screen.end_line();
                eprintln!("[the agent was interrupted, and starts again]");
            }
            Update::Settled(outcome) => {
                show(&outcome, &mut screen, args)?;
                if outcome.state != State::InputRequired {
                    return outcome.completed().map(drop).map_err(explain);
                }
                let unanswered = || format!("task {} is left waiting", printable(task.task_id()));
                let answer = read_answer(&outcome.text).await.with_context(unanswered)?;
                task.answer(answer).await.map_err(explain)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn show(outcome: &Outcome, screen: &mut Screen, args: &Args) -> anyhow::Result<()> {
    if args.json {
        print_line(serde_json::to_string(outcome)?);
    } else if outcome.state == State::Completed {
        if !args.stream {
            screen.print(&outcome.text)?;
        }
        screen.end_line();
        let is_file = |part: &Part| matches!(part.content, Content::Bytes(_) | Content::Url(_));
        if outcome.parts.iter().any(is_file) || !outcome.artifacts.is_empty() {
            tracing::info!("the result also holds files or artifacts, which --json shows");
        }
    }
    screen.end_line();
    Ok(())
}

fn lost(task: &TaskStream, error: Error) -> anyhow::Error {
    explain(error).context(format!("can't follow task {}", printable(task.task_id())))
}

/// Returns what to tell the user.
async fn cancel(client: &Client, task: impl Future<Output = Result<TaskStream, Error>>) -> anyhow::Error {
    let cancelling = async {
        let id = task.await?.task_id().to_owned();
        client.cancel(&id).await
    };
    match tokio::time::timeout(CANCEL_TIMEOUT, cancelling).await {
        Ok(Ok(())) => anyhow!("the task was cancelled"),
        Ok(Err(error)) => explain(error).context("can't cancel the task"),
        Err(_) => anyhow!("the gateway doesn't answer, so the task may still run; `skep tasks` shows it"),
    }
}
