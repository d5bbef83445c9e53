//! Providers as data: the rows of `catalog/providers.json`, and those that a user adds.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{ModelError, Settings};
use crate::text::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

/// A way in which a Chat Completions server departs from the usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quirk {
    /// Every turn with calls must carry `reasoning_content`, if only an empty one.
    ReasoningRequired,
    /// It has a JSON mode but takes no schema, which therefore goes in the system prompt.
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
    name: String,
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
    /// The model to use when this provider's key is set and no model is named.
    pub default_model: Option<String>,
    #[serde(default)]
    pub quirks: Vec<Quirk>,
}

static CATALOG: LazyLock<Vec<Provider>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../catalog/providers.json"))
        .expect("every test that opens a model parses this file")
});

/// Every environment variable that may hold a key of a built-in provider.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    let variables = CATALOG.iter().flat_map(|row| &row.key_variables);
    variables.map(String::as_str)
}

/// In order of preference: the user's providers, then the built-in ones that they do not replace.
pub fn all(settings: &Settings) -> impl Iterator<Item = (&str, &Provider)> {
    let own = settings.providers.iter();
    let built_in = CATALOG.iter().map(|row| (&row.name, row));
    let built_in = built_in.filter(|(name, _)| !settings.providers.contains_key(*name));
    own.chain(built_in).map(|(name, row)| (name.as_str(), row))
}

pub(super) fn find<'a>(
    settings: &'a Settings,
    wanted: &str,
) -> Result<(&'a str, &'a Provider), ModelError> {
    if let Some(found) = all(settings).find(|(name, _)| name.eq_ignore_ascii_case(wanted)) {
        return Ok(found);
    }
    let names: Vec<&str> = all(settings).map(|(name, _)| name).collect();
    let hint = match nearest(wanted, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("write PROVIDER/NAME, with one of: {}", names.join(", ")),
    };
    Err(ModelError::bad_usage(format!("there is no provider {wanted:?}")).with_hint(hint))
}
