//! A case as its author wrote it, before the host has read or checked anything.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::text::one_line;

/// The most bytes in a case file, or in one line of a batch.
pub const MAX_CASE_BYTES: usize = 32 << 20;

/// A required field that is missing is left empty, so that admission names it with every other fault.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a case object")]
#[schemars(description = "A question, its allowed outcomes, and the evidence to decide it from.", extend("required" = ["question", "outcomes", "evidence"]))]
pub struct Case {
    pub id: Option<String>,
    pub question: String,
    pub outcomes: Vec<String>,
    pub evidence: Vec<Offer>,
    pub arguments: Vec<Argument>,
    pub rules: Vec<String>,
    pub exclusions: Vec<Exclusion>,
    pub burden: Option<Burden>,
    pub constituents: Option<Constituents>,
    pub quorum: Option<u32>,
}

impl Case {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |cause: &dyn fmt::Display| {
            Error::usage(format!("not a case: {}", one_line(&cause.to_string(), 300)))
                .hint(r#"a case is {"question":"…","outcomes":["…","…"],"evidence":[{"id":"E1","content":"…"}]}"#)
        };
        // Serde would take an array as the fields in order.
        if !text.trim_start().starts_with('{') {
            return Err(invalid(&"expected a JSON object"));
        }
        let mut json = serde_json::Deserializer::from_str(text);
        let case = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            match error.inner().is_data() {
                true => invalid(&error),
                false => invalid(error.inner()),
            }
        })?;
        json.end()
            .map_err(|error| invalid(&error).hint("for one case a line, add --batch"))?;
        Ok(case)
    }
}

#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct EvidenceId(pub String);

impl fmt::Display for EvidenceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `E1, E2`.
pub fn list<'a>(ids: impl IntoIterator<Item = &'a EvidenceId>) -> String {
    Vec::from_iter(ids.into_iter().map(|id| id.0.as_str())).join(", ")
}

/// An item of evidence: its text, a file to read, or only the ID of a tool result.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with `id` and `content` or `path`"
)]
pub struct Offer {
    pub id: Option<EvidenceId>,
    pub content: Option<String>,
    pub path: Option<String>,
}

/// A plea for an outcome. It cannot be cited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with `id`, `outcome` and `content`"
)]
pub struct Argument {
    pub id: String,
    pub outcome: String,
    pub content: String,
    #[serde(default)]
    pub evidence_ids: Vec<EvidenceId>,
}

/// What was left out of the record, and why. It is for the receipt's reader; no model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a sentence, or an object of strings")]
pub enum Exclusion {
    Sentence(String),
    Fields(BTreeMap<String, String>),
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Burden {
    #[default]
    Preponderance,
    ClearAndConvincing,
    BeyondReasonableDoubt,
}

impl Burden {
    /// What an outcome must be, to be chosen.
    pub fn standard(self) -> &'static str {
        match self {
            Self::Preponderance => "more likely than not",
            Self::ClearAndConvincing => "highly probable, by clear and convincing evidence",
            Self::BeyondReasonableDoubt => "proved beyond reasonable doubt",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Constituents {
    /// So many seats, which the planner frames.
    Planned(u32),
    Assigned(Vec<Assignment>),
}

impl Constituents {
    pub fn seats(&self) -> usize {
        match self {
            Self::Planned(seats) => *seats as usize,
            Self::Assigned(assignments) => assignments.len(),
        }
    }
}

// Written out because an untagged enum would hide which assignment is wrong.
impl<'de> Deserialize<'de> for Constituents {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Constituents;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number of seats or a list of assignments")
            }

            fn visit_u64<E: de::Error>(self, seats: u64) -> Result<Constituents, E> {
                let seats = u32::try_from(seats).map_err(E::custom)?;
                Ok(Constituents::Planned(seats))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Constituents, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list))
                    .map(Constituents::Assigned)
            }
        }

        deserializer.deserialize_any(Either)
    }
}

/// What one seat looks into, and all that it may read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with `focus` and `evidence_ids`"
)]
pub struct Assignment {
    pub focus: String,
    pub evidence_ids: Vec<EvidenceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}
