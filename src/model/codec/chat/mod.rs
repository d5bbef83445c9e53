//! OpenAI's Chat Completions, as most servers speak it.

mod decode;
mod encode;

use super::{Codec, Flow, Target};
use crate::model::Request;
use crate::model::draft::Draft;
use crate::model::fault::Fault;

pub struct Chat;

impl Codec for Chat {
    fn route(&self, _model: &str) -> String {
        "chat/completions".into()
    }

    fn route_suffixes(&self) -> &'static [&'static str] {
        &["/chat/completions"]
    }

    fn may_omit_end(&self) -> bool {
        true
    }

    fn encode(&self, target: &Target<'_>, request: &Request<'_>) -> Vec<u8> {
        super::to_json(&encode::body(target, request)).into()
    }

    fn decode(&self, event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
        decode::event(event, draft)
    }
}
