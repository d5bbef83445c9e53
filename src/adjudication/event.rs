//! What a hearing reports while it goes on, and each report as an attributed line.

use super::case::list;
use super::fault::describe;
use super::finding::Finding;
use super::proceedings::{Failure, Role, Seat};
use super::record::Record;
use crate::model::Usage;
use crate::text::{count, one_line};

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Admitted {
        record: &'a Record,
        model: &'a str,
    },
    Seated(&'a Seat),
    /// A line of reasoning as it streams. Nothing has checked it yet, so it must not be stored.
    Said {
        role: Role,
        line: &'a str,
    },
    /// The model layer is trying a request again.
    Waiting {
        role: Role,
        cause: &'a str,
    },
    Found {
        role: Role,
        finding: &'a Finding,
    },
    Failed(&'a Failure),
    /// What one request used, as soon as it ends.
    Spent(Usage),
}

impl Event<'_> {
    /// What a person who watches is told.
    pub fn line(&self) -> Option<String> {
        let (role, text) = match *self {
            Self::Admitted { record, model } => {
                let (items, seats) = (
                    count(record.evidence.len(), "item"),
                    count(record.constituents.seats(), "seat"),
                );
                (
                    Role::Host,
                    format!(
                        "froze {items} of evidence for {seats}, with a quorum of {}, on {model}",
                        record.quorum
                    ),
                )
            }
            Self::Seated(seat) => (
                Role::Seat(seat.seat),
                format!("reads {}, for: {}", list(&seat.evidence_ids), seat.focus),
            ),
            Self::Said { role, line } => (role, format!("“{line}”")),
            Self::Waiting { role, cause } => (role, format!("trying again: {cause}")),
            Self::Found { role, finding } => (
                role,
                format!(
                    "finds {}, with {}",
                    finding.outcome,
                    count(finding.citations.len(), "checked quote")
                ),
            ),
            Self::Failed(failure) => (
                failure.role,
                format!("failed: {}", describe(&failure.faults)),
            ),
            Self::Spent(_) => return None,
        };
        // One line, so that no text can pass for another seat's.
        Some(format!("[{role}] {}", one_line(&text, 400)))
    }
}
