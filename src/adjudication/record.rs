//! The frozen record: everything that a panel may know, and its hash.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::{Argument, Burden, Constituents, EvidenceId, Exclusion};
use crate::digest::Digest;

/// The outcome that every seat and the judge may choose, and that no case may offer.
pub const INSUFFICIENT: &str = "insufficient_evidence";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub id: Option<String>,
    pub question: String,
    pub outcomes: Vec<String>,
    pub evidence: Vec<Evidence>,
    pub arguments: Vec<Argument>,
    pub rules: Vec<String>,
    pub exclusions: Vec<Exclusion>,
    pub burden: Burden,
    pub constituents: Constituents,
    pub quorum: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub id: EvidenceId,
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The call that a tool result came from, since `echo` can print anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    pub content: String,
}

/// Who vouches for an item's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The caller wrote it.
    Caller,
    /// The host read it from `path`.
    HostFile,
    /// The host copied it from a tool's result.
    HostToolResult,
}

impl Record {
    pub fn ids(&self) -> Vec<EvidenceId> {
        self.evidence.iter().map(|item| item.id.clone()).collect()
    }

    /// The items with these IDs, in the record's order.
    pub fn scope(&self, ids: &[EvidenceId]) -> Vec<&Evidence> {
        let assigned = |item: &&Evidence| ids.contains(&item.id);
        self.evidence.iter().filter(assigned).collect()
    }

    /// The case's outcomes, and then the one for a record that settles nothing.
    pub fn choices(&self) -> impl Iterator<Item = &str> {
        self.outcomes
            .iter()
            .map(String::as_str)
            .chain([INSUFFICIENT])
    }
}

/// The SHA-256 of a value's RFC 8785 form, which any language can reproduce.
pub fn canonical_hash(value: &impl Serialize) -> Digest {
    // It fails only on a key that is not a string or a number that is not finite; JSON has neither.
    Digest::of(serde_json_canonicalizer::to_vec(value).expect("a JSON value"))
}
