//! Assignments: whether a set of them is fit for a panel, and what the host adds to a planner's.

use std::collections::{BTreeSet, HashSet};

use super::case::{Assignment, EvidenceId};
use super::fault::{Code, Fault};
use super::record::Record;

/// Text without the differences of case and spacing that do not make it another text.
pub fn fold(text: &str) -> String {
    Vec::from_iter(text.split_whitespace())
        .join(" ")
        .to_lowercase()
}

/// The faults of the assignments, which stand in the field `list`.
pub fn check(record: &Record, assignments: &[Assignment], list: &str) -> Vec<Fault> {
    let mut faults = Vec::new();
    if assignments.len() != record.constituents.seats() {
        faults.push(Code::WrongSeatCount.at(list));
    }
    let known: HashSet<_> = record.evidence.iter().map(|item| &item.id).collect();
    let mut covered: HashSet<&EvidenceId> = HashSet::new();
    let mut distinct = HashSet::new();
    for (at, assignment) in assignments.iter().enumerate() {
        let focus = fold(&assignment.focus);
        if focus.is_empty() {
            faults.push(Code::Missing.at(format!("{list}[{at}].focus")));
        }
        let ids = &assignment.evidence_ids;
        if ids.is_empty() {
            faults.push(Code::NoEvidence.at(format!("{list}[{at}].evidence_ids")));
        }
        for (n, _) in ids.iter().enumerate().filter(|(_, id)| !known.contains(id)) {
            faults.push(Code::UnknownId.at(format!("{list}[{at}].evidence_ids[{n}]")));
        }
        covered.extend(ids);
        if !distinct.insert((focus, BTreeSet::from_iter(ids), &assignment.model)) {
            faults.push(Code::DuplicateAssignment.at(format!("{list}[{at}]")));
        }
    }
    for (at, item) in record.evidence.iter().enumerate() {
        if !covered.contains(&item.id) {
            faults.push(
                Code::UncoveredEvidence
                    .at(format!("evidence[{at}]"))
                    .because(&item.id),
            );
        }
    }
    faults
}

/// The seat to give the whole record, when none has it: a panel whose members each see a part
/// misses what only the parts together show. The seat that has the most changes least.
pub fn seat_to_widen(record: &Record, assignments: &[Assignment]) -> Option<usize> {
    let sizes = assignments
        .iter()
        .map(|seat| record.scope(&seat.evidence_ids).len());
    let (at, size) = sizes.enumerate().rev().max_by_key(|(_, size)| *size)?;
    (size < record.evidence.len()).then_some(at)
}
