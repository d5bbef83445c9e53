//! Google's Gemini API.

mod decode;
mod encode;

use super::{Codec, Flow, Target};
use crate::model::Request;
use crate::model::draft::Draft;
use crate::model::fault::Fault;

pub struct Gemini;

impl Codec for Gemini {
    fn route(&self, model: &str) -> String {
        // The name is one segment of the path, whatever is in it.
        let name = model.strip_prefix("models/").unwrap_or(model);
        let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        format!("models/{name}:streamGenerateContent?alt=sse")
    }

    fn models_route(&self) -> &'static str {
        "models?pageSize=1000"
    }

    fn route_suffixes(&self) -> &'static [&'static str] {
        &["/models"]
    }

    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-goog-api-key", "")
    }

    fn encode(&self, target: &Target<'_>, request: &Request<'_>) -> Vec<u8> {
        super::to_json(&encode::body(target, request)).into()
    }

    fn decode(&self, event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
        decode::event(event, draft)
    }
}
