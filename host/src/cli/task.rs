//! `skep task`, `answer`, `cancel`, `approve`, `deny`, `approvals` and `schedules`.

use std::time::Duration;

use skep_client::{Approval, Call, Content, Details, State, TimelineEntry};

use super::gateway::{Address, explain, table, time};
use super::print_line;
use super::terminal::for_terminal;
use crate::model::text::{printable, shorten};

#[derive(clap::Args)]
pub struct Id {
    /// The task's id, as `skep tasks` shows it
    id: String,
    #[command(flatten)]
    gateway: Address,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    /// Print JSON, as the REST API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    task: Id,
}

#[derive(clap::Args)]
pub struct AnswerArgs {
    #[command(flatten)]
    task: Id,
    /// The answer to its question
    #[arg(allow_negative_numbers = true)]
    message: String,
}

#[derive(clap::Args)]
pub struct DecideArgs {
    /// Why, for the task's timeline
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    task: Id,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Print JSON, as the REST API gives it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gateway: Address,
}

pub async fn answer(args: AnswerArgs) -> anyhow::Result<()> {
    let outcome =
        args.task.gateway.client()?.answer(args.task.id.trim(), args.message).await.map_err(explain)?;
    if outcome.state == State::InputRequired {
        print_line(for_terminal(&outcome.text));
        eprintln!("That is another question; `skep answer` answers it too.");
        return Ok(());
    }
    print_line(for_terminal(&outcome.completed().map_err(explain)?.text));
    Ok(())
}

pub async fn cancel(task: Id) -> anyhow::Result<()> {
    task.gateway.client()?.cancel(task.id.trim()).await.map_err(explain)?;
    print_line("Cancelled");
    Ok(())
}

pub async fn decide(args: DecideArgs, approves: bool) -> anyhow::Result<()> {
    let client = args.task.gateway.client()?;
    client.decide(args.task.id.trim(), approves, args.reason.as_deref()).await.map_err(explain)?;
    print_line(if approves { "Approved" } else { "Denied" });
    Ok(())
}

pub async fn approvals(args: ListArgs) -> anyhow::Result<()> {
    let approvals = args.gateway.client()?.approvals().await.map_err(explain)?;
    if args.json {
        print_line(serde_json::to_string_pretty(&serde_json::json!({ "approvals": approvals }))?);
    } else if approvals.is_empty() {
        print_line("No task waits for your approval");
    } else {
        print_line(table(
            ["ID", "AGENT", "SKILL", "CALLER", "ARGUMENTS"],
            approvals.iter().map(approval_row),
        ));
    }
    Ok(())
}

/// The arguments are never shortened, since they are what is approved.
fn approval_row(approval: &Approval) -> [String; 5] {
    let shown = approval.parts.iter().map(|part| match &part.content {
        Content::Text(text) | Content::Url(text) => text.clone(),
        Content::Data(json) => json.to_string(),
        _ => "(a file, which --json shows)".into(),
    });
    [
        approval.task_id.clone(),
        approval.agent.clone(),
        approval.skill.clone().unwrap_or_default(),
        approval.caller.clone(),
        shown.collect::<Vec<_>>().join(" "),
    ]
}

pub async fn schedules(args: ListArgs) -> anyhow::Result<()> {
    let schedules = args.gateway.client()?.schedules().await.map_err(explain)?;
    if args.json {
        print_line(serde_json::to_string_pretty(&serde_json::json!({ "schedules": schedules }))?);
    } else if schedules.is_empty() {
        print_line("No schedules");
    } else {
        let rows = schedules
            .into_iter()
            .map(|it| [it.agent, it.name, it.times, it.next_run.map(time).unwrap_or_default()]);
        print_line(table(["AGENT", "SCHEDULE", "TIMES", "NEXT RUN"], rows));
    }
    Ok(())
}

pub async fn show(args: ShowArgs) -> anyhow::Result<()> {
    let details = args.task.gateway.client()?.details(args.task.id.trim()).await.map_err(explain)?;
    if args.json {
        print_line(serde_json::to_string_pretty(&details)?);
        return Ok(());
    }
    for (name, value) in facts(&details) {
        print_line(format!("{name:9}{}", printable(&value)));
    }
    let events = details.timeline.iter().map(event_row);
    let mut rows: Vec<_> = events.chain(details.calls.iter().flatten().map(call_row)).collect();
    rows.sort_by_key(|(time, _)| *time);
    let rows = rows.into_iter().map(|(time, [what, detail, outcome])| {
        [format!("+{}", span(time.saturating_sub(details.task.created_at))), what, detail, outcome]
    });
    print_line(format!("\n{}", table(["TIME", "WHAT", "DETAIL", "OUTCOME"], rows)));
    if details.journal_full {
        eprintln!(
            "Its journal has reached `limits.journal`, so later calls are missing and it can't be resumed."
        );
    }
    Ok(())
}

fn facts(details: &Details) -> impl Iterator<Item = (&'static str, String)> {
    let task = &details.task;
    let result_name = if task.state == State::InputRequired { "Question" } else { "Result" };
    let facts = [
        ("Task", Some(task.id.clone())),
        ("Agent", Some(task.agent.clone())),
        ("Skill", details.skill.clone()),
        ("Caller", Some(details.caller.clone())),
        ("State", Some(task.state.to_string())),
        ("Approval", task.approval.clone()),
        ("Wakes", task.sleeps_until.map(time)),
        ("Tokens", task.usage.map(|it| format!("{} in, {} out", it.input_tokens, it.output_tokens))),
        (result_name, task.result.as_deref().map(|text| shorten(text, 2000).into())),
        ("Error", task.error.clone()),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

fn event_row(entry: &TimelineEntry) -> (u64, [String; 3]) {
    let by = entry.by.as_ref().map(|by| format!("by {by}"));
    let detail: Vec<_> = by.into_iter().chain(entry.text.clone()).collect();
    (entry.time, [entry.event.clone(), shorten(&detail.join(": "), 70).into(), String::new()])
}

fn call_row(call: &Call) -> (u64, [String; 3]) {
    let took = call.millis.map(|millis| format!(" in {}", span(millis))).unwrap_or_default();
    let tokens =
        call.usage.map(|it| format!(", {} tokens", it.input_tokens + it.output_tokens)).unwrap_or_default();
    (
        call.started_at,
        [call.kind.clone(), shorten(&call.target, 70).into(), format!("{}{took}{tokens}", call.outcome)],
    )
}

fn span(millis: u64) -> String {
    humantime::format_duration(Duration::from_millis(millis)).to_string()
}
