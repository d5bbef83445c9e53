//! The result document: what a run stopped with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::RunId;
use crate::exec::Survivor;
use crate::model::Usage;
use crate::objective::urls::UrlReceipt;
use crate::objective::{
    Criterion, CriterionId, Effect, EffectId, EffectState, EvidenceId, Objective, Replaced, Source,
    Verdict,
};

pub const RESULT_SCHEMA: &str = "omnius.result.v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Verified,
    Answered,
    Failed,
    NeedsInput,
    Blocked,
    Paused,
    ProviderError,
    Interrupted,
}

serde_plain::derive_display_from_serialize!(Status);

impl Status {
    /// Whether the run is over, so that there is nothing to resume.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Verified | Self::Answered)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[schemars(extend("const" = RESULT_SCHEMA))]
    pub schema: String,
    pub run_id: RunId,
    pub status: Status,
    pub answer: Option<String>,
    /// The answer as a value, in a run with an output schema that exits 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub structured_output: Option<Value>,
    pub question: Option<String>,
    pub resume_token: Option<String>,
    pub criteria: Vec<CriterionReport>,
    pub effects: Vec<EffectReport>,
    pub changed_files: Vec<String>,
    pub changed_tests: Vec<String>,
    /// Protected files that the run has changed, added or deleted.
    pub changed_protected: Vec<String>,
    pub turns: u32,
    pub usage: Usage,
    pub model: Option<String>,
    pub already_satisfied: bool,
    pub urls: Vec<UrlReceipt>,
    pub processes: Vec<Survivor>,
    pub exclusions: Vec<String>,
    pub unknowns: Vec<String>,
    /// Why the run stopped short.
    pub reason: Option<Reason>,
    pub last_failure: Option<String>,
    /// The command that goes on with the run.
    pub resume: Option<String>,
}

impl Report {
    pub fn has_output_schema(&self) -> bool {
        self.criteria.iter().any(CriterionReport::is_shape)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub kind: ReasonKind,
    pub message: String,
    /// What would lift it.
    pub hint: Option<String>,
    pub evidence: Vec<EvidenceId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    MaxTurns,
    MaxTime,
    MaxTokens,
    MaxCost,
    /// A bound on tokens or cost is set, and the server reports no usage.
    Unmetered,
    NoDelta,
    /// No answer fitted the output schema.
    InvalidAnswer,
    /// The answer to the question will bear on an effect.
    Question,
    /// The model reported a blocker.
    Reported,
    EffectUnknown,
    EffectFailed,
    Sandbox,
    Network,
    ToolDenied,
    NeedsPrivilege,
    Provider,
    Signal,
    /// A server has accepted the run, and had no room for it yet.
    Queued,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Satisfied,
    Open,
    /// It has no check.
    Unchecked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CriterionReport {
    pub id: CriterionId,
    pub description: String,
    pub source: Source,
    pub status: Standing,
    pub check: Option<String>,
    /// Of its latest verification, which may be of files that have changed since.
    pub outcome: Option<Verdict>,
    pub replaced: Vec<Replaced>,
}

impl CriterionReport {
    pub fn all(objective: &Objective) -> Vec<Self> {
        let report = |criterion: &Criterion| Self {
            id: criterion.id,
            description: criterion.description.clone(),
            source: criterion.source,
            status: match &criterion.verifier {
                None => Standing::Unchecked,
                Some(_) if objective.holds(criterion) => Standing::Satisfied,
                Some(_) => Standing::Open,
            },
            check: criterion.verifier.as_ref().map(ToString::to_string),
            outcome: (objective.verdict(criterion)).or(objective
                .receipt(criterion.id)
                .map(|receipt| receipt.verdict)),
            replaced: criterion.replaced.clone(),
        };
        let (status, outcome) = match (&objective.offer, &objective.misfit) {
            (Some(_), _) => (Standing::Satisfied, Some(Verdict::Passed)),
            (None, misfit) => (
                Standing::Open,
                misfit.as_ref().map(|_| Verdict::ArtifactFailed),
            ),
        };
        let shape = objective.contract.shape().map(|shape| Self {
            status,
            outcome,
            ..report(shape)
        });
        objective
            .contract
            .criteria()
            .map(report)
            .chain(shape)
            .collect()
    }

    /// Whether it is the output schema, the one criterion of the user's that is no command.
    pub fn is_shape(&self) -> bool {
        self.source == Source::User && self.check.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EffectReport {
    pub id: EffectId,
    pub kind: String,
    pub target: String,
    pub state: EffectState,
    pub url: Option<String>,
}

impl From<&Effect> for EffectReport {
    fn from(effect: &Effect) -> Self {
        Self {
            id: effect.id,
            kind: effect.intent.identity.kind.clone(),
            target: effect.intent.identity.target.clone(),
            state: effect.fate.state(),
            url: effect.made.url.clone(),
        }
    }
}
