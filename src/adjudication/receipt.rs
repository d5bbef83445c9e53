//! The receipt: one JSON document from which the decision can be derived again.

use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fault::describe;
use super::finding::Finding;
use super::proceedings::{Decision, Hold, Proceedings, Role, Status};
use super::record::{Record, canonical_hash};
use super::report;
use crate::digest::Digest;
use crate::model::Usage;

pub const SCHEMA: &str = "omnius.receipt.v1";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    #[schemars(extend("const" = SCHEMA))]
    pub schema: String,
    /// The release that wrote it.
    pub omnius: String,
    pub run_id: String,
    pub started_at: String,
    pub elapsed_ms: u64,
    #[serde(flatten)]
    pub decision: Decision,
    pub record_hash: Digest,
    pub record: Record,
    #[serde(flatten)]
    pub proceedings: Proceedings,
    pub usage: Usage,
    /// Of the report beside the receipt, so that one signature covers both.
    pub report_hash: Digest,
    /// Of everything else in the receipt.
    pub receipt_hash: Digest,
}

/// When a hearing began, and its name.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    started_at: String,
}

impl Run {
    /// IDs sort by time.
    pub fn starting(now: SystemTime) -> Self {
        let started_at = humantime::format_rfc3339_millis(now).to_string();
        let id = format!(
            "{}-{:06x}",
            started_at.replace(['-', ':', '.'], ""),
            fastrand::u32(..1 << 24)
        );
        Self { id, started_at }
    }
}

impl Receipt {
    /// The sealed receipt, and the report that goes beside it.
    pub fn issue(
        run: &Run,
        elapsed: Duration,
        record: Record,
        proceedings: Proceedings,
        usage: Usage,
    ) -> (Self, String) {
        let mut receipt = Self {
            schema: SCHEMA.into(),
            omnius: env!("CARGO_PKG_VERSION").into(),
            run_id: run.id.clone(),
            started_at: run.started_at.clone(),
            elapsed_ms: elapsed.as_millis() as u64,
            decision: proceedings.decide(&record),
            record_hash: canonical_hash(&record),
            record,
            proceedings,
            usage,
            report_hash: Digest::of(""),
            receipt_hash: Digest::of(""),
        };
        let report = report::render(&receipt);
        receipt.report_hash = Digest::of(&report);
        receipt.receipt_hash = seal(serde_json::to_value(&receipt).expect("a JSON value"));
        (receipt, report)
    }

    /// The ruling, if it stands.
    pub fn verdict(&self) -> Option<&Finding> {
        self.proceedings
            .ruling
            .as_ref()
            .filter(|_| self.decision.status.is_verdict())
    }

    /// Why there is no verdict, in a sentence.
    pub fn obstacle(&self) -> Option<String> {
        let last = |role| {
            let failure = self
                .proceedings
                .failures
                .iter()
                .rfind(|failure| failure.role == role);
            failure
                .map(|failure| describe(&failure.faults))
                .unwrap_or_default()
        };
        let quorum = self.decision.quorum;
        Some(match (self.decision.status, self.decision.held) {
            (Status::Interrupted, _) => "the hearing was stopped before its end".into(),
            (Status::ProviderError, _) => "the model could not be reached or used".into(),
            (_, None) => return None,
            (_, Some(Hold::Inadmissible)) => describe(&self.proceedings.admission),
            (_, Some(Hold::TooBigForModel)) => {
                "the provider refused the record as too big for the model".into()
            }
            (_, Some(Hold::InvalidPlan)) => format!("no valid plan: {}", last(Role::Planner)),
            (_, Some(Hold::NoQuorum)) => format!(
                "no quorum: {} of {} seats gave a valid finding, and it takes {}",
                quorum.valid, quorum.appointed, quorum.required
            ),
            (_, Some(Hold::InvalidRuling)) => format!("no valid ruling: {}", last(Role::Judge)),
            (_, Some(Hold::UnsupportedRuling)) => {
                "the judge chose an outcome that no valid finding supports".into()
            }
        })
    }
}

/// What `receipt_hash` must be. It is taken over the JSON, so a field that no type knows counts too.
pub fn seal(mut receipt: Value) -> Digest {
    if let Some(fields) = receipt.as_object_mut() {
        fields.remove("receipt_hash");
    }
    canonical_hash(&receipt)
}
