//! The settings that a request may give. None of them is about the model, its URL or its key.

use std::num::{NonZeroU32, NonZeroU64};

use clap::ValueEnum;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::config::{OutputSchema, SandboxMode};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reach {
    /// Where tools and checks may write.
    #[schemars(schema_with = "sandbox_modes")]
    pub sandbox: Option<SandboxMode>,
    /// Whether tools and checks may use the network.
    pub network: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Terms {
    #[serde(flatten)]
    pub reach: Reach,
    /// Commands that must pass on the final files, beside the server's.
    #[schemars(length(max = 64), inner(length(min = 1)))]
    pub check: Vec<String>,
    /// Commands whose passing ends the work, even before it starts.
    #[schemars(length(max = 64), inner(length(min = 1)))]
    pub until: Vec<String>,
    /// No check counts while a file that one of these globs matches is changed.
    #[schemars(length(max = 64), inner(length(min = 1)))]
    pub protect: Vec<String>,
    /// A JSON Schema that the answer must fit.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub output_schema: Option<OutputSchema>,
    /// A named set of tools: read, edit, full, or one of the server's configuration.
    pub profile: Option<String>,
    /// Give the model only these tools, beside those of `profile`.
    #[schemars(length(min = 1, max = 256))]
    pub allow_tool: Option<Vec<String>>,
    /// Take these tools from the model.
    #[schemars(length(max = 256))]
    pub deny_tool: Vec<String>,
    /// Pause after this many replies of the model.
    #[schemars(range(max = 1_000_000))]
    pub max_turns: Option<NonZeroU32>,
    /// Pause after this many seconds, not counting any in the queue.
    #[schemars(range(max = 31_536_000))]
    pub max_time: Option<NonZeroU32>,
    /// Pause once this many tokens, in and out, are spent.
    #[schemars(range(max = 1_000_000_000_000_u64))]
    pub max_tokens: Option<NonZeroU64>,
    /// Pause once this many US dollars are spent.
    #[schemars(range(min = 0.000_001, max = 1_000_000))]
    pub max_cost: Option<f64>,
}

/// A plain list, by which a wrong value is told the right ones.
fn sandbox_modes(_: &mut SchemaGenerator) -> Schema {
    let modes = SandboxMode::value_variants().iter().map(Some).chain([None]);
    json_schema!({"type": ["string", "null"], "enum": Vec::from_iter(modes.map(|it| json!(it)))})
}
