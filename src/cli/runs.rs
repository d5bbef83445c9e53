//! `omnius runs`: the list of runs, or one run's timeline and result.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::exit::Exit;
use super::flags::WorkspaceFlag;
use super::out;
use crate::error::Result;
use crate::journal::{
    self, ChildStep, CriterionReport, EffectReport, Entry, Listed, Progress, Report, Step, Store,
};
use crate::objective::{Fact, Signal};
use crate::surface::summary::{self, describe_call};
use crate::text::{count, one_line, printable};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show this run's timeline, criteria, effects and changed files
    run: Option<String>,

    /// List the runs of every workspace
    #[arg(long, conflicts_with = "run")]
    all: bool,

    /// Print what the run changed in its workspace, as a patch
    #[arg(long, requires = "run")]
    diff: bool,

    /// Drop old runs of every workspace, but none that waits
    #[arg(long, conflicts_with = "run")]
    prune: bool,

    /// With --prune: drop runs that have been idle for this long [default: 30d]
    #[arg(long, value_name = "DURATION", requires = "prune", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,

    /// With --prune: then drop finished runs until all take at most this many MiB [default: 1024]
    #[arg(long, value_name = "MIB", requires = "prune")]
    max_size: Option<u32>,

    #[command(flatten)]
    workspace: WorkspaceFlag,

    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    listed: Listed,
    timeline: Vec<Moment>,
    criteria: Vec<CriterionReport>,
    effects: Vec<EffectReport>,
    /// How it last stopped, unless it has been taken up since.
    result: Option<Report>,
    signals: Vec<Signal>,
}

#[derive(Serialize)]
struct Moment {
    at: u64,
    text: String,
}

pub fn run(args: Args) -> Result<Exit> {
    let store = Store::open()?;
    match &args.run {
        Some(id) if args.diff => super::undo::diff(&store, id, &args.workspace, args.json)?,
        None if args.prune => prune(&store, &args)?,
        Some(id) => show(&store, id, args.json)?,
        None => list(&store, &args)?,
    }
    Ok(Exit::Success)
}

fn prune(store: &Store, args: &Args) -> Result<()> {
    let age = args
        .older_than
        .unwrap_or(Duration::from_secs(30 * 24 * 3600));
    let pruned = store.prune(age, u64::from(args.max_size.unwrap_or(1024)) << 20);
    if args.json {
        return out::json(&pruned);
    }
    let size = indicatif::BinaryBytes;
    out::text(&format!(
        "dropped {} and freed {}; {} in use, with {} that can still go on",
        count(pruned.dropped.len(), "run"),
        size(pruned.freed_bytes),
        size(pruned.used_bytes),
        count(pruned.waiting, "run"),
    ))
}

fn list(store: &Store, args: &Args) -> Result<()> {
    let workspace = args.workspace.resolve()?;
    let runs = store.list((!args.all).then_some(&workspace));
    if args.json {
        return out::json(&serde_json::json!({ "runs": runs }));
    } else if runs.is_empty() {
        out::note(match args.all {
            true => "there are no runs",
            false => "there are no runs in this workspace; --all lists those of every other",
        });
        return Ok(());
    }
    let row = |run: &Listed| {
        let place = one_line(&run.workspace.to_string_lossy(), usize::MAX);
        let place = if args.all {
            place + "\t"
        } else {
            String::new()
        };
        format!("{}\t{}\t{place}{}\n", run.run_id, run.status, run.task)
    };
    out::text(&runs.iter().map(row).collect::<String>())
}

fn show(store: &Store, id: &str, json: bool) -> Result<()> {
    let path = store.find(id)?;
    let entries = journal::read(&path)?.entries;
    let own = entries
        .iter()
        .rposition(|entry| matches!(entry.step, Step::Requested(_)));
    let own = &entries[own.unwrap_or(0)..];
    let timeline = own.iter().flat_map(|entry| {
        let moment = |text| Moment { at: entry.at, text };
        lines(entry).into_iter().map(moment)
    });
    let (timeline, signals) = (
        timeline.collect(),
        own.iter().flat_map(|e| e.signals.clone()).collect(),
    );
    let state = journal::replay(entries);
    let listed = store.listed(path);
    let result = state.stopped.filter(|_| listed.status != Progress::Queued);
    let shown = Shown {
        listed,
        timeline,
        criteria: CriterionReport::all(&state.objective),
        effects: state
            .objective
            .ledger
            .own()
            .iter()
            .map(Into::into)
            .collect(),
        result,
        signals,
    };
    match json {
        true => out::json(&shown),
        false => out::styled(&printable(&render(&shown).join("\n"))),
    }
}

fn render(shown: &Shown) -> Vec<String> {
    let run = &shown.listed;
    let mut lines = vec![
        format!(
            "run {} in {}: {}",
            run.run_id,
            run.workspace.display(),
            run.status
        ),
        format!("journal: {}\n", run.journal.display()),
    ];
    for Moment { at, text } in &shown.timeline {
        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(*at);
        lines.push(format!(
            "{} {text}",
            humantime::format_rfc3339_seconds(time)
        ));
    }
    lines.push(String::new());
    match &shown.result {
        Some(report) => {
            let words = report.answer.iter().chain(&report.question);
            lines.extend(words.map(|words| format!("{words}\n")));
            lines.extend(summary::lines(report, false));
        }
        None => lines.extend(summary::standing(&shown.criteria, &shown.effects)),
    }
    lines
}

fn lines(entry: &Entry) -> Vec<String> {
    let short = |text: &str| one_line(text, 140);
    let mut lines = match &entry.step {
        Step::Requested(request) => vec![format!("task: {}", short(&request.task))],
        Step::Attached(files) => Vec::from_iter(
            files
                .iter()
                .map(|it| format!("attached: {}", short(&it.name))),
        ),
        Step::Chose { model, .. } => vec![format!("using {model}")],
        Step::Told(text) => vec![format!("told: {}", short(text))],
        Step::Child(agent, ChildStep::Ended { text, .. }) => {
            vec![format!("  [{agent}] {}", short(text))]
        }
        Step::Child(agent, ChildStep::Replied { reply, .. }) => (reply.calls.iter())
            .map(|call| describe_call(&call.name, &call.arguments))
            .map(|call| format!("sub-agent {agent}: {call}"))
            .collect(),
        Step::Replied { reply, .. } => {
            let said = (!reply.text.is_empty()).then(|| format!("said: {}", short(&reply.text)));
            let calls = reply
                .calls
                .iter()
                .map(|call| describe_call(&call.name, &call.arguments));
            said.into_iter().chain(calls).collect()
        }
        Step::Compacted { .. } => vec!["shortened the conversation".into()],
        Step::Missed { .. } => vec!["no usable reply".into()],
        Step::Returned { text, .. } => vec![format!("  {}", short(text))],
        Step::Stopped(report) => vec![format!("stopped: {}", report.status)],
        _ => Vec::new(),
    };
    lines.extend(entry.facts.iter().filter_map(|fact| match fact {
        Fact::Verified(receipt) => Some(format!("{}: {}", receipt.criterion, receipt.verdict)),
        Fact::Settled { effect, fate, .. } => Some(format!("{effect}: {}", fate.describe())),
        _ => None,
    }));
    lines
}
