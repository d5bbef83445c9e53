//! What `run` and `resume` share: their flags, and one cycle of the agent with its output.

pub mod files;
mod progress;
pub mod stdin;

use std::sync::Arc;

use clap::ValueEnum;
use serde::Serialize;

use self::progress::Progress;
use super::exit::Exit;
use super::out;
use crate::agent;
use crate::error::Result;
use crate::event::{Event, Sink};
use crate::journal::Report;
use crate::surface::{Prepared, Signals, block_on, summary};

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
pub struct OutputFlags {
    /// What stdout holds [default: text]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    output_format: Option<Format>,

    /// Short for --output-format json
    #[arg(long, conflicts_with = "output_format")]
    json: bool,

    /// No progress on stderr, only warnings and why a run stopped short
    #[arg(short, long)]
    quiet: bool,
}

impl OutputFlags {
    pub fn are_unset(&self) -> bool {
        self.output_format.is_none() && !self.json && !self.quiet
    }
}

pub struct Output {
    format: Format,
    quiet: bool,
    pub progress: Arc<Progress>,
}

impl Output {
    pub fn new(flags: &OutputFlags) -> Self {
        Self {
            format: (flags.output_format)
                .or(flags.json.then_some(Format::Json))
                .unwrap_or_default(),
            quiet: flags.quiet,
            progress: Arc::new(Progress::new(flags.quiet)),
        }
    }

    pub fn events(&self) -> Sink {
        let progress = Arc::clone(&self.progress);
        let streams = self.format == Format::StreamJson;
        Arc::new(move |event: Event<'_>| {
            progress.show(event);
            if streams {
                // A stdout that cannot be written shows when the result is printed.
                let _ = out::json(&event);
            }
        })
    }

    /// Runs the order on this thread, until it ends or a signal comes, and prints its result.
    pub fn run(&self, prepared: Prepared) -> Result<Exit> {
        let mut order = match prepared {
            Prepared::Order(order) => *order,
            Prepared::Waiting(report) => {
                return self.present(&report).map(|()| report.status.into());
            }
        };
        order.model.audience = self.progress.audience();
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
            Format::Text if let Some(value) = &report.structured_output => out::json(value),
            // Whoever reads stdout expects JSON there, so a question goes to stderr.
            Format::Text if report.has_output_schema() && report.question.is_some() => {
                words.inspect(|question| out::note(question));
                Ok(())
            }
            Format::Text => words.map_or(Ok(()), |words| out::text(words)),
            Format::Json => out::json(report),
            Format::StreamJson => out::json(&Last { report }),
        };
        let lines = summary::lines(report, self.quiet);
        if !lines.is_empty() {
            out::note(&lines.join("\n"));
        }
        printed
    }
}
