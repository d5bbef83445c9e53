//! JSON Schemas: compiling one, listing what a value gets wrong, and the parts that ours are made of.

use serde_json::{Map, Value, json};

use crate::text::one_line;

const MOST_ERRORS: usize = 10;
const ERROR_WIDTH: usize = 300;

pub struct Schema(jsonschema::Validator);

impl Schema {
    /// A `$ref` to a file or a URL is an error, and is never followed.
    pub fn compile(schema: &Value) -> Result<Self, String> {
        Self::build(jsonschema::options(), schema)
    }

    /// Enforces `format` too, which the newer drafts take as a mere note.
    pub fn compile_with_formats(schema: &Value) -> Result<Self, String> {
        Self::build(jsonschema::options().should_validate_formats(true), schema)
    }

    fn build(options: jsonschema::ValidationOptions<'_>, schema: &Value) -> Result<Self, String> {
        let built = options.offline().build(schema);
        built.map(Self).map_err(|error| describe(&error))
    }

    pub fn is_keyword(&self, name: &str) -> bool {
        self.0.draft().is_known_keyword(name)
    }

    /// A line for each of the first few errors. None means that the value is valid.
    pub fn errors(&self, value: &Value) -> Vec<String> {
        let errors = self.0.iter_errors(value).take(MOST_ERRORS);
        errors.map(|error| describe(&error)).collect()
    }
}

/// An object with these fields in this order, all required and no others, as strict modes want it.
pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties = Map::from_iter(fields.into_iter().map(|(name, it)| (name.into(), it)));
    let required = Vec::from_iter(properties.keys());
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub fn one_of(choices: &[impl serde::Serialize]) -> Value {
    json!({"type": "string", "enum": choices})
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    // The message starts with the value, and a long one would push the reason out.
    let mut message = error.to_string();
    if message.len() > ERROR_WIDTH {
        message = error.masked().to_string();
    }
    let message = one_line(&message, ERROR_WIDTH);
    match error.instance_path().as_str() {
        "" => message,
        place => format!("at {}: {message}", one_line(place, ERROR_WIDTH)),
    }
}
