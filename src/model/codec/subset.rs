//! Fits a JSON Schema to the part of the language that a provider's strict mode takes.
//!
//! What must go is noted in the description, where the model can still read it. The host checks
//! replies against the whole schema anyway.

use serde_json::{Map, Value};

use crate::model::Schema;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subset {
    OpenAi,
    Anthropic,
    Gemini,
}

const FORMATS: [&str; 9] = [
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
];

impl Subset {
    /// Nothing, when the schema cannot be parsed, which leaves the provider to say why.
    pub fn fit(self, schema: Schema<'_>) -> Option<Value> {
        let mut schema = serde_json::from_str(schema.schema.get()).ok()?;
        self.fit_node(&mut schema);
        Some(schema)
    }

    fn fit_node(self, node: &mut Value) {
        let Value::Object(keywords) = node else {
            return;
        };
        let is_reference = keywords.contains_key("$ref");
        let mut notes = Vec::new();
        for (key, value) in std::mem::take(keywords) {
            let (key, value) = match key.as_str() {
                "$schema" | "$id" | "$comment" => continue,
                "$ref" | "$defs" | "definitions" => (key, value),
                _ if is_reference => continue,
                "oneOf" => ("anyOf".into(), value),
                "const" if self == Self::Gemini => ("enum".into(), [value].into()),
                _ => (key, value),
            };
            if self.takes(&key, &value) {
                keywords.insert(key, value);
            } else {
                notes.push(format!("{key}: {value}"));
            }
        }
        if self != Self::Gemini && is_object(keywords) {
            keywords.insert("additionalProperties".into(), false.into());
        }
        note(keywords, &notes);
        children(keywords).for_each(|child| self.fit_node(child));
    }

    fn takes(self, keyword: &str, value: &Value) -> bool {
        match keyword {
            "type"
            | "title"
            | "description"
            | "properties"
            | "required"
            | "items"
            | "anyOf"
            | "additionalProperties"
            | "$ref"
            | "$defs"
            | "definitions"
            | "const" => true,
            "enum" if self == Self::Gemini => {
                let mut values = value.as_array().into_iter().flatten();
                values.all(|value| value.is_string() || value.is_number())
            }
            "enum" => true,
            "format" => FORMATS.iter().any(|format| value == format),
            "minItems" if self == Self::Anthropic => value == 0 || value == 1,
            "minItems" | "maxItems" | "minimum" | "maximum" => self != Self::Anthropic,
            "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => self == Self::OpenAi,
            "allOf" => self == Self::Anthropic,
            "prefixItems" => self == Self::Gemini,
            _ => false,
        }
    }
}

/// OpenAI's strict mode also needs an object at the root, and no optional property anywhere.
pub fn can_be_strict(schema: &mut Value) -> bool {
    schema["type"] == "object" && requires_all(schema)
}

fn requires_all(node: &mut Value) -> bool {
    let Value::Object(keywords) = node else {
        return true;
    };
    let properties = keywords.get("properties").and_then(Value::as_object);
    let required = keywords.get("required").and_then(Value::as_array);
    properties.map_or(0, Map::len) == required.map_or(0, Vec::len)
        && children(keywords).all(requires_all)
}

fn is_object(keywords: &Map<String, Value>) -> bool {
    keywords.contains_key("properties") || keywords.get("type").is_some_and(|t| t == "object")
}

fn note(keywords: &mut Map<String, Value>, notes: &[String]) {
    if !notes.is_empty() {
        let description = keywords.get("description").and_then(Value::as_str);
        let noted = format!("{} ({})", description.unwrap_or_default(), notes.join(", "));
        keywords.insert("description".into(), noted.trim_start().into());
    }
}

fn children(keywords: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    keywords
        .iter_mut()
        .flat_map(|(key, value)| match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            ("anyOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().collect()
            }
            ("items" | "additionalProperties", one) => vec![one],
            _ => Vec::new(),
        })
}
