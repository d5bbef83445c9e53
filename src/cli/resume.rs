//! `omnius resume`: go on with a run that stopped.

use std::path::{Path, PathBuf};

use super::exit::Exit;
use super::flags::DeskFlags;
use super::task::files::FileFlags;
use super::task::{Output, OutputFlags, stdin};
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
    files: FileFlags,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    flags: DeskFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let (store, workspace) = (Store::open()?, &args.flags.workspace);
    let (path, answer) = match args.run {
        Some(id) if !args.last => (store.find(&id)?, args.answer),
        answer => (last(&store, &workspace.resolve()?)?, answer),
    };
    let answer = answer.map(answer_text).transpose()?;
    let journal = Journal::open(&path)?;
    let workspace = match workspace.dir {
        Some(_) => workspace.resolve()?,
        None => journal.state().settings.workspace.clone(),
    };
    let (mut desk, output) = (args.flags.desk_at(workspace)?, Output::new(&args.output));
    desk.options.output_schema = args.files.output_schema()?;
    let prepared = desk.resume(journal, answer, args.token.as_deref(), output.events())?;
    output.run(prepared.attach(args.files.attachments()?)?)
}

fn answer_text(given: String) -> Result<String> {
    let text = if given == "-" { stdin::text()? } else { given };
    if text.trim().is_empty() {
        return Err(Error::usage("the answer is empty").hint("give one, or leave the argument out"));
    }
    Ok(text.trim().into())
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
