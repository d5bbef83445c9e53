//! `omnius resume`: go on with a run that stopped.

use std::path::{Path, PathBuf};

use super::exit::Exit;
use super::flags::load_config;
use super::task::{RunFlags, Task, stdin};
use crate::error::{Error, Result};
use crate::journal::{Journal, Progress, Status, Store};

// A run keeps its model, whatever the environment of the day names.
#[derive(Debug, clap::Args)]
#[command(mut_arg("model", |arg| arg.env(None)), mut_arg("base_url", |arg| arg.env(None)))]
pub struct Args {
    /// The run's ID
    #[arg(required_unless_present = "last")]
    run: Option<String>,

    /// The answer to its question, or advice for a run that has none; `-` reads it from stdin
    #[arg(conflicts_with = "last")]
    answer: Option<String>,

    /// This workspace's newest run, in place of RUN
    #[arg(long)]
    last: bool,

    /// Refuse unless this is the token of the waiting question
    #[arg(long, value_name = "T")]
    token: Option<String>,

    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let (store, workspace) = (Store::open()?, &args.flags.workspace);
    let (path, answer) = match args.run {
        Some(id) if !args.last => (store.find(&id)?, args.answer),
        answer => (last(&store, &workspace.resolve()?)?, answer),
    };
    let answer = answer.map(answer_text).transpose()?;
    let journal = Journal::open(&path)?;
    admit(&journal, args.token.as_deref())?;
    let moved = workspace
        .dir
        .is_some()
        .then(|| workspace.resolve())
        .transpose()?;
    let config = load_config(
        moved
            .as_ref()
            .unwrap_or(&journal.state().settings.workspace),
    )?;
    Task::new(args.flags, store)?.resume(journal, moved, answer, &config)
}

fn answer_text(given: String) -> Result<String> {
    let text = if given == "-" { stdin::text()? } else { given };
    if text.trim().is_empty() {
        return Err(Error::usage("the answer is empty").hint("give one, or leave the argument out"));
    }
    Ok(text.trim().into())
}

fn admit(journal: &Journal, token: Option<&str>) -> Result<()> {
    let (id, state) = (&journal.id, journal.state());
    if state
        .stopped
        .as_ref()
        .is_some_and(|report| report.status.is_final())
    {
        return Err(Error::usage(format!("run {id} is finished")).hint(format!(
            "`omnius runs {id}` shows its result, and `omnius --continue \"<task>\"` follows it up"
        )));
    }
    let waiting = state.objective.question.as_ref().map(|q| q.token.as_str());
    if token.is_some_and(|token| Some(token.trim()) != waiting) {
        return Err(
            Error::usage(format!("run {id} has no question waiting with that token")).hint(
                format!("it may have been answered already; see `omnius runs {id}`"),
            ),
        );
    }
    Ok(())
}

fn last(store: &Store, workspace: &Path) -> Result<PathBuf> {
    let runs = store.list(Some(workspace));
    let waiting = runs
        .iter()
        .filter(|run| run.status == Progress::Stopped(Status::NeedsInput));
    let waiting: Vec<&str> = waiting.map(|run| run.run_id.as_str()).collect();
    if waiting.len() > 1 {
        return Err(
            Error::usage(format!("{} runs here wait for an answer", waiting.len()))
                .hint(format!("name one of them: {}", waiting.join(", "))),
        );
    }
    runs.into_iter()
        .next()
        .map(|run| run.journal)
        .ok_or_else(|| {
            Error::usage(format!("there is no run in {}", workspace.display()))
                .hint("name its workspace with -C; `omnius runs --all` lists every run")
        })
}
