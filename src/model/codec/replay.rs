//! Sending a past reply back: opaque fields go only to the model that made them.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::Target;
use crate::digest::Digest;
use crate::model::{CallId, Protocol, Quirk, Reply};

/// The opaque field that names the model to which the others belong.
const AUTHOR: &str = "author";

pub fn sign(reply: &mut Reply, author: &str) {
    if !reply.opaque.is_empty() || reply.calls.iter().any(|call| !call.opaque.is_empty()) {
        reply.opaque.insert(AUTHOR.into(), author.into());
    }
}

/// Reads the opaque fields of a reply and of its calls, which are hidden from any other model.
#[derive(Clone, Copy)]
pub struct Access(bool);

impl Access {
    pub fn to(reply: &Reply, target: &Target<'_>) -> Self {
        let author = reply.opaque.get(AUTHOR);
        Self(!target.waivers.reasoning && author.is_none_or(|author| author == target.name))
    }

    pub fn get<'a>(self, opaque: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
        opaque.get(key).filter(|_| self.0)
    }
}

/// The ID as the target takes it. One that another provider made may not fit, and is hashed.
pub fn call_id<'a>(id: &'a CallId, target: &Target<'_>) -> Cow<'a, str> {
    let id = id.0.as_str();
    let plain = id.chars().all(|c| c.is_ascii_alphanumeric());
    let fits = match target.protocol {
        Protocol::ChatCompletions if target.has(Quirk::NineCharacterIds) => plain && id.len() == 9,
        Protocol::Anthropic | Protocol::Responses => {
            id.len() <= 64
                && id
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        }
        _ => true,
    };
    if fits {
        id.into()
    } else {
        Digest::of(id).short()[..9].to_owned().into()
    }
}
