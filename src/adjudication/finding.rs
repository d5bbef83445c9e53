//! A seat's finding or the judge's ruling, and what makes one valid.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::EvidenceId;
use super::fault::{Code, Fault};
use super::quote;
use super::record::{Evidence, INSUFFICIENT, Record};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub citations: Vec<Citation>,
    pub reasoning: String,
    pub outcome: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Citation {
    pub evidence_id: EvidenceId,
    pub quote: String,
}

impl Finding {
    pub fn decides(&self) -> bool {
        self.outcome != INSUFFICIENT
    }

    /// Its faults, as the work of one who was given `scope`.
    pub fn check(&self, record: &Record, scope: &[&Evidence]) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (at, citation) in self.citations.iter().enumerate() {
            match scope.iter().find(|item| item.id == citation.evidence_id) {
                None => {
                    faults.push(Code::UnassignedEvidence.at(format!("citations[{at}].evidence_id")))
                }
                Some(item) if !quote::occurs(&citation.quote, &item.content) => {
                    faults.push(Code::QuoteNotFound.at(format!("citations[{at}].quote")));
                }
                Some(_) => {}
            }
        }
        if self.reasoning.trim().is_empty() {
            faults.push(Code::Missing.at("reasoning"));
        }
        if !record.choices().any(|choice| choice == self.outcome) {
            faults.push(Code::UnknownOutcome.at("outcome"));
        } else if self.decides() && self.citations.is_empty() {
            faults.push(Code::NoCitation.at("citations"));
        }
        faults
    }
}
