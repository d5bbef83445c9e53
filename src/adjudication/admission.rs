//! Freezing a case into a record, and the faults that keep a record from any model.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::case::{Case, Constituents, EvidenceId, Offer};
use super::fault::{Code, Fault, MAX_FAULTS};
use super::plan;
use super::record::{Evidence, INSUFFICIENT, Record, Source};
use crate::text::decode;

const DEFAULT_SEATS: u32 = 3;
const MAX_SEATS: usize = 16;
const MAX_OUTCOMES: usize = 64;
/// Of evidence, and of arguments.
const MAX_ITEMS: usize = 500;
const MAX_ID_CHARS: usize = 128;
/// Of all evidence together: about half a million tokens.
const MAX_EVIDENCE_BYTES: usize = 2 << 20;

/// Supplies the evidence that the host vouches for.
pub trait Resolver {
    /// Opens `path` evidence, under the caller's rule of what may be read.
    fn open(&self, path: &str) -> io::Result<File>;

    fn tool_result(&self, _id: &EvidenceId) -> Option<ToolResult> {
        None
    }
}

pub struct ToolResult {
    /// The tool and its arguments, on one line.
    pub call: String,
    pub text: String,
}

/// Reads any regular file that the user can. A relative path starts at this folder.
pub struct Folder(pub PathBuf);

impl Resolver for Folder {
    fn open(&self, path: &str) -> io::Result<File> {
        open_regular(&self.0.join(path))
    }
}

struct Nothing;

impl Resolver for Nothing {
    fn open(&self, _: &str) -> io::Result<File> {
        Err(io::ErrorKind::NotFound.into())
    }
}

/// Opens a file, but not a pipe or a device, which could keep the reader waiting for ever.
pub fn open_regular(path: &Path) -> io::Result<File> {
    match path.metadata()?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("not a regular file")),
    }
}

/// A record, and why it cannot be heard if it cannot.
#[derive(Clone, Debug)]
pub struct Frozen {
    pub record: Record,
    pub faults: Vec<Fault>,
}

pub fn freeze(case: Case, resolver: &dyn Resolver) -> Frozen {
    let mut faults = Vec::new();
    let mut room = MAX_EVIDENCE_BYTES;
    let mut evidence = Vec::new();
    // `limits` holds such a case, so its files are not worth reading, nor their faults worth naming.
    let is_too_long = case.evidence.len() > MAX_ITEMS;
    let resolver = if is_too_long { &Nothing } else { resolver };
    for (at, offer) in case.evidence.into_iter().enumerate() {
        let (item, fault) = gather(at, offer, resolver, room);
        room = room.saturating_sub(item.content.len());
        faults.extend(fault.filter(|_| !is_too_long));
        evidence.push(item);
    }
    let constituents = case
        .constituents
        .unwrap_or(Constituents::Planned(DEFAULT_SEATS));
    let majority = constituents.seats() as u32 / 2 + 1;
    let record = Record {
        id: case.id,
        question: case.question,
        outcomes: case.outcomes,
        evidence,
        arguments: case.arguments,
        rules: case.rules,
        exclusions: case.exclusions,
        burden: case.burden.unwrap_or_default(),
        constituents,
        quorum: case.quorum.unwrap_or(majority),
    };
    // One empty item can be a fact, such as a log with no errors. Nothing but empty items is not.
    let blank = |item: &Evidence| item.content.trim().is_empty();
    faults.extend(limits(&record));
    if faults.is_empty() && !record.evidence.is_empty() && record.evidence.iter().all(blank) {
        faults.push(
            Code::Unreadable
                .at("evidence")
                .because("every item is empty"),
        );
    }
    faults.extend(check(&record));
    faults.truncate(MAX_FAULTS);
    Frozen { record, faults }
}

fn gather(
    at: usize,
    offer: Offer,
    resolver: &dyn Resolver,
    room: usize,
) -> (Evidence, Option<Fault>) {
    let field = format!("evidence[{at}]");
    let id = offer
        .id
        .unwrap_or_else(|| EvidenceId(format!("E{}", at + 1)));
    let mut call = None;
    // A tool result outranks the caller's text, so that the caller cannot write under its ID.
    let (source, read) = match (&offer.path, resolver.tool_result(&id), offer.content) {
        (Some(_), _, Some(text)) if !text.is_empty() => {
            (Source::Caller, Err(Code::AmbiguousSource.at(&field)))
        }
        (Some(path), ..) => {
            let unreadable = |cause| {
                Code::Unreadable
                    .at(format!("{field}.path"))
                    .because(format!("{path}: {cause}"))
            };
            (
                Source::HostFile,
                read_text(resolver, path, room).map_err(unreadable),
            )
        }
        (None, Some(result), _) => {
            call = Some(result.call);
            (Source::HostToolResult, Ok(result.text))
        }
        (None, None, Some(text)) => (Source::Caller, Ok(text)),
        (None, None, None) => {
            let cause = format!("it has no `content` or `path`, and {id} names no tool result");
            (
                Source::Caller,
                Err(Code::Unreadable.at(&field).because(cause)),
            )
        }
    };
    let read = read.and_then(|text| match text.len() > room {
        true => Err(Code::OverLimit.at(field).because(too_much())),
        false => Ok(text),
    });
    let fault = read.as_ref().err().cloned();
    let item = Evidence {
        id,
        source,
        path: offer.path,
        call,
        content: read.unwrap_or_default(),
    };
    (item, fault)
}

fn too_much() -> String {
    format!(
        "all evidence together may have {} MiB",
        MAX_EVIDENCE_BYTES >> 20
    )
}

fn read_text(resolver: &dyn Resolver, path: &str, room: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    resolver
        .open(path)?
        .take(room as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > room {
        return Err(io::Error::other(too_much()));
    }
    let text = decode(&bytes);
    match text.contains('\0') {
        true => Err(io::Error::other("not a text file")),
        false => Ok(text.into_owned()),
    }
}

fn limits(record: &Record) -> impl Iterator<Item = Fault> {
    let ids = record.evidence.iter().map(|item| item.id.0.chars().count());
    [
        ("outcomes", record.outcomes.len(), MAX_OUTCOMES, "outcomes"),
        ("evidence", record.evidence.len(), MAX_ITEMS, "items"),
        (
            "evidence",
            ids.max().unwrap_or(0),
            MAX_ID_CHARS,
            "characters in an ID",
        ),
        ("arguments", record.arguments.len(), MAX_ITEMS, "arguments"),
        (
            "constituents",
            record.constituents.seats(),
            MAX_SEATS,
            "seats",
        ),
    ]
    .into_iter()
    .filter(|(_, found, most, _)| found > most)
    .map(|(field, found, most, what)| {
        Code::OverLimit
            .at(field)
            .because(format!("{found} {what}, and the most is {most}"))
    })
}

/// The faults that the record alone shows. `verify` applies this to receipts of every age, so a
/// stricter rule needs a new version of the receipt's schema.
pub fn check(record: &Record) -> Vec<Fault> {
    let mut faults = Vec::new();
    if record.question.trim().is_empty() {
        faults.push(Code::Missing.at("question"));
    }
    check_outcomes(&record.outcomes, &mut faults);
    check_ids(record, &mut faults);
    check_arguments(record, &mut faults);
    let seats = record.constituents.seats();
    if seats == 0 {
        faults.push(
            Code::WrongSeatCount
                .at("constituents")
                .because("a panel needs a seat"),
        );
    } else if !(1..=seats).contains(&(record.quorum as usize)) {
        let cause = format!("{} of {seats}", record.quorum);
        faults.push(Code::ImpossibleQuorum.at("quorum").because(cause));
    }
    if let Constituents::Assigned(assignments) = &record.constituents {
        faults.extend(plan::check(record, assignments, "constituents"));
    }
    faults
}

fn check_outcomes(outcomes: &[String], faults: &mut Vec<Fault>) {
    let mut distinct = HashSet::new();
    for (at, outcome) in outcomes.iter().enumerate() {
        let folded = plan::fold(outcome);
        let code = if folded.is_empty() {
            Code::Missing
        } else if folded.replace([' ', '-'], "_") == INSUFFICIENT {
            Code::ReservedOutcome
        } else if !distinct.insert(folded) {
            Code::DuplicateOutcome
        } else {
            continue;
        };
        faults.push(code.at(format!("outcomes[{at}]")));
    }
    if distinct.len() < 2 {
        faults.push(Code::TooFewOutcomes.at("outcomes"));
    }
}

/// Evidence and arguments share one set of IDs, so that a citation can mean only one thing.
fn check_ids(record: &Record, faults: &mut Vec<Fault>) {
    if record.evidence.is_empty() {
        faults.push(Code::NoEvidence.at("evidence"));
    }
    let evidence = record.evidence.iter().enumerate();
    let arguments = record.arguments.iter().enumerate();
    let ids = evidence
        .map(|(at, item)| ("evidence", at, &item.id.0))
        .chain(arguments.map(|(at, argument)| ("arguments", at, &argument.id)));
    let mut seen = HashSet::new();
    for (list, at, id) in ids {
        let field = || format!("{list}[{at}].id");
        if id.trim().is_empty() || id.contains(char::is_control) {
            faults.push(Code::InvalidId.at(field()));
        } else if !seen.insert(id) {
            faults.push(Code::DuplicateId.at(field()).because(id));
        }
    }
}

fn check_arguments(record: &Record, faults: &mut Vec<Fault>) {
    let ids: HashSet<_> = record.evidence.iter().map(|item| &item.id).collect();
    let choices: HashSet<_> = record.choices().collect();
    for (at, argument) in record.arguments.iter().enumerate() {
        if !choices.contains(argument.outcome.as_str()) {
            faults.push(Code::UnknownOutcome.at(format!("arguments[{at}].outcome")));
        }
        let cited = argument.evidence_ids.iter().enumerate();
        for (n, id) in cited.filter(|(_, id)| !ids.contains(id)) {
            faults.push(
                Code::UnknownId
                    .at(format!("arguments[{at}].evidence_ids[{n}]"))
                    .because(id),
            );
        }
    }
}
