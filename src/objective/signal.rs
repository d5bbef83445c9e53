//! Telemetry for the journal. Its types have no room for a message, a command or a URL.

use serde::{Deserialize, Serialize};

use super::fact::Refusal;
use super::id::{CriterionId, EffectId};
use super::ledger::EffectState;
use super::verification::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// A criterion's verdict differs from its last.
    Criterion {
        id: CriterionId,
        verdict: Verdict,
    },
    Effect {
        id: EffectId,
        state: EffectState,
    },
    NoDelta {
        streak: u32,
    },
    Refused(Refusal),
    AnswerDeclined,
    Suspended,
    Resumed,
}
