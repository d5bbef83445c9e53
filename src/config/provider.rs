//! Providers as data: the rows of `catalog/providers.json`, and those that a user adds or changes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value};

const ROWS: &str = include_str!("../../catalog/providers.json");
const PARSED_BY_TESTS: &str = "every test that opens a model parses this file";

pub static BUILT_IN: LazyLock<Vec<Provider>> =
    LazyLock::new(|| serde_json::from_str(ROWS).expect(PARSED_BY_TESTS));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

/// A way in which a server departs from the usual. Most are for Chat Completions only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quirk {
    /// Every turn with calls must carry `reasoning_content`, if only an empty one.
    ReasoningRequired,
    /// It takes no schema, or ignores it, so the schema goes in the system prompt. Any protocol.
    NoJsonSchema,
    /// A call's ID must be nine letters and digits.
    NineCharacterIds,
    /// A user message may not come straight after a tool result.
    NoUserAfterTool,
    /// The effort goes in `reasoning.effort`.
    ReasoningObject,
    /// Models named `anthropic/…` cache only when `cache_control` asks them to.
    CacheControl,
    /// Usage includes the cost.
    ReportsCost,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// Of a catalog row. A user's provider is named by its key in the settings.
    #[serde(default)]
    pub(crate) name: String,
    pub protocol: Protocol,
    pub base_url: Option<String>,
    /// An environment variable that moves the base URL.
    pub url_variable: Option<String>,
    /// The path to add to a base URL that has none.
    pub default_path: Option<String>,
    /// Environment variables that may hold the key. The first that is set counts.
    #[serde(default)]
    pub key_variables: Vec<String>,
    #[serde(default)]
    pub key_optional: bool,
    /// A shell command that prints the key, for when no variable holds it.
    pub key_command: Option<String>,
    /// The header that carries the bare key, in place of the protocol's own.
    pub key_header: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Headers whose values are in environment variables.
    #[serde(default)]
    pub header_variables: BTreeMap<String, String>,
    /// The model to use when this provider's key is set and no model is named.
    pub default_model: Option<String>,
    #[serde(default)]
    pub quirks: Vec<Quirk>,
}

type Row = Map<String, Value>;

/// Reads the `[providers.NAME]` tables. One with a built-in name needs only the keys that it changes.
pub fn tables<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Provider>, D::Error> {
    let built_in: Vec<Row> = serde_json::from_str(ROWS).expect(PARSED_BY_TESTS);
    let complete = |(name, own): (String, Row)| {
        let bad = |why: String| de::Error::custom(format!("in [providers.{name}], {why}"));
        let name = name.to_lowercase();
        if name.is_empty() || name.contains(|c: char| c == '/' || c.is_whitespace()) {
            return Err(bad("the name must be one word, without a slash".into()));
        }
        let row = built_in.iter().find(|row| row["name"] == *name);
        let mut row = row.cloned().unwrap_or_default();
        row.extend(own);
        let provider = serde_path_to_error::deserialize(Value::Object(row));
        Ok((name, provider.map_err(|why| bad(why.to_string()))?))
    };
    (BTreeMap::deserialize(from)?.into_iter().map(complete)).collect()
}
