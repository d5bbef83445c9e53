//! Anthropic's Messages API.

mod decode;
mod encode;

use super::{Codec, Flow, Target};
use crate::model::Request;
use crate::model::draft::Draft;
use crate::model::fault::Fault;

pub struct Anthropic;

impl Codec for Anthropic {
    fn route(&self, _model: &str) -> String {
        "v1/messages".into()
    }

    fn models_route(&self) -> &'static str {
        "v1/models?limit=1000"
    }

    fn route_suffixes(&self) -> &'static [&'static str] {
        &["/messages", "/v1"]
    }

    fn key_header(&self) -> (&'static str, &'static str) {
        ("x-api-key", "")
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn encode(&self, target: &Target<'_>, request: &Request<'_>) -> Vec<u8> {
        super::to_json(&encode::body(target, request)).into()
    }

    fn decode(&self, event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
        decode::event(event, draft)
    }
}
