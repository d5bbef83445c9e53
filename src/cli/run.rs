//! `omnius "<task>"` and `omnius run`: start a run, or go on with the one that its key names.

use std::path::Path;
use std::sync::Arc;

use super::exit::Exit;
use super::flags::load_config;
use super::task::stdin::{self, StdinFlags};
use super::task::{RunFlags, Task};
use crate::agent::Origin;
use crate::config::{Config, RunOptions};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::journal::{self, Journal, Key, Request, RunId, Settings, Store};
use crate::secrets::Secrets;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to do, in quotes; `-` reads it from stdin
    #[arg(value_name = "TASK")]
    pub words: Vec<String>,

    /// Follow up this workspace's newest run, with its conversation and its effects
    #[arg(long = "continue", conflicts_with = "key")]
    follow_up: bool,

    /// Idempotency key: the same key and request again resumes the run, or gives its result
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,

    /// Share keys under this name, in place of the workspace's path
    #[arg(long, value_name = "NAME", requires = "key")]
    key_scope: Option<String>,

    #[command(flatten)]
    stdin: StdinFlags,

    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: Args) -> Result<Exit> {
    let workspace = args.flags.workspace.resolve()?;
    let config = load_config(&workspace)?;
    refuse_untrusted_proof(&config)?;
    let (store, id) = (Store::open()?, RunId::fresh());
    let text = task_text(&args.words)?;
    let task = Task::new(args.flags, store.clone())?;
    let input = match args.words == ["-"] {
        true => None,
        false => stdin::read(&args.stdin)?,
    };
    let mut settings = task.settings(Settings {
        workspace,
        options: config.run.clone(),
        model: config.model.clone(),
        url_from_environment: false,
    });

    let mut key = None;
    if let Some(name) = &args.key {
        let place = settings.workspace.as_os_str().as_encoded_bytes();
        let scope = args
            .key_scope
            .as_ref()
            .map_or(place, |scope| scope.as_bytes());
        let request = identity(&text, input.as_deref(), &settings.options);
        let taken = key.insert(Arc::new(Key::take(&store, scope, name, request)?));
        if let Some(run) = &taken.run {
            let journal = Journal::open(&store.find(run.as_str())?)?;
            return task.resume(journal, Some(settings.workspace), None, &config);
        }
        let root = store.root.display();
        task.progress.notice(&format!(
            "new key {name:?}: it holds for as long as {root} persists"
        ));
    }
    let input = input.map(|bytes| Secrets::around(&settings.workspace, &[]).redact_if_text(bytes));
    let context = input.map(|bytes| stdin::context(&bytes, &store.output(&id), &task.progress));
    let context = context.transpose()?;
    let mut after = Vec::new();
    if args.follow_up {
        let newest = newest(&store, &settings.workspace)?;
        if !newest
            .state()
            .stopped
            .as_ref()
            .is_some_and(|report| report.status.is_final())
        {
            // To fork a run that can still resume would give its effects two ledgers.
            let words = [Some(text), context]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>();
            return task.resume(newest, None, Some(words.join("\n\n")), &config);
        }
        let model = newest.state().settings.model.clone();
        settings = task.settings(Settings { model, ..settings });
        after = journal::read(newest.path())?.entries;
    }
    let origin = Origin::New {
        id,
        request: Request {
            task: text,
            context,
        },
        after,
        key: key.clone(),
    };
    task.run(origin, settings, &config)
}

fn task_text(words: &[String]) -> Result<String> {
    let text = match words {
        [] => String::new(),
        [word] if word == "-" => stdin::text()?,
        [word] => word.clone(),
        _ => {
            return Err(Error::usage("the task must be one argument")
                .hint("put it in quotes, as in: omnius \"fix the failing test\""));
        }
    };
    if text.trim().is_empty() {
        return Err(Error::usage("there is no task").hint(
            "give one, as in: omnius \"fix the failing test\" --check \"make test\"; or see `omnius --help`",
        ));
    }
    Ok(text.trim().into())
}

/// Other untrusted settings are skipped. To skip a check would let the run end unchecked.
fn refuse_untrusted_proof(config: &Config) -> Result<()> {
    let proof = |name: &&&str| ["check", "until", "protect"].contains(name);
    match config.untrusted.iter().find(proof) {
        Some(name) => Err(Error::usage(format!(
            ".omnius/config.toml sets `{name}`, and is not trusted"
        ))
        .hint("read the file, and accept it with `omnius trust`")),
        None => Ok(()),
    }
}

/// What makes two requests under one key the same request.
fn identity(task: &str, input: Option<&[u8]>, options: &RunOptions) -> Digest {
    let set =
        |commands: &[String]| Digest::of_parts(std::collections::BTreeSet::from_iter(commands));
    Digest::of_parts([
        Digest::of(task),
        Digest::of(input.unwrap_or_default()),
        set(&options.check),
        set(&options.until),
    ])
}

fn newest(store: &Store, workspace: &Path) -> Result<Journal> {
    let newest = store
        .list(Some(workspace))
        .into_iter()
        .next()
        .ok_or_else(|| {
            Error::usage(format!(
                "there is no run to follow up in {}",
                workspace.display()
            ))
            .hint("leave out --continue, or name the run's workspace with -C")
        })?;
    Journal::open(&newest.journal)
}
