//! What is wrong with a record or a reply: a code and a field, and never a model's words.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most faults that are kept of one record or reply.
pub const MAX_FAULTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Missing,
    TooFewOutcomes,
    DuplicateOutcome,
    ReservedOutcome,
    UnknownOutcome,
    NoEvidence,
    InvalidId,
    DuplicateId,
    UnknownId,
    ImpossibleQuorum,
    WrongSeatCount,
    DuplicateAssignment,
    UncoveredEvidence,
    OverLimit,
    AmbiguousSource,
    Unreadable,
    ModelUnusable,
    TooBigForModel,
    NotJson,
    WrongType,
    UnknownField,
    UnassignedEvidence,
    QuoteNotFound,
    NoCitation,
    ToolCall,
    UnusableReply,
    ProviderError,
}

impl Code {
    /// Whether the fault depends on the machine, the model or a release's limits, so that the
    /// record alone cannot show it.
    pub fn is_circumstantial(self) -> bool {
        matches!(
            self,
            Self::OverLimit
                | Self::AmbiguousSource
                | Self::Unreadable
                | Self::ModelUnusable
                | Self::TooBigForModel
        )
    }

    pub fn at(self, field: impl Into<String>) -> Fault {
        Fault {
            code: self,
            field: field.into(),
            detail: None,
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Missing => "is missing or blank",
            Self::TooFewOutcomes => "needs at least two distinct outcomes",
            Self::DuplicateOutcome => "repeats an earlier outcome",
            Self::ReservedOutcome => "collides with insufficient_evidence, which is always allowed",
            Self::UnknownOutcome => "is not one of the outcomes",
            Self::NoEvidence => "needs at least one item of evidence",
            Self::InvalidId => "must be visible text on one line",
            Self::DuplicateId => "repeats an earlier ID",
            Self::UnknownId => "names no item of evidence",
            Self::ImpossibleQuorum => "must be between 1 and the number of seats",
            Self::WrongSeatCount => "has the wrong number of seats",
            Self::DuplicateAssignment => "repeats an earlier assignment",
            Self::UncoveredEvidence => "is assigned to no seat",
            Self::OverLimit => "is over the limit",
            Self::AmbiguousSource => "has both `content` and `path`",
            Self::Unreadable => "cannot be read",
            Self::ModelUnusable => "cannot be used",
            Self::TooBigForModel => "is too big for the model",
            Self::NotJson => "is not one JSON object",
            Self::WrongType => "has the wrong type",
            Self::UnknownField => "has a field that the schema lacks",
            Self::UnassignedEvidence => "is not among the evidence given",
            Self::QuoteNotFound => "is not word for word in the cited item",
            Self::NoCitation => "needs a citation for a decided outcome",
            Self::ToolCall => "calls a tool, and there are none",
            Self::UnusableReply => "was cut off, refused or garbled",
            Self::ProviderError => "never came",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub code: Code,
    /// A path such as `citations[0].quote`, which the host builds from names that it knows.
    pub field: String,
    /// The host's own explanation of a fault in a record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Fault {
    pub fn because(mut self, detail: impl fmt::Display) -> Self {
        self.detail = Some(crate::text::one_line(&detail.to_string(), 300));
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.field, self.code.meaning())?;
        if let Some(detail) = &self.detail {
            write!(f, ": {detail}")?;
        }
        write!(f, " ({})", wire_name(&self.code))
    }
}

/// Faults on one line.
pub fn describe(faults: &[Fault]) -> String {
    Vec::from_iter(faults.iter().map(Fault::to_string)).join("; ")
}

/// The name that a variant without fields has in JSON.
pub fn wire_name(variant: &impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}
