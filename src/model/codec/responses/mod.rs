//! OpenAI's Responses API, used without state on the server.

mod decode;
mod encode;

use super::{Codec, Flow, Target};
use crate::model::Request;
use crate::model::draft::Draft;
use crate::model::fault::Fault;

pub struct Responses;

impl Codec for Responses {
    fn route(&self, _model: &str) -> String {
        "responses".into()
    }

    fn route_suffixes(&self) -> &'static [&'static str] {
        &["/responses"]
    }

    fn encode(&self, target: &Target<'_>, request: &Request<'_>) -> Vec<u8> {
        super::to_json(&encode::body(target, request)).into()
    }

    fn decode(&self, event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
        decode::event(event, draft)
    }
}
