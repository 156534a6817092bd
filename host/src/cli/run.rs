//! `skep run`.

use std::io::{IsTerminal, stderr, stdout};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::offline::AgentFile;
use super::print_line;
use super::terminal::{Screen, read_answer};
use crate::directory;
use crate::gateway::{Backend, Gateway};
use crate::model::text::printable;
use crate::model::{Caller, Content, Json, Part, Record, State, joined_text};
use crate::store;
use crate::tasks::{NewTask, Submission, Target, Update, Watch};
use crate::wire::Reply;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    agent: AgentFile,
    /// The text to send. If the agent asks a question, the answer is read from stdin
    #[arg(allow_negative_numbers = true)]
    message: Option<String>,
    /// The skill to call
    #[arg(long, value_name = "ID")]
    skill: Option<String>,
    /// The skill's arguments, like '{"city": "Paris"}'
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// Print the outcome as JSON, as the REST API gives it
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut parts = first_parts(args.message, args.args)?;
    let loaded = args.agent.load().await?;
    let store = store::in_memory(&loaded.settings.tasks);
    let folder = Path::new(".").join(args.agent.file.parent().unwrap_or(Path::new("")));
    let backend = Backend::single_node(store, folder, &loaded.settings).await?;
    let directory = &backend.directory;
    directory.install(loaded.program.clone());
    if loaded.program.settings().allow.agents.is_empty() {
        directory.declare_ready();
    } else {
        // It may call other agents, so load those in the same folder.
        tokio::spawn(directory::watch_folder(directory.clone(), loaded.sandbox.clone()));
    }
    let gateway = Gateway::open(&loaded.settings, backend, loaded.sandbox.memory().clone())?;

    let agent = loaded.program.name().to_string();
    let mut target = Target::New(NewTask { skill: args.skill, ..NewTask::message_to(agent) });
    let mut screen = Screen::default();
    loop {
        let submission = Submission { wants_updates: true, ..Submission::new(target, parts) };
        let mut watch = gateway.submit(&Caller::anonymous_admin(), submission).await?;
        let record = if args.json { watch.settled().await? } else { follow(&mut screen, &mut watch).await? };
        if args.json {
            print_line(serde_json::to_string(&Reply::of(&record))?);
        }
        match &record.summary.failure {
            Some(failure) => bail!("{} ({})", printable(&failure.text), failure.code),
            None if record.summary.state == State::InputRequired => {
                target = Target::Answer(watch.id());
                parts = vec![Part::text(read_answer(&joined_text(record.reply())).await?)];
            }
            None => return Ok(()),
        }
    }
}

fn first_parts(message: Option<String>, arguments: Option<String>) -> anyhow::Result<Vec<Part>> {
    let arguments = arguments.map(Json::parse).transpose();
    let arguments = arguments.context(r#"--args must be JSON, like '{"city": "Paris"}'"#)?;
    let message = message.or_else(|| arguments.is_none().then(String::new));
    Ok(message
        .map(Part::text)
        .into_iter()
        .chain(arguments.map(|json| Part::new(Content::Data(json))))
        .collect())
}

/// Prints a turn's result as it grows.
async fn follow(screen: &mut Screen, watch: &mut Watch) -> anyhow::Result<Arc<Record>> {
    loop {
        match watch.next().await {
            Some(Update::Started(_) | Update::Restarted(_) | Update::Artifact(..)) => {}
            Some(Update::Part(part)) => screen.print(part.as_text())?,
            Some(Update::Status(note)) if stderr().is_terminal() => eprintln!("[{}]", printable(&note)),
            Some(Update::Status(_)) => {}
            Some(Update::Chunk(text)) => screen.print(&text)?,
            Some(Update::Asked(_) | Update::Ended(_)) | None => break,
        }
    }
    let record = watch.settled().await?;
    if record.summary.state == State::Completed {
        if let [Part { content: Content::Bytes(file), .. }] = record.reply()
            && !stdout().is_terminal()
        {
            screen.write_rest(file)?;
            return Ok(record);
        }
        screen.print_rest(&joined_text(record.reply()))?;
        let is_unprintable = |part: &Part| matches!(part.content, Content::Bytes(_) | Content::Url(_));
        if record.reply().iter().any(is_unprintable) || !record.work.output.artifacts.is_empty() {
            tracing::info!("the result also holds files or artifacts, which --json shows");
        }
    }
    screen.end_line();
    Ok(record)
}
