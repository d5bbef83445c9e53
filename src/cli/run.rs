//! `omnius "<task>"` and `omnius run`: start a run, or go on with the one that its key names.

use std::io::IsTerminal;

use super::exit::Exit;
use super::flags::DeskFlags;
use super::task::files::FileFlags;
use super::task::stdin::{self, StdinFlags};
use super::task::{Output, OutputFlags};
use super::waiting;
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::surface::{Desk, KeyName, Prepared, Task};
use crate::text;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to do, in quotes; `-` reads it from stdin
    #[arg(value_name = "TASK")]
    pub words: Vec<String>,

    /// Follow up this workspace's newest run, with its conversation and its effects
    #[arg(long = "continue", conflicts_with = "key")]
    pub follow_up: bool,

    /// Idempotency key: the same key and request again resumes the run, or gives its result
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,

    /// Share keys under this name, in place of the workspace's path
    #[arg(long, value_name = "NAME", requires = "key")]
    key_scope: Option<String>,

    #[command(flatten)]
    stdin: StdinFlags,

    #[command(flatten)]
    files: FileFlags,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    pub flags: DeskFlags,
}

impl Args {
    /// No task, a person at a terminal, and no flag that is meant for one task.
    pub fn opens_a_session(&self) -> bool {
        let bare = self.words.is_empty()
            && self.key.is_none()
            && self.output.are_unset()
            && self.files.are_unset();
        bare && waiting::audience().is_attended() && std::io::stdout().is_terminal()
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let (mut desk, output) = (args.flags.desk()?, Output::new(&args.output));
    let text = task_text(&args.words)?;
    desk.options.output_schema = args.files.output_schema()?;
    let attachments = args.files.attachments()?;
    let input = match args.words == ["-"] {
        true => None,
        false => stdin::read(&args.stdin)?,
    };
    if let Some(bytes) = &input {
        let size = text::count(bytes.len(), "byte");
        output.progress.notice(&format!("read {size} from stdin"));
    }
    let scope = args.key_scope;
    let task = Task {
        text,
        input,
        attachments,
        key: args.key.clone().map(|name| KeyName { name, scope }),
        follows: args.follow_up.then(|| newest(&desk)).transpose()?,
    };
    let prepared = desk.begin(task, output.events())?;
    if let (Some(name), Prepared::Order(order)) = (&args.key, &prepared)
        && order.key.as_ref().is_some_and(|key| key.run.is_none())
    {
        let root = desk.store.root.display();
        output.progress.notice(&format!(
            "new key {name:?}: it holds for as long as {root} persists"
        ));
    }
    output.run(prepared)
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

pub fn newest(desk: &Desk) -> Result<Journal> {
    let workspace = &desk.workspace;
    let newest = desk.store.newest(workspace).ok_or_else(|| {
        Error::usage(format!(
            "there is no run to follow up in {}",
            workspace.display()
        ))
        .hint("leave out --continue, or name the run's workspace with -C")
    })?;
    Journal::open(&newest)
}
