//! `omnius undo` and `omnius runs RUN --diff`: put back, or show, the files that a run changed.

use std::path::PathBuf;

use serde::Serialize;

use super::exit::Exit;
use super::flags::WorkspaceFlag;
use super::out;
use crate::error::{Error, Result};
use crate::journal::{EffectReport, Journal, RunId, Store};
use crate::objective::EffectState;
use crate::secrets::Secrets;
use crate::text::{count, one_line};
use crate::undo::{self, Archive, Later, Limit, Plan, Record};

const MOST_NAMES: usize = 50;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// The run's ID
    #[arg(required_unless_present = "last")]
    run: Option<String>,

    /// This workspace's newest run, in place of RUN
    #[arg(long, conflicts_with = "run")]
    last: bool,

    /// Put back the other files, and leave those that have been edited since
    #[arg(long)]
    keep_edited: bool,

    /// Also put back files that have been edited since, or may be another run's; they are saved
    #[arg(long, conflicts_with = "keep_edited")]
    force: bool,

    #[command(flatten)]
    workspace: WorkspaceFlag,

    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome {
    schema: &'static str,
    run_id: RunId,
    restored: Vec<String>,
    removed: Vec<String>,
    /// Edited since the run, and left so.
    kept: Vec<String>,
    failed: Vec<Left<String>>,
    not_undone: Vec<Left<Limit>>,
    /// External effects, which stay.
    effects: Vec<EffectReport>,
    saved: Option<PathBuf>,
}

#[derive(Serialize)]
struct Left<T> {
    path: String,
    reason: T,
}

/// A run whose lock is held, with what it changed.
struct Opened {
    journal: Journal,
    root: PathBuf,
    archive: Archive,
    record: Record,
}

fn open(store: &Store, path: PathBuf, workspace: &WorkspaceFlag) -> Result<Opened> {
    let journal = Journal::open(&path)?;
    let (state, archive) = (journal.state(), store.archive(&journal.id));
    let moved = workspace.dir.is_some().then(|| workspace.resolve());
    let root = moved
        .transpose()?
        .unwrap_or(state.settings.workspace.clone());
    if !root.is_dir() {
        let error = Error::usage(format!("the run's workspace {} is gone", root.display()));
        return Err(error.hint("if it has moved, name it with -C"));
    }
    let record =
        undo::recover(&root, &archive, &path, state.conversation.in_flight).map_err(|cause| {
            Error::failed(format!(
                "cannot use the record in {}: {cause}",
                archive.0.display()
            ))
        })?;
    let wrote = !state.changed.is_empty() || !state.written.is_empty();
    if wrote && !archive.has_record() {
        let error = Error::failed(format!("run {} has no record of its files", journal.id));
        return Err(error.hint("`omnius runs --prune` may have dropped it, or the disk was full"));
    }
    Ok(Opened {
        journal,
        root,
        archive,
        record,
    })
}

pub fn run(args: Args) -> Result<Exit> {
    let outcome = carry_out(&args)?;
    match args.json {
        true => out::json(&outcome)?,
        false => out::text(&render(&outcome))?,
    }
    if !outcome.failed.is_empty() {
        out::note("hint: remove the cause of each failure, and undo again");
    }
    let lapsed = |it: &Left<Limit>| it.reason == Limit::Unrecorded;
    Ok(
        if outcome.failed.is_empty() && !outcome.not_undone.iter().any(lapsed) {
            Exit::Success
        } else {
            Exit::Failed
        },
    )
}

/// What `/undo` does in a session, with the flags that were typed after it.
pub fn page(run: &RunId, flags: &str) -> Result<String> {
    let args = Args {
        run: Some(run.to_string()),
        keep_edited: flags == "--keep-edited",
        force: flags == "--force",
        ..Args::default()
    };
    if !(flags.is_empty() || args.keep_edited || args.force) {
        return Err(Error::usage(
            "/undo takes --keep-edited, --force or nothing",
        ));
    }
    Ok(render(&carry_out(&args)?))
}

fn carry_out(args: &Args) -> Result<Outcome> {
    let store = Store::open()?;
    let path = match &args.run {
        Some(id) => store.find(id)?,
        None => {
            let newest = store.newest(&args.workspace.resolve()?);
            let none = || Error::usage("there is no run in this workspace").hint("name it with -C");
            newest.ok_or_else(none)?
        }
    };
    let Opened {
        journal,
        root,
        archive,
        record,
    } = open(&store, path, &args.workspace)?;
    let (mut limits, lapsed) = (record.limits(), journal.state().lapsed);
    limits.retain(|(_, limit)| !(args.force && *limit == Limit::Shared));
    limits.extend(lapsed.then(|| (".".into(), Limit::Unrecorded)));
    let later = if args.force {
        Later::Overwrite
    } else {
        Later::Keep
    };
    let plan = Plan::new(&root, &archive, record, later);
    let kept = if args.force {
        Vec::new()
    } else {
        plan.edited.clone()
    };
    if !kept.is_empty() && !args.keep_edited {
        let names =
            Vec::from_iter(kept.iter().take(MOST_NAMES).map(|it| one_line(it, 200))).join(", ");
        return Err(Error::usage(format!(
            "nothing was undone, since these have been edited after the run: {names}"
        ))
        .hint("pass --keep-edited to undo the rest, or --force to save the edits and undo all"));
    }
    let undone = (plan.carry_out()).map_err(|cause| {
        Error::failed(format!("cannot write to {}: {cause}", archive.0.display()))
            .hint("free some space there, and try again")
    })?;
    let effects = journal
        .state()
        .objective
        .ledger
        .own()
        .iter()
        .map(EffectReport::from);
    Ok(Outcome {
        schema: "omnius.undo.v1",
        run_id: journal.id.clone(),
        restored: undone.restored,
        removed: undone.removed,
        kept,
        failed: left(undone.failed),
        not_undone: left(limits),
        effects: effects
            .filter(|effect| effect.state != EffectState::Absent)
            .collect(),
        saved: undone.saved,
    })
}

pub fn diff(store: &Store, id: &str, workspace: &WorkspaceFlag, json: bool) -> Result<()> {
    let Opened {
        journal,
        root,
        archive,
        record,
    } = open(store, store.find(id)?, workspace)?;
    let secrets = Secrets::around(&root, &[]);
    secrets.search(&root);
    let patch = undo::diff(&record, &archive, &secrets);
    if json {
        return out::json(&serde_json::json!({
            "schema": "omnius.diff.v1",
            "run_id": journal.id,
            "diff": patch,
            "not_undone": left(record.limits()),
            "snapshot_ms": record.micros as f64 / 1e3,
        }));
    }
    for (path, limit) in record.limits().iter().take(MOST_NAMES) {
        let label = if *limit == Limit::Shared {
            "unsure"
        } else {
            "not shown"
        };
        out::note(&format!(
            "{label}: {}: {}",
            one_line(path, 200),
            limit.describe()
        ));
    }
    if patch.is_empty() {
        out::note("the run changed no file");
        return Ok(());
    }
    out::text(&patch)
}

fn left<T>(items: Vec<(String, T)>) -> Vec<Left<T>> {
    items
        .into_iter()
        .map(|(path, reason)| Left { path, reason })
        .collect()
}

fn render(outcome: &Outcome) -> String {
    let mut lines = Vec::new();
    let mut list = |label: &str, items: Vec<String>| {
        lines.extend(
            items
                .iter()
                .take(MOST_NAMES)
                .map(|it| format!("{label} {}", one_line(it, 400))),
        );
        if items.len() > MOST_NAMES {
            lines.push(format!(
                "{label} {}",
                count(items.len() - MOST_NAMES, "other")
            ));
        }
    };
    list("restored", outcome.restored.clone());
    list("removed", outcome.removed.clone());
    list("kept your edit of", outcome.kept.clone());
    list(
        "failed on",
        outcome
            .failed
            .iter()
            .map(|it| format!("{}: {}", it.path, it.reason))
            .collect(),
    );
    let limits = outcome
        .not_undone
        .iter()
        .map(|it| format!("{}: {}", it.path, it.reason.describe()));
    let effects = outcome
        .effects
        .iter()
        .map(|it| format!("the effect {} {}: it is {}", it.kind, it.target, it.state));
    list("cannot undo", effects.chain(limits).collect());
    if outcome.restored.is_empty() && outcome.removed.is_empty() {
        lines.insert(0, "no file to put back".into());
    }
    lines.extend(
        outcome
            .saved
            .iter()
            .map(|it| format!("what was replaced is in {}", it.display())),
    );
    lines.join("\n")
}
