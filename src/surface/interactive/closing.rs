//! How a run ended, or the question that it waits on.

use super::block::{BAD, BOLD, Block, DIM, GOOD, PLAIN, WARY, paint};
use crate::config::Grant;
use crate::journal::{Reason, ReasonKind, Report, Status};
use crate::surface::summary;
use crate::text::count;

pub fn hint(text: &str) -> Vec<Block> {
    Block::lines(&paint(&DIM, "hint: "), &DIM, text)
}

/// The question, or how the run ended. A grant that is `offered` takes the place of the hint.
pub fn blocks(report: &Report, took: Option<String>, offered: Option<&Grant>) -> Vec<Block> {
    let mut blocks = match &report.question {
        Some(question) => Block::lines(&paint(&WARY, "? "), &BOLD, question),
        None => standing(report, took),
    };
    let cautions = summary::cautions(report);
    blocks.extend(cautions.iter().map(|it| Block::led("  ", paint(&WARY, it))));
    let is_news = |reason: &&Reason| {
        let in_the_offer = offered.is_some_and(|grant| reason.message.contains(&grant.to_string()));
        reason.kind != ReasonKind::Signal && !in_the_offer
    };
    if let Some(reason) = report.reason.as_ref().filter(is_news) {
        blocks.extend(Block::lines("  ", &PLAIN, &reason.message));
        blocks.extend(
            reason
                .hint
                .iter()
                .filter(|_| offered.is_none())
                .flat_map(|it| hint(it)),
        );
    }
    blocks
}

fn standing(report: &Report, took: Option<String>) -> Vec<Block> {
    let status = match report.status {
        Status::Verified => paint(&GOOD, "verified"),
        Status::Answered if summary::unverified(report).is_some() => {
            paint(&WARY, "answered, not verified")
        }
        Status::Answered => paint(&DIM, "answered"),
        Status::Interrupted => paint(&WARY, "stopped"),
        status => paint(&BAD, &status.to_string().replace('_', " ")),
    };
    let turns = count(report.turns as usize, "turn");
    let tokens = count(report.usage.total() as usize, "token");
    let figures = [
        Some(turns),
        Some(tokens),
        report.usage.cost.map(|it| it.to_string()),
        took,
    ];
    let figures = paint(
        &DIM,
        &format!(
            " · {}",
            Vec::from_iter(figures.into_iter().flatten()).join(" · ")
        ),
    );
    let fact = |line: &String| Block::led("  ", paint(&DIM, line.trim_start()));
    let facts = summary::facts(report);
    [Block::Cut(status + &figures)]
        .into_iter()
        .chain(facts.iter().map(fact))
        .collect()
}
