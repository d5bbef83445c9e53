//! What `run` and `resume` share: their flags, and one cycle of the agent with its output.

mod progress;
pub mod stdin;
pub mod summary;

use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;
use serde::Serialize;

use self::progress::Progress;
pub use self::progress::describe_call;
use super::exit::Exit;
use super::flags::{ModelFlags, WorkspaceFlag};
use super::out;
use super::runtime::{Signals, block_on};
use crate::agent::{self, Order, Origin};
use crate::config::{Config, RunOptions};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::journal::{Journal, Report, Settings, Store};

const BASE_URL: &str = "OMNIUS_BASE_URL";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    /// The answer, or the question
    #[default]
    Text,
    /// One result document
    Json,
    /// One event a line, and the result last
    StreamJson,
}

#[derive(Debug, clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub workspace: WorkspaceFlag,

    /// What stdout holds [default: text]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    output_format: Option<Format>,

    /// Short for --output-format json
    #[arg(long, conflicts_with = "output_format")]
    json: bool,

    /// No progress on stderr, only warnings and why a run stopped short
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    options: RunOptions,

    #[command(flatten)]
    model: ModelFlags,
}

pub struct Task {
    flags: RunFlags,
    format: Format,
    store: Store,
    pub progress: Arc<Progress>,
}

impl Task {
    pub fn new(mut flags: RunFlags, store: Store) -> Result<Self> {
        let options = &mut flags.options;
        for folder in options.add_dir.iter_mut().chain(&mut options.allow_read) {
            *folder = std::path::absolute(&folder).map_err(|cause| {
                Error::usage(format!("--add-dir: {cause}")).hint("give a folder that exists")
            })?;
        }
        Ok(Self {
            format: flags
                .output_format
                .or(flags.json.then_some(Format::Json))
                .unwrap_or_default(),
            progress: Arc::new(Progress::new(flags.quiet)),
            flags,
            store,
        })
    }

    /// The flags laid over `lower`.
    pub fn settings(&self, mut lower: Settings) -> Settings {
        // A URL that came from the environment moves with it; one that was typed stays.
        let environment = std::env::var(BASE_URL).ok().filter(|url| !url.is_empty());
        if lower.url_from_environment {
            lower.model.base_url = environment.clone().or(lower.model.base_url);
        }
        let model = self.flags.model.options.clone().over(lower.model);
        Settings {
            workspace: lower.workspace,
            options: self.flags.options.clone().over(lower.options),
            url_from_environment: environment.is_some() && model.base_url == environment,
            model,
        }
    }

    /// Goes on with a run, in its own workspace unless it has `moved`.
    pub fn resume(
        &self,
        journal: Journal,
        moved: Option<PathBuf>,
        answer: Option<String>,
        config: &Config,
    ) -> Result<Exit> {
        let state = journal.state();
        let waiting = state
            .stopped
            .as_ref()
            .filter(|report| report.question.is_some());
        if let Some(report) = waiting.filter(|_| answer.is_none()) {
            return self.present(report).map(|()| report.status.into());
        }
        let mut settings = self.settings(state.settings.clone());
        settings.workspace = moved.unwrap_or(settings.workspace);
        if !settings.workspace.is_dir() {
            let workspace = settings.workspace.display();
            return Err(
                Error::usage(format!("the run's workspace {workspace} is gone"))
                    .hint("if it has moved, name it with -C"),
            );
        }
        let journal = Box::new(journal);
        self.run(Origin::Resumed { journal, answer }, settings, config)
    }

    pub fn run(&self, origin: Origin, settings: Settings, config: &Config) -> Result<Exit> {
        let (progress, streams) = (
            Arc::clone(&self.progress),
            self.format == Format::StreamJson,
        );
        let events = move |event: Event<'_>| {
            progress.show(event);
            if streams {
                // A stdout that cannot be written shows when the result is printed.
                let _ = out::json(&event);
            }
        };
        let options = settings.model.clone();
        let mut model = ModelFlags { options }.resolve(config);
        model.audience = self.progress.audience();
        let order = Order {
            store: self.store.clone(),
            origin,
            settings,
            model,
            effects: config.effects.clone(),
            events: Arc::new(events),
        };
        let mut signal = None;
        let report = block_on(async {
            let mut signals = Signals::listen()?;
            agent::run(order, async { signal = Some(signals.next().await) }).await
        });
        self.progress.clear();
        let report = report?;
        self.present(&report)?;
        Ok(signal.map_or(report.status.into(), Exit::from))
    }

    fn present(&self, report: &Report) -> Result<()> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "result")]
        struct Last<'a> {
            #[serde(flatten)]
            report: &'a Report,
        }
        let words = report.answer.as_ref().or(report.question.as_ref());
        let printed = match self.format {
            Format::Text => words.map_or(Ok(()), |words| out::text(words)),
            Format::Json => out::json(report),
            Format::StreamJson => out::json(&Last { report }),
        };
        let lines = summary::lines(report, self.flags.quiet);
        if !lines.is_empty() {
            out::note(&lines.join("\n"));
        }
        printed
    }
}
