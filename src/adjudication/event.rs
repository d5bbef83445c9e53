//! What a hearing reports while it goes on, and each report as an attributed line.

use super::case::list;
use super::fault::describe;
use super::finding::Finding;
use super::proceedings::{Failure, Role, Seat};
use super::record::Record;
use crate::event::Stage;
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
        let (role, _, mut text) = self.step()?;
        if let Self::Seated(seat) = self {
            text = format!("reads {}, for: {text}", list(&seat.evidence_ids));
        }
        // One line, so that no text can pass for another seat's.
        Some(format!("[{role}] {}", one_line(&text, 400)))
    }

    pub fn step(&self) -> Option<(Role, Stage, String)> {
        Some(match *self {
            Self::Admitted { record, model } => {
                let items = count(record.evidence.len(), "item");
                let (seats, quorum) = (count(record.constituents.seats(), "seat"), record.quorum);
                let text = format!(
                    "froze {items} of evidence for {seats}, with a quorum of {quorum}, on {model}"
                );
                (Role::Host, Stage::Admitted, text)
            }
            Self::Seated(seat) => (Role::Seat(seat.seat), Stage::Seated, seat.focus.clone()),
            Self::Said { role, line } => (role, Stage::Working, format!("“{line}”")),
            Self::Waiting { role, cause } => {
                (role, Stage::Working, format!("trying again: {cause}"))
            }
            Self::Found { role, finding } => {
                let quotes = count(finding.citations.len(), "checked quote");
                let text = format!("finds {}, with {quotes}", finding.outcome);
                (role, Stage::Found, text)
            }
            Self::Failed(failure) => {
                let text = format!("failed: {}", describe(&failure.faults));
                (failure.role, Stage::Failed, text)
            }
            Self::Spent(_) => return None,
        })
    }
}
