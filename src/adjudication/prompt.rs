//! What the planner, each seat and the judge are told. All three start with the same text, and
//! the role comes last, so that a server's prompt cache serves them all.

use super::case::{EvidenceId, list};
use super::fault::{Fault, describe};
use super::finding::Finding;
use super::record::{Evidence, Record, Source};
use crate::text::one_line;

pub const SYSTEM: &str = include_str!("prompts/system.txt").trim_ascii_end();

/// The judge is not shown a quote from an item this short: its ID says as much.
const SHORT_ITEM_BYTES: usize = 400;

pub fn plan(record: &Record) -> String {
    let task = include_str!("prompts/plan.txt")
        .replace("{seats}", &record.constituents.seats().to_string());
    whole(record) + &task
}

/// The order of evidence sways a model, so each seat starts one item further on.
pub fn finding(record: &Record, scope: &[&Evidence], focus: &str, seat: usize) -> String {
    let mut rotated = scope.to_vec();
    rotated.rotate_left(seat % scope.len().max(1));
    let focus = one_line(focus, usize::MAX);
    format!(
        "{}Your focus: {focus}\n{}",
        case(record, &rotated),
        include_str!("prompts/finding.txt")
    )
}

/// Each finding comes with the IDs that its seat read.
pub fn ruling(record: &Record, findings: &[(&[EvidenceId], &Finding)]) -> String {
    let mut text = whole(record) + "Findings:\n";
    for (read, finding) in findings {
        let cited = finding.citations.iter().map(|citation| {
            let id = &citation.evidence_id;
            let long = |item: &Evidence| item.id == *id && item.content.len() > SHORT_ITEM_BYTES;
            match record.evidence.iter().any(long) {
                true => format!("{id} {}", quoted(&citation.quote)),
                false => id.to_string(),
            }
        });
        let mut cited = Vec::from_iter(cited);
        cited.dedup();
        let cited = if cited.is_empty() {
            "nothing".into()
        } else {
            cited.join(", ")
        };
        let read = if read.len() == record.evidence.len() {
            "all".into()
        } else {
            list(*read)
        };
        let (outcome, reasoning) = (&finding.outcome, quoted(&finding.reasoning));
        text += &format!("- {outcome} (read {read}; cites {cited}): {reasoning}\n");
    }
    text + "\n" + include_str!("prompts/ruling.txt") + include_str!("prompts/finding.txt")
}

pub fn with_faults(prompt: &str, faults: &[Fault]) -> String {
    if faults.is_empty() {
        return prompt.into();
    }
    prompt.to_owned() + &include_str!("prompts/repair.txt").replace("{faults}", &describe(faults))
}

fn whole(record: &Record) -> String {
    case(record, &Vec::from_iter(&record.evidence))
}

fn case(record: &Record, scope: &[&Evidence]) -> String {
    let mut text = String::new();
    for rule in &record.rules {
        text += &format!("Rule: {rule}\n");
    }
    let choices = Vec::from_iter(record.choices()).join(" | ");
    text += &format!(
        "Outcomes: {choices}\nChoose an outcome only if it is {}.\n",
        record.burden.standard()
    );
    text += &format!("Question: {}\n\n", record.question);
    for item in scope {
        let origin = match (item.source, &item.path, &item.call) {
            (Source::HostFile, Some(path), _) => format!(" (file {})", quoted(path)),
            (Source::HostToolResult, _, Some(call)) => format!(" (result of the call {call})"),
            _ => String::new(),
        };
        text += &format!("{}{origin}\n{}\n", item.id, fenced(&item.content));
    }
    // An argument may repeat the evidence that it rests on, so it goes only where all of that goes.
    let in_scope = |id: &EvidenceId| scope.iter().any(|item| item.id == *id);
    for argument in record
        .arguments
        .iter()
        .filter(|argument| argument.evidence_ids.iter().all(in_scope))
    {
        let (id, outcome, content) = (&argument.id, &argument.outcome, fenced(&argument.content));
        text += &format!("Argument {id} for {outcome}, which is not evidence\n{content}\n");
    }
    text + "\n"
}

/// The text, unchanged, in a code fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches(['\r', '\n']))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
