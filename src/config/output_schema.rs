//! The JSON Schema that a run's answer must fit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::schema::Schema;

/// The model is shown all of it.
const MOST_BYTES: usize = 128 << 10;

/// A JSON Schema that the answer must fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputSchema(pub Value);

impl OutputSchema {
    pub fn compile(&self) -> Result<Schema> {
        let refuse = |cause: &str, hint: &str| {
            Error::usage(format!("cannot use the output schema: {cause}")).hint(hint)
        };
        if self.0.to_string().len() > MOST_BYTES {
            let cause = format!("it is over {} KiB", MOST_BYTES >> 10);
            return Err(refuse(
                &cause,
                "leave out the definitions that it does not use",
            ));
        }
        let schema = Schema::compile_with_formats(&self.0).map_err(|cause| {
            refuse(
                &cause,
                "it must be a JSON Schema, and each $ref must point within it",
            )
        })?;
        // An example of an answer, or a provider's {"name", "schema"}, is a schema that anything fits.
        let fields = self.0.as_object().filter(|fields| !fields.is_empty());
        let constrains = |name: &String| name != "$schema" && schema.is_keyword(name);
        if fields.is_some_and(|fields| !fields.keys().any(constrains)) {
            return Err(refuse(
                "its top level has no keyword of JSON Schema, so any answer would fit",
                r#"give the schema itself, as in {"type":"object","required":["name"]}, or {} for any JSON"#,
            ));
        }
        Ok(schema)
    }

    /// The same however the schema was laid out.
    pub fn digest(&self) -> Digest {
        let mut sorted = self.0.clone();
        sorted.sort_all_objects();
        Digest::of(sorted.to_string())
    }
}
