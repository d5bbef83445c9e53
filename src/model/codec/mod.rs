//! One pure codec for each protocol: a request becomes bytes, and events are folded into a draft.

mod anthropic;
mod chat;
mod gemini;
pub(super) mod layout;
mod ollama;
pub(super) mod replay;
mod responses;
mod subset;
pub(super) mod waiver;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use self::waiver::Waivers;
use super::draft::Draft;
use super::fault::Fault;
use super::report::Report;
use super::{Effort, Protocol, Quirk, Request, ToolSpec};

pub(super) trait Codec: Sync {
    /// Where requests go, below the base URL.
    fn route(&self, model: &str) -> String;

    /// Where the models are listed.
    fn models_route(&self) -> &'static str {
        "models"
    }

    /// Endings that people paste with a base URL though the route supplies them, last first.
    fn route_suffixes(&self) -> &'static [&'static str];

    /// The header that carries the key, and what goes before the key in it.
    fn key_header(&self) -> (&'static str, &'static str) {
        ("authorization", "Bearer ")
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether servers may stop after the finish reason, without the terminal event.
    fn may_omit_end(&self) -> bool {
        false
    }

    fn encode(&self, target: &Target<'_>, request: &Request<'_>) -> Vec<u8>;

    fn decode(&self, event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault>;
}

impl Protocol {
    pub(super) fn codec(self) -> &'static dyn Codec {
        match self {
            Self::ChatCompletions => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
            Self::Ollama => &ollama::Ollama,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    More,
    /// That was the terminal event.
    End,
}

/// The model that a request is encoded for.
pub(super) struct Target<'a> {
    /// `PROVIDER/NAME`.
    pub name: &'a str,
    /// The provider's own name for it.
    pub model: &'a str,
    pub protocol: Protocol,
    pub quirks: &'a [Quirk],
    pub reasoning: Option<Effort>,
    pub context_size: Option<u32>,
    pub waivers: Waivers,
}

impl Target<'_> {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    fn temperature(&self, request: &Request<'_>) -> Option<f32> {
        request.temperature.filter(|_| !self.waivers.temperature)
    }
}

/// A tool as Chat Completions and Ollama list it.
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct FunctionTool<'a> {
    function: &'a ToolSpec,
}

fn function_tools(tools: &[ToolSpec]) -> Vec<FunctionTool<'_>> {
    Vec::from_iter(tools.iter().map(|function| FunctionTool { function }))
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("wire types have only string keys")
}

/// Arguments come as JSON text in a string, or as the JSON itself.
fn arguments_text(raw: Option<&RawValue>) -> String {
    let json = raw.map_or("", RawValue::get);
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

/// Adds a streamed piece to a text field.
fn append(fields: &mut Map<String, Value>, key: &str, piece: &str) {
    if let Some(Value::String(text)) = fields.get_mut(key) {
        text.push_str(piece);
    } else {
        fields.insert(key.into(), piece.into());
    }
}

/// Fails on the `error` field of an event.
fn check(error: Option<&Value>) -> Result<(), Fault> {
    error.map_or(Ok(()), |error| Err(Report::of_event(error).into()))
}

/// Servers write `null` where others leave a field out.
fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A text field, or nothing.
fn text_of<'a>(fields: &'a Map<String, Value>, key: &str) -> &'a str {
    fields.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// Those of the named fields that are set.
fn only(fields: &Map<String, Value>, keys: &[&str]) -> Map<String, Value> {
    let set = fields
        .iter()
        .filter(|(key, value)| keys.contains(&key.as_str()) && !value.is_null());
    set.map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
