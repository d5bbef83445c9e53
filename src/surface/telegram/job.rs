//! Carrying a job out, from wherever a crash left it, with no more permission than its chat has.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Log;
use super::api::TOKEN;
use super::ledger::{Job, Role, Seat};
use crate::agent::Origin;
use crate::config::{RunOptions, SandboxMode};
use crate::error::{Error, Result};
use crate::event::{Event, Sink};
use crate::journal::{self, Entry, Journal, Report, RunId, State, Status};
use crate::model::{Model, ModelErrorKind};
use crate::objective::urls;
use crate::surface::{self, Desk, Prepared, Task};
use crate::tools::{self, permit::selection};

/// A run holds a copy of the one that it follows up, so a conversation has to end somewhere.
const MOST_HISTORY_BYTES: u64 = 4 << 20;

/// Finds at the start what would keep every run from starting.
pub async fn check(desk: &Desk) -> Result<()> {
    selection::check(&desk.settings().options, tools::specs)?;
    if let Prepared::Order(order) = desk.begin(Task::default(), Arc::new(|_| {}))?
        && let Err(error) = Model::open(&order.model).await
        // A provider that is down now may be up by the first message.
        && error.kind == ModelErrorKind::Usage
    {
        return Err(error.into());
    }
    Ok(())
}

pub async fn run(
    desk: &Desk,
    seat: Seat,
    job: Job,
    stop: CancellationToken,
    log: Log,
) -> Result<Report> {
    let events: Sink = Arc::new(move |event: Event<'_>| match event {
        Event::Started { run_id, resumed } => {
            let verb = if resumed { "resumes" } else { "starts" };
            log(&format!("{seat}: run {run_id} {verb}"));
        }
        Event::Warning { text } => log(&format!("{seat}: warning: {text}")),
        _ => {}
    });
    match prepare(desk, job, events)? {
        Prepared::Waiting(report) => Ok(*report),
        Prepared::Order(mut order) => {
            // Not the run's recorded options, which a resume on the command line may have widened.
            order.settings.options = confine(desk.settings().options, seat);
            surface::spawn_until(*order, stop)?.await
        }
    }
}

fn prepare(desk: &Desk, job: Job, events: Sink) -> Result<Prepared> {
    let path = match (desk.store.find(job.run.as_str()), &job.role) {
        (Err(_), Role::Task { after }) => {
            let history = after.as_ref().and_then(|run| history(desk, run));
            let task = Task {
                text: job.input.text,
                ..Task::default()
            };
            let mut prepared = desk.begin(task, events)?;
            if let Prepared::Order(order) = &mut prepared
                && let Origin::New { id, after, .. } = &mut order.origin
            {
                // A fenced run never resumes, so an unfinished one can hand its effects down too.
                (*id, *after) = (job.run, history.unwrap_or_default());
            }
            return Ok(prepared);
        }
        (found, _) => found?,
    };
    let journal = Journal::open(&path)?;
    let state = journal.state();
    if state.settings.workspace != desk.workspace {
        let (run, workspace) = (job.run, state.settings.workspace.display());
        return Err(Error::usage(format!("run {run} belongs to {workspace}"))
            .hint(format!("go on with it there: omnius resume {run}")));
    }
    let is_unheard = matches!(job.role, Role::Answer { told } if told == state.given.len());
    match &state.stopped {
        _ if is_unheard => desk.resume(journal, Some(job.input.text), None, events),
        Some(report) if report.status != Status::Interrupted => {
            Ok(Prepared::Waiting(Box::new(report.clone())))
        }
        // It had asked when the stop came, and has yet to say so.
        Some(report) if report.question.is_some() => Ok(Prepared::Waiting(Box::new(Report {
            status: Status::NeedsInput,
            ..report.clone()
        }))),
        _ => desk.resume(journal, None, None, events),
    }
}

/// What a chat may do at most, whatever the flags and the configuration say.
fn confine(mut options: RunOptions, seat: Seat) -> RunOptions {
    options.deny_tool.push("adjudicate".into());
    options.allow_elevation = false;
    options.strict_urls = true;
    options.secluded = true;
    options.env.retain(|name| name != TOKEN);
    if !seat.is_group() {
        return options;
    }
    // With the network, a login or a server's tools, a run could change things elsewhere.
    options
        .deny_tool
        .extend(["write", "edit", "mcp.*"].map(String::from));
    RunOptions {
        sandbox: Some(SandboxMode::ReadOnly),
        add_dir: Vec::new(),
        allow_read: Vec::new(),
        network: false,
        allow_port: Vec::new(),
        env: Vec::new(),
        ..options
    }
}

/// How many things the run has been told, if it can resume here.
pub fn told(desk: &Desk, run: &RunId) -> Option<usize> {
    let state = state(desk, run)?;
    (!state.is_finished() && state.settings.workspace == desk.workspace)
        .then_some(state.given.len())
}

/// The text without the URLs that the run has no receipt for.
pub fn vouch(desk: &Desk, run: &RunId, text: &str) -> String {
    let state = state(desk, run).unwrap_or_default();
    urls::withhold(text, &urls::receipts(&state.objective, text, &state.given))
}

fn state(desk: &Desk, run: &RunId) -> Option<State> {
    let contents = journal::read(&desk.store.find(run.as_str()).ok()?).ok()?;
    Some(journal::replay(contents.entries))
}

/// Nothing, if the run has been pruned, has grown too long or is of another workspace.
fn history(desk: &Desk, run: &RunId) -> Option<Vec<Entry>> {
    let path = desk.store.find(run.as_str()).ok()?;
    let fits = path.metadata().ok()?.len() <= MOST_HISTORY_BYTES;
    let contents = fits.then(|| journal::read(&path).ok())??;
    (contents.header.workspace == desk.workspace).then_some(contents.entries)
}
