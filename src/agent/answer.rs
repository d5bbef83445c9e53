//! The answer as it is delivered, and whether it fits the user's output schema.
//!
//! The schema is never sent as a response format beside tools: some servers then make no calls,
//! and the model invents its answer.

use serde_json::Value;

use super::unwrap::json_in;
use crate::config::OutputSchema;
use crate::event::Event;
use crate::objective::Verdict;
use crate::objective::urls::{self, UrlReceipt};
use crate::schema::Schema;
use crate::tools::Host;

pub struct Delivered {
    pub text: String,
    pub urls: Vec<UrlReceipt>,
    /// The same as a value, in a run with an output schema.
    pub value: Option<Value>,
}

/// What the model is told of the schema.
pub fn demand(schema: &OutputSchema) -> String {
    format!(
        "[host] Your final answer must be JSON alone, and fit this JSON Schema: {}",
        schema.0
    )
}

/// An offered answer as the caller would get it, or the ways in which that misses the schema.
pub fn deliver(host: &Host, schema: Option<&Schema>, text: &str) -> Result<Delivered, String> {
    let state = host.state();
    let receipts = |text: &str| urls::receipts(host.objective(), text, &state.given);
    let shown = |text: &str, urls: &[UrlReceipt]| match state.settings.options.strict_urls {
        true => urls::withhold(text, urls),
        false => text.into(),
    };
    let Some(schema) = schema else {
        let urls = receipts(text);
        let (text, value) = (shown(text, &urls), None);
        return Ok(Delivered { text, urls, value });
    };
    // What is redacted or withheld may no longer fit, so that comes first.
    let mut value = json_in(&host.secrets.redact(text))?;
    let mut strings = strings(&mut value);
    let urls = receipts(&Vec::from_iter(strings.iter().map(|it| it.as_str())).join("\n"));
    for string in &mut strings {
        **string = shown(string, &urls);
    }
    match &schema.errors(&value)[..] {
        [] => Ok(Delivered {
            text: value.to_string(),
            urls,
            value: Some(value),
        }),
        errors => Err(errors.join("\n")),
    }
}

/// How the answer misses the schema, if there is one and it does.
pub fn misfit(host: &Host, schema: Option<&Schema>, text: &str) -> Option<String> {
    let criterion = host.objective().contract.shape()?;
    let errors = deliver(host, schema, text).err();
    host.emit(Event::CheckResult {
        criterion: criterion.id,
        description: &criterion.description,
        outcome: match errors {
            Some(_) => Verdict::ArtifactFailed,
            None => Verdict::Passed,
        },
        text: errors.as_deref().unwrap_or_default(),
    });
    errors
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(string) => vec![string],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
