//! Reading a model's reply into types, and describing a rejected one without its words.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::case::Assignment;
use super::fault::{Code, Fault, MAX_FAULTS};
use super::finding::Finding;
use crate::digest::Digest;

const MAX_LIST: usize = 500;
const MAX_CITATIONS: usize = 64;
const MAX_FOCUS_BYTES: usize = 1 << 10;
const MAX_TEXT_BYTES: usize = 64 << 10;

/// What a value must look like. Serde's own errors would stop at the first fault, and quote the reply.
enum Form {
    Text(usize),
    List(usize, &'static Form),
    Object(&'static [(&'static str, Form)]),
}

const TEXT: Form = Form::Text(MAX_TEXT_BYTES);
const ASSIGNMENT: Form = Form::Object(&[
    ("focus", Form::Text(MAX_FOCUS_BYTES)),
    ("evidence_ids", Form::List(MAX_LIST, &TEXT)),
]);
const PLAN: Form = Form::Object(&[("assignments", Form::List(MAX_LIST, &ASSIGNMENT))]);
const CITATION: Form = Form::Object(&[("evidence_id", TEXT), ("quote", TEXT)]);
const FINDING: Form = Form::Object(&[
    ("citations", Form::List(MAX_CITATIONS, &CITATION)),
    ("reasoning", TEXT),
    ("outcome", TEXT),
]);

pub fn plan(text: &str) -> Result<Vec<Assignment>, Vec<Fault>> {
    #[derive(Deserialize)]
    struct Plan {
        assignments: Vec<Assignment>,
    }
    read::<Plan>(text, &PLAN).map(|plan| plan.assignments)
}

pub fn finding(text: &str) -> Result<Finding, Vec<Fault>> {
    read(text, &FINDING)
}

fn read<T: DeserializeOwned>(text: &str, form: &Form) -> Result<T, Vec<Fault>> {
    let not_json = |_| vec![Code::NotJson.at("reply")];
    let json = unfenced(text);
    let mut faults = Vec::new();
    form.check(
        &serde_json::from_str(json).map_err(not_json)?,
        "",
        &mut faults,
    );
    if !faults.is_empty() {
        return Err(faults);
    }
    // From the text again, since a `Value` keeps only the last of two outcomes.
    serde_json::from_str(json).map_err(not_json)
}

/// A server that ignores the schema often lets its model wrap the JSON in a code fence.
fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let inside = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |rest| rest.strip_prefix("json").unwrap_or(rest))
}

impl Form {
    fn check(&self, value: &Value, path: &str, faults: &mut Vec<Fault>) {
        if faults.len() >= MAX_FAULTS {
            return;
        }
        let here = if path.is_empty() { "reply" } else { path };
        match (self, value) {
            (Self::Text(most), Value::String(text)) if text.len() <= *most => {}
            (Self::List(most, form), Value::Array(items)) if items.len() <= *most => {
                for (at, item) in items.iter().enumerate() {
                    form.check(item, &format!("{path}[{at}]"), faults);
                }
            }
            (Self::Text(_), Value::String(_)) | (Self::List(..), Value::Array(_)) => {
                faults.push(Code::OverLimit.at(here));
            }
            (Self::Object(fields), Value::Object(object)) => {
                let dot = if path.is_empty() { "" } else { "." };
                for (name, form) in *fields {
                    let path = format!("{path}{dot}{name}");
                    match object.get(*name) {
                        Some(value) => form.check(value, &path, faults),
                        None => faults.push(Code::Missing.at(path)),
                    }
                }
                if object
                    .keys()
                    .any(|key| fields.iter().all(|(name, _)| name != key))
                {
                    faults.push(Code::UnknownField.at(here));
                }
            }
            _ => faults.push(Code::WrongType.at(here)),
        }
    }
}

/// All that is kept of a rejected reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rejected {
    pub hash: Digest,
    pub bytes: usize,
    /// Such as `{citations: array, outcome: number, 2 other}`.
    pub shape: String,
}

impl Rejected {
    pub fn of(text: &str) -> Self {
        Self {
            hash: Digest::of(text),
            bytes: text.len(),
            shape: shape(text),
        }
    }
}

/// A key is content too, so only those that a schema has are named.
fn shape(text: &str) -> String {
    let object = match serde_json::from_str(unfenced(text)) {
        Ok(Value::Object(object)) => object,
        Ok(other) => return kind(&other).into(),
        Err(_) => return "text".into(),
    };
    let mut parts: Vec<_> = ["assignments", "citations", "reasoning", "outcome"]
        .iter()
        .filter_map(|&name| Some(format!("{name}: {}", kind(object.get(name)?))))
        .collect();
    if object.len() > parts.len() {
        parts.push(format!("{} other", object.len() - parts.len()));
    }
    format!("{{{}}}", parts.join(", "))
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
