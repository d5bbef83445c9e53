//! The receipt as Markdown for a person. No text of a caller's or a model's becomes markup.

use super::case::{Exclusion, list};
use super::fault::describe;
use super::finding::Finding;
use super::prompt::fenced;
use super::receipt::Receipt;
use super::record::{Record, Source};
use crate::text::{one_line, printable};

pub fn render(receipt: &Receipt) -> String {
    let mut blocks = vec![
        format!("# {}", inline(&receipt.record.question)),
        headline(receipt),
        facts(receipt),
    ];
    if let Some(ruling) = &receipt.proceedings.ruling {
        let stands = receipt.verdict().is_some();
        blocks.push(
            if stands {
                "## Ruling"
            } else {
                "## Ruling that does not stand"
            }
            .into(),
        );
        blocks.extend(finding(ruling));
    }
    for seat in &receipt.proceedings.seats {
        let dissents = receipt
            .decision
            .dissent
            .iter()
            .any(|dissent| dissent.seat == seat.seat);
        let mark = if dissents { " (dissent)" } else { "" };
        blocks.push(format!(
            "## Seat {}{mark}: {}",
            seat.seat,
            inline(&seat.focus)
        ));
        let widened = if seat.widened {
            " The host gave it the whole record."
        } else {
            ""
        };
        blocks.push(format!(
            "{} was given {}.{widened}",
            inline(&seat.model),
            inline(&list(&seat.evidence_ids))
        ));
        blocks.extend(
            seat.finding
                .as_ref()
                .map_or(vec!["No valid finding.".into()], finding),
        );
    }
    let failures = receipt.proceedings.failures.iter();
    let failures = failures.map(|failure| {
        format!(
            "{}, attempt {}: {}",
            failure.role,
            failure.attempt,
            describe(&failure.faults)
        )
    });
    blocks.extend(section("Failed requests", failures));
    blocks.extend(record(&receipt.record));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn headline(receipt: &Receipt) -> String {
    let detail = receipt
        .decision
        .outcome
        .clone()
        .or_else(|| receipt.obstacle());
    let detail = detail
        .map(|text| format!(": {}", inline(&text)))
        .unwrap_or_default();
    format!("**{}**{detail}", receipt.decision.status)
}

fn facts(receipt: &Receipt) -> String {
    let (quorum, usage) = (receipt.decision.quorum, receipt.usage);
    bullets([
        format!("Outcomes: {}", receipt.record.outcomes.join(", ")),
        format!("Burden: {}", receipt.record.burden.standard()),
        format!(
            "Quorum: {} valid of {} appointed, {} required",
            quorum.valid, quorum.appointed, quorum.required
        ),
        format!(
            "Model: {}",
            receipt.proceedings.model.as_deref().unwrap_or("none")
        ),
        format!(
            "Tokens: {} in, {} out",
            usage.input_tokens, usage.output_tokens
        ),
        format!(
            "Started: {}, and took {} ms",
            receipt.started_at, receipt.elapsed_ms
        ),
        format!("Record hash: {}", receipt.record_hash),
    ])
}

fn finding(finding: &Finding) -> Vec<String> {
    let quotes = finding
        .citations
        .iter()
        .map(|citation| format!("{}: “{}”", citation.evidence_id, citation.quote));
    vec![
        format!(
            "**{}**: {}",
            inline(&finding.outcome),
            inline(&finding.reasoning)
        ),
        bullets(quotes),
    ]
}

fn record(record: &Record) -> Vec<String> {
    let arguments = record.arguments.iter().map(|argument| {
        format!(
            "{}, for {}: {}",
            argument.id, argument.outcome, argument.content
        )
    });
    let exclusions = record.exclusions.iter().map(|exclusion| match exclusion {
        Exclusion::Sentence(sentence) => sentence.clone(),
        Exclusion::Fields(fields) => {
            Vec::from_iter(fields.iter().map(|(name, text)| format!("{name}: {text}"))).join("; ")
        }
    });
    let mut blocks = Vec::from_iter(section("Rules", record.rules.iter().cloned()));
    blocks.extend(section("Arguments", arguments));
    blocks.extend(section("Left out of the record", exclusions));
    for item in &record.evidence {
        blocks.push(format!("## Evidence {}", inline(&item.id.0)));
        blocks.push(match item.source {
            Source::Caller => "Written by the caller.".into(),
            Source::HostToolResult => format!(
                "Copied by the host from the result of {}.",
                inline(item.call.as_deref().unwrap_or("a tool"))
            ),
            Source::HostFile => format!(
                "Read by the host from {}.",
                inline(item.path.as_deref().unwrap_or_default())
            ),
        });
        blocks.push(fenced(&printable(&item.content)));
    }
    blocks
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> Option<String> {
    let list = bullets(lines);
    (!list.is_empty()).then(|| format!("## {title}\n\n{list}"))
}

fn bullets(lines: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(lines.into_iter().map(|line| format!("- {}", inline(&line)))).join("\n")
}

fn inline(text: &str) -> String {
    let mut safe = String::new();
    let mut previous = ' ';
    for c in one_line(text, usize::MAX).chars() {
        // Inside a word an underscore cannot start emphasis, and outcomes are full of them.
        if "\\`*[]<>#~&|".contains(c) || (c == '_' && !previous.is_alphanumeric()) {
            safe.push('\\');
        }
        safe.push(c);
        previous = c;
    }
    safe
}
