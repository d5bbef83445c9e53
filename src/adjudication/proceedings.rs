//! What happened in a hearing, and the decision that follows from it. Pure, so that `verify`
//! derives the decision with the code that first made it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::{Constituents, EvidenceId};
use super::fault::{Code, Fault, wire_name};
use super::finding::Finding;
use super::record::Record;
use super::reply::Rejected;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proceedings {
    /// Why the record was not admitted.
    pub admission: Vec<Fault>,
    /// The planner's and the judge's model, once it was open.
    pub model: Option<String>,
    pub seats: Vec<Seat>,
    pub failures: Vec<Failure>,
    /// A valid ruling. It is a verdict only if the status says so.
    pub ruling: Option<Finding>,
    pub interrupted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Seat {
    /// From 1.
    pub seat: usize,
    pub focus: String,
    pub evidence_ids: Vec<EvidenceId>,
    /// The host gave this seat the whole record, because the planner gave it to none.
    pub widened: bool,
    pub model: String,
    /// Only a valid one is kept.
    pub finding: Option<Finding>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Opening the models, before anyone is asked.
    Host,
    Planner,
    Seat(usize),
    Judge,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seat(seat) => write!(f, "seat {seat}"),
            other => f.write_str(&wire_name(other)),
        }
    }
}

/// One request that gave nothing valid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub role: Role,
    pub attempt: u32,
    pub faults: Vec<Fault>,
    pub response: Option<Rejected>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub status: Status,
    /// Set only when the status is `decided`.
    pub outcome: Option<String>,
    /// Set only when the status is `held`.
    pub held: Option<Hold>,
    pub quorum: Quorum,
    pub dissent: Vec<Dissent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Decided,
    InsufficientEvidence,
    Held,
    ProviderError,
    Interrupted,
}

impl Status {
    /// Whether the judge's ruling stands.
    pub fn is_verdict(self) -> bool {
        matches!(self, Self::Decided | Self::InsufficientEvidence)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&wire_name(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    Inadmissible,
    TooBigForModel,
    InvalidPlan,
    NoQuorum,
    InvalidRuling,
    UnsupportedRuling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quorum {
    pub appointed: usize,
    pub required: usize,
    pub valid: usize,
    pub met: bool,
}

/// A valid finding that the ruling went against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dissent {
    pub seat: usize,
    pub focus: String,
    pub outcome: String,
    pub reasoning: String,
}

impl Proceedings {
    pub fn findings(&self) -> impl Iterator<Item = (&Seat, &Finding)> {
        self.seats
            .iter()
            .filter_map(|seat| Some((seat, seat.finding.as_ref()?)))
    }

    pub fn quorum(&self, record: &Record) -> Quorum {
        let (required, valid) = (record.quorum as usize, self.findings().count());
        Quorum {
            appointed: self.seats.len(),
            required,
            valid,
            met: valid >= required.max(1),
        }
    }

    pub fn decide(&self, record: &Record) -> Decision {
        let quorum = self.quorum(record);
        let (status, held) = self.status(record, quorum);
        let ruled = self.ruling.as_ref().map(|ruling| &ruling.outcome);
        let against = self
            .findings()
            .filter(|(_, finding)| ruled.is_some_and(|ruled| *ruled != finding.outcome));
        let dissent = against.map(|(seat, finding)| Dissent {
            seat: seat.seat,
            focus: seat.focus.clone(),
            outcome: finding.outcome.clone(),
            reasoning: finding.reasoning.clone(),
        });
        Decision {
            status,
            outcome: ruled.filter(|_| status == Status::Decided).cloned(),
            held,
            quorum,
            dissent: dissent.collect(),
        }
    }

    fn status(&self, record: &Record, quorum: Quorum) -> (Status, Option<Hold>) {
        let held = |hold| (Status::Held, Some(hold));
        // A stage that the provider failed is not held: the same case may well be decided later.
        let stopped = |role, hold| {
            if self.failed(role, Code::ProviderError) {
                (Status::ProviderError, None)
            } else if self.failed(role, Code::TooBigForModel) {
                held(Hold::TooBigForModel)
            } else {
                held(hold)
            }
        };
        if !self.admission.is_empty() {
            return held(Hold::Inadmissible);
        }
        if self.interrupted {
            return (Status::Interrupted, None);
        }
        if self.seats.is_empty() {
            let planned = matches!(record.constituents, Constituents::Planned(_));
            let role = if planned && self.model.is_some() {
                Role::Planner
            } else {
                Role::Host
            };
            return stopped(role, Hold::InvalidPlan);
        }
        if !quorum.met {
            let lost = |seat: &&Seat| self.failed(Role::Seat(seat.seat), Code::ProviderError);
            return match quorum.valid + self.seats.iter().filter(lost).count() >= quorum.required {
                true => (Status::ProviderError, None),
                false => held(Hold::NoQuorum),
            };
        }
        match &self.ruling {
            None => stopped(Role::Judge, Hold::InvalidRuling),
            Some(ruling) if !ruling.decides() => (Status::InsufficientEvidence, None),
            Some(ruling)
                if self
                    .findings()
                    .any(|(_, finding)| finding.outcome == ruling.outcome) =>
            {
                (Status::Decided, None)
            }
            Some(_) => held(Hold::UnsupportedRuling),
        }
    }

    fn failed(&self, role: Role, code: Code) -> bool {
        let failures = self.failures.iter().filter(|failure| failure.role == role);
        failures
            .flat_map(|failure| &failure.faults)
            .any(|fault| fault.code == code)
    }
}
