//! `omnius adjudicate`: decide a case from a file, from flags, or from each line of a batch.

mod batch;
mod input;
mod render;

use std::cell::Cell;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;

use self::input::{CaseFlags, Input};
use super::exit::Exit;
use super::flags::{ModelFlags, WorkspaceFlag, load_config};
use super::out;
use crate::adjudication::admission::Frozen;
use crate::adjudication::proceedings::Status;
use crate::adjudication::signature::Key;
use crate::adjudication::{Bench, Court, DEFAULT_CONCURRENCY, Event};
use crate::error::{Error, Result};
use crate::secrets::Secrets;
use crate::surface::{Signals, block_on};

#[derive(Debug, clap::Args)]
#[command(after_help = include_str!("examples.txt"))]
pub struct Args {
    /// A case as JSON, or `-` for stdin
    #[arg(
        value_name = "CASE",
        required_unless_present = "question",
        conflicts_with = "CaseFlags"
    )]
    case: Option<PathBuf>,
    /// Take one case from each line of CASE, and skip those that already have a verdict
    #[arg(long, requires = "case", conflicts_with = "CaseFlags")]
    batch: bool,
    /// Hear the cases of a batch again even if they have a verdict
    #[arg(long, requires = "batch")]
    redo: bool,
    /// How many cases of a batch to hear at once
    #[arg(long, value_name = "N", default_value_t = 1, requires = "batch", value_parser = bound())]
    jobs: usize,
    /// How many seats of a case to ask at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = bound())]
    concurrency: usize,
    /// Sign each receipt with this SSH key
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
    /// Print one JSON document for each case
    #[arg(long)]
    json: bool,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    workspace: WorkspaceFlag,
    #[command(flatten, next_help_heading = "A case from flags")]
    flags: CaseFlags,
    #[command(flatten, next_help_heading = "Model")]
    model: ModelFlags,
}

fn bound() -> RangedU64ValueParser<usize> {
    (1..=64).into()
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = args.workspace.resolve()?;
    let settings = args.model.resolve(&load_config(&workspace)?);
    let secrets = Secrets::around(&workspace, &Vec::from_iter(settings.key_variables()));
    let bench = Bench::new(settings);
    let key = args.sign.as_deref().map(Key::open).transpose()?;
    let court = Court {
        workspace: &workspace,
        bench: &bench,
        concurrency: args.concurrency,
        key: key.as_ref(),
        secrets: &secrets,
    };
    let frozen = match &args.case {
        Some(path) if args.batch => return block_on(batch::run(court, Input::open(path)?, &args)),
        Some(path) => Input::open(path)?.freeze(&workspace)?,
        None => args.flags.clone().freeze(),
    };
    block_on(hear(court, frozen, &args))
}

async fn hear(court: Court<'_>, frozen: Frozen, args: &Args) -> Result<Exit> {
    let mut signals = Signals::listen()?;
    let stopped = Cell::new(Exit::Interrupted);
    let stop = async { stopped.set(signals.next().await.into()) };
    let quiet = args.quiet;
    let progress = |event: Event<'_>| {
        if !quiet && let Some(line) = event.line() {
            out::note(&line);
        }
    };
    let heard = court.hear(frozen, &progress, stop).await?;
    render::conclusion(&heard, args.json, quiet)?;
    Ok(match heard.receipt.decision.status {
        Status::Interrupted => stopped.get(),
        status => status.into(),
    })
}

fn unreadable(name: &str, cause: std::io::Error) -> Error {
    Error::usage(format!("cannot read {name}: {cause}"))
        .hint("give a case file, `-` for stdin, or --question with --outcome and --evidence")
}
