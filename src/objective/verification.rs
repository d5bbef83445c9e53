//! Receipts of verification, whose outcome comes from a status and never from wording.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::CriterionId;
use crate::digest::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    /// A sound verifier found the work wrong.
    ArtifactFailed,
    /// The verifier could not do its job, which says nothing of the work.
    VerifierInvalid,
    /// The service was reached, and wants a login.
    DownstreamAuthRequired,
    Inconclusive,
}

impl Verdict {
    /// The verdict of a check that exited, or that did not (`None`).
    pub fn of_exit(code: Option<i32>) -> Self {
        match code {
            Some(0) => Self::Passed,
            Some(126 | 127) => Self::VerifierInvalid,
            Some(_) => Self::ArtifactFailed,
            None => Self::Inconclusive,
        }
    }

    /// The verdict of an HTTP probe. When only `transport` matters, a missing page is no fault.
    pub fn of_status(status: u16, transport: bool) -> Self {
        match status {
            200..400 => Self::Passed,
            401 | 403 => Self::DownstreamAuthRequired,
            407 | 408 | 429 => Self::Inconclusive,
            400..500 if transport => Self::Passed,
            _ => Self::ArtifactFailed,
        }
    }

    /// Only probes ask for a login, and a probe's criterion is that the service can be reached.
    pub fn satisfies(self) -> bool {
        matches!(self, Self::Passed | Self::DownstreamAuthRequired)
    }
}

serde_plain::derive_display_from_serialize!(Verdict);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub criterion: CriterionId,
    pub revision: u64,
    pub verdict: Verdict,
    /// The output's [`fingerprint`](super::convergence::fingerprint).
    pub output: Digest,
}
