//! A batch: one case a line, read as it is needed, so that memory does not grow with the file.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::pin::pin;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Args;
use super::input::{self, Input};
use super::render::{self, Summary};
use crate::adjudication::admission::{Folder, freeze};
use crate::adjudication::proceedings::Status;
use crate::adjudication::store::case_folder;
use crate::adjudication::{Court, Heard};
use crate::cli::exit::Exit;
use crate::cli::out;
use crate::error::{Error, Result};
use crate::surface::Signals;
use crate::text::{count, one_line};

/// After so many provider errors in a row the server is down, and the rest would only wait.
const MAX_PROVIDER_ERRORS: usize = 3;

enum Row {
    Heard(Heard),
    /// An earlier run's verdict.
    Skipped(Heard),
    Invalid(Error),
}

struct Batch<'a> {
    court: Court<'a>,
    args: &'a Args,
    total: Option<usize>,
    stop: CancellationToken,
}

pub async fn run(court: Court<'_>, input: Input, args: &Args) -> Result<Exit> {
    let mut signals = Signals::listen()?;
    let name = input.name.clone();
    let batch = Batch {
        court,
        args,
        total: input.count(),
        stop: CancellationToken::new(),
    };
    let signalled = Cell::new(None);
    let watch = async {
        signalled.set(Some(signals.next().await));
        batch.stop.cancel();
        std::future::pending().await
    };
    let tally = tokio::select! {
        tally = batch.work(input) => tally?,
        never = watch => never,
    };
    if tally.rows == 0 && signalled.get().is_none() {
        return Err(Error::usage(format!("{name} has no cases"))
            .hint("a batch has one JSON case on each line"));
    }
    if !args.quiet {
        out::note(&tally.summary());
    }
    if tally.by_status.get(INVALID) == Some(&tally.rows) {
        out::note(
            "hint: a batch has one whole case on each line; `jq -c '.[]'` makes that of an array",
        );
    }
    if batch.stop.is_cancelled() {
        out::note("stopped early; run the same command again to go on where it stopped");
    }
    Ok(signalled.get().map_or(tally.exit, Exit::from))
}

impl Batch<'_> {
    async fn work(&self, input: Input) -> Result<Tally> {
        // A pipe may be silent for long, and signals must be heard meanwhile.
        let (sender, mut receiver) = mpsc::channel(1);
        std::thread::spawn(move || {
            input
                .lines()
                .try_for_each(|line| sender.blocking_send(line))
        });
        let lines = stream::poll_fn(|context| receiver.poll_recv(context))
            .take_until(self.stop.cancelled());
        let rows = lines.enumerate().map(|(at, line)| self.row(at + 1, line));
        let mut rows = pin!(rows.buffered(self.args.jobs));
        let mut tally = Tally::default();
        while let Some(row) = rows.next().await {
            let (number, row) = row?;
            row.print(number, self.args.json)?;
            tally.add(&row);
            if tally.provider_errors_in_a_row == MAX_PROVIDER_ERRORS {
                self.stop.cancel();
            }
        }
        Ok(tally)
    }

    async fn row(&self, position: usize, line: Result<(usize, Vec<u8>)>) -> Result<(usize, Row)> {
        let (number, bytes) = line?;
        let frozen = match input::parse(&bytes) {
            Ok(case) => freeze(case, &Folder(self.court.workspace.into())),
            Err(error) => return Ok((number, Row::Invalid(error))),
        };
        let may_skip = frozen.faults.is_empty() && !self.args.redo;
        if let Some(heard) = may_skip
            .then(|| self.court.precedent(&frozen.record))
            .flatten()
        {
            return Ok((number, Row::Skipped(heard)));
        }
        if !self.args.quiet {
            let total = self
                .total
                .map(|total| format!("/{total}"))
                .unwrap_or_default();
            out::note(&format!(
                "[{position}{total}] {}",
                one_line(&frozen.record.question, 70)
            ));
        }
        let heard = self
            .court
            .hear(frozen, &|_| {}, self.stop.cancelled())
            .await?;
        Ok((number, Row::Heard(heard)))
    }
}

#[derive(Serialize)]
struct Line<T> {
    #[serde(flatten)]
    result: T,
    line: usize,
    skipped: bool,
}

#[derive(Serialize)]
struct Invalid {
    schema: &'static str,
    status: &'static str,
    outcome: (),
    reason: String,
}

const INVALID: &str = "invalid";

impl Row {
    fn print(&self, line: usize, json: bool) -> Result<()> {
        let skipped = matches!(self, Self::Skipped(_));
        let heard = match self {
            Self::Heard(heard) | Self::Skipped(heard) => heard,
            Self::Invalid(error) => {
                out::note(&format!("line {line}: {error}"));
                let result = Invalid {
                    schema: render::SCHEMA,
                    status: INVALID,
                    outcome: (),
                    reason: error.to_string(),
                };
                return match json {
                    true => out::json(&Line {
                        result,
                        line,
                        skipped,
                    }),
                    false => out::text(&format!("{line}\t-\t{INVALID}\t-\t-")),
                };
            }
        };
        let (record, decision) = (&heard.receipt.record, &heard.receipt.decision);
        if let Some(obstacle) = heard.obstacle() {
            out::note(&format!("line {line}: {}: {obstacle}", decision.status));
        }
        if json {
            return out::json(&Line {
                result: Summary::from(heard),
                line,
                skipped,
            });
        }
        let outcome = one_line(decision.outcome.as_deref().unwrap_or("-"), usize::MAX);
        out::text(&format!(
            "{line}\t{}\t{}\t{outcome}\t{}",
            case_folder(record),
            decision.status,
            heard.path.display()
        ))
    }
}

struct Tally {
    rows: usize,
    by_status: BTreeMap<String, usize>,
    skipped: usize,
    provider_errors_in_a_row: usize,
    exit: Exit,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            rows: 0,
            by_status: BTreeMap::new(),
            skipped: 0,
            provider_errors_in_a_row: 0,
            exit: Exit::Success,
        }
    }
}

impl Tally {
    fn add(&mut self, row: &Row) {
        let status = match row {
            Row::Heard(heard) | Row::Skipped(heard) => Some(heard.receipt.decision.status),
            Row::Invalid(_) => None,
        };
        self.rows += 1;
        self.skipped += usize::from(matches!(row, Row::Skipped(_)));
        *self
            .by_status
            .entry(status.map_or(INVALID.into(), |status| status.to_string()))
            .or_default() += 1;
        self.provider_errors_in_a_row = match status {
            Some(Status::ProviderError) => self.provider_errors_in_a_row + 1,
            _ => 0,
        };
        // The batch ends with the first of these that any line had. A verdict of either kind is success.
        let exit = status.map_or(Exit::Failed, Exit::from);
        let mut graver = [Exit::ProviderError, Exit::Failed, Exit::Held].into_iter();
        self.exit = graver
            .find(|it| *it == exit || *it == self.exit)
            .unwrap_or(Exit::Success);
    }

    fn summary(&self) -> String {
        let counts = Vec::from_iter(
            self.by_status
                .iter()
                .map(|(status, n)| format!("{n} {status}")),
        );
        let skipped = match self.skipped {
            0 => String::new(),
            n => format!(" ({n} skipped, with a verdict from an earlier run)"),
        };
        format!(
            "{}: {}{skipped}",
            count(self.rows, "case"),
            counts.join(", ")
        )
    }
}
