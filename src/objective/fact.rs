//! The typed facts that move an objective. They are journaled, so their shape is a stored format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contract::Amendment;
use super::convergence::Limits;
use super::id::{CriterionId, EffectId, EvidenceId};
use super::intent::{Footprint, Intent};
use super::ledger::{Fate, Made, Ruling};
use super::urls::Provenance;
use super::verification::Receipt;
use crate::digest::Digest;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// A request, which starts a new contract.
    Requested(Digest),
    /// A run starts or resumes. Anything may have changed since it last ran.
    CycleBegan {
        limits: Limits,
        repeatable: Vec<String>,
    },
    Amended(Amendment),
    /// The user resumed with other permissions, so an earlier refusal may no longer stand.
    Permitted,
    /// The user spoke of the effects in question.
    Ruled(Option<Ruling>),
    /// The model replied. While `closing`, it had been told to answer without tools.
    TurnBegan {
        closing: bool,
    },
    /// A call is about to run.
    Dispatched {
        footprint: Footprint,
        /// The footprint is an inference from a command's text.
        inferred: bool,
    },
    /// An effect is about to happen.
    Intended {
        intent: Intent,
        by: EvidenceId,
        lasting: bool,
    },
    /// The model has declared this effect of the command with this digest.
    Declared {
        command: Digest,
        effect: EffectId,
    },
    Settled {
        effect: EffectId,
        fate: Fate,
        made: Option<Made>,
    },
    /// A tool has shown that these URLs exist.
    Sourced {
        urls: Vec<String>,
        receipt: Provenance,
    },
    /// One invocation within a running command was refused.
    Barred(Refusal),
    Returned(Action),
    TurnEnded,
    /// Files may have changed outside any call, as by a background job.
    Touched,
    /// The model no longer sees the output of its earlier calls.
    Forgot,
    Verified(Receipt),
    /// A later check has changed the files that these were tried on.
    Outdated(Vec<CriterionId>),
    /// Text beside a call, kept in case no answer follows.
    Drafted(String),
    Offered(Offer),
    /// An answer missed the output schema in these ways, and so was never offered.
    Misfit(String),
    /// The offered answer went back to the model.
    Declined,
    /// The run finished, so nothing before this was going round in circles.
    Delivered,
    Asked(Question),
    Blocked(Claim),
}

/// A finished call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Action {
    /// What was asked for, so that a repeat can be known.
    pub digest: Digest,
    pub footprint: Footprint,
    pub outcome: Outcome,
    /// The fingerprint of its output, if it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Digest>,
    /// The file that it gave a whole new content, which does away with the work before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewrote: Option<Digest>,
    /// It changed something other than by the file tools, so to look again is no repetition.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub altered: bool,
    /// The sub-agent that made the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<EvidenceId>,
    /// How long it waited on purpose.
    pub waited_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    /// A command's exit status other than 0.
    Exited(i32),
    /// A tool could not do it, and changed nothing.
    Failed,
    TimedOut,
    Interrupted,
    /// The call made no sense, or its turn ended before it ran.
    Void,
    Refused(Refusal),
}

impl Outcome {
    pub fn of_status(status: i32) -> Self {
        match status {
            0 => Self::Succeeded,
            _ => Self::Exited(status),
        }
    }

    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Refused(_))
    }

    pub(super) fn may_have_acted(self) -> bool {
        !matches!(self, Self::Failed | Self::Void | Self::Refused(_))
    }

    /// Whether it shows that something outside the model stands in the way.
    pub fn shows_a_blocker(self) -> bool {
        match self {
            Self::Exited(_) | Self::Failed | Self::TimedOut | Self::Interrupted => true,
            Self::Refused(refusal) => refusal.is_policy(),
            Self::Succeeded | Self::Void => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// This effect in the ledger is equivalent, or may be.
    Duplicate(EffectId),
    /// One command holds the same effect twice.
    Twice,
    /// Every criterion holds, so the effect serves none.
    Unneeded,
    /// Tool use has ended.
    Closing,
    Repetition,
    /// A write outside what the sandbox allows.
    Sandbox,
    /// A read of a credential store.
    Credentials,
    Network,
    /// A fetch from a host that is not public.
    Address,
    /// The run does not have the tool.
    Tool,
    Privilege,
}

impl Refusal {
    /// Whether it kept the work from being done, rather than from being done again.
    pub fn is_policy(self) -> bool {
        matches!(
            self,
            Self::Sandbox
                | Self::Credentials
                | Self::Network
                | Self::Address
                | Self::Tool
                | Self::Privilege
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub text: String,
    /// Whether the run has changed files.
    pub changed: bool,
    /// The host brought it back, and the model did not just say it.
    pub recalled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub token: String,
}

/// The model's account of a blocker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub reason: String,
    pub evidence: Vec<EvidenceId>,
}
