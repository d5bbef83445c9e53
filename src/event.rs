//! What a run reports as it goes. Every surface and output format consumes this one stream.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::config::Grant;
use crate::objective::{CriterionId, EffectId, EffectState, EvidenceId, Outcome, Rung, Verdict};

pub type Sink = Arc<dyn Fn(Event) + Send + Sync>;

/// Text is as the model or a command wrote it, and is not yet safe for a terminal.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event<'a> {
    Started {
        run_id: &'a str,
        resumed: bool,
    },
    Model {
        name: &'a str,
        /// Why it was chosen, when none was named.
        because: Option<&'a str>,
    },
    Notice {
        text: &'a str,
    },
    /// Shown even when progress is not.
    Warning {
        text: &'a str,
    },
    /// The model is being asked.
    Turn {
        turn: u32,
    },
    /// A piece of a reply that is not yet whole, and may never be.
    Delta {
        text: &'a str,
    },
    Retry {
        attempt: u32,
        wait_ms: u64,
        cause: &'a str,
    },
    Reply {
        text: &'a str,
        calls: usize,
        /// Spent so far, in and out.
        tokens: u64,
    },
    Call {
        id: EvidenceId,
        tool: &'a str,
        arguments: &'a Map<String, Value>,
    },
    CallResult {
        id: EvidenceId,
        outcome: Outcome,
        text: &'a str,
    },
    /// The sub-agent that call `agent` started has replied. The next `calls` calls are its own.
    AgentReply {
        agent: EvidenceId,
        text: &'a str,
        calls: usize,
    },
    /// It has ended, and its parent is told this.
    AgentResult {
        agent: EvidenceId,
        answered: bool,
        text: &'a str,
    },
    /// A command is about to run as root. The terminal may be asking for a password.
    Elevating {
        command: &'a str,
    },
    /// The privilege was granted, and the command is still running.
    Elevated,
    /// The sandbox stood in a call's way, and would not with this flag.
    Refused {
        id: EvidenceId,
        #[schemars(with = "String")]
        grant: &'a Grant,
    },
    /// `write` or `edit` changed a file. The texts are empty for one that is large or not UTF-8.
    Edited {
        path: &'a str,
        #[serde(skip)]
        before: &'a str,
        #[serde(skip)]
        after: &'a str,
    },
    /// A step of an adjudication, by the host, the planner, a seat or the judge.
    Hearing {
        role: &'a str,
        stage: Stage,
        text: &'a str,
    },
    /// A criterion is new, or has begun or ceased to hold.
    Criterion {
        criterion: CriterionId,
        description: &'a str,
        holds: bool,
    },
    Effect {
        id: EffectId,
        kind: &'a str,
        target: &'a str,
        state: EffectState,
    },
    Check {
        criterion: CriterionId,
        description: &'a str,
    },
    CheckResult {
        criterion: CriterionId,
        description: &'a str,
        outcome: Verdict,
        text: &'a str,
    },
    /// The conversation was started afresh, to fit the window. The sizes are estimates.
    Compacted {
        from_tokens: u64,
        to_tokens: u64,
        /// The model was asked for a summary, and gave one.
        summarised: bool,
    },
    NoDelta {
        rung: Rung,
    },
}

/// What the text of a hearing's step is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// What the record holds.
    Admitted,
    /// A seat's focus.
    Seated,
    /// Reasoning that nothing has checked yet, or why a request is tried again.
    Working,
    Found,
    /// Why a reply was not valid.
    Failed,
    /// The outcome of a ruling that stands.
    Ruled,
    /// That ruling's reasoning.
    Explained,
    Dissented,
    /// Why there is no verdict.
    Held,
    /// The receipt's path.
    Filed,
}
