//! Parts of a request that some servers turn down, and that can be done without.
//!
//! Which server takes what changes with every model, so it is learnt from the refusal, not listed.

use std::mem::replace;

use crate::model::fault::Fault;
use crate::model::{Message, Protocol, Request, Trouble};

const STALE_REASONING: [&str; 4] = [
    "invalid `signature`",
    "bound to a different conversation",
    "invalid_encrypted_content",
    "corrupted thought signature",
];

#[derive(Clone, Copy, Default)]
pub struct Waivers {
    /// Reasoning models take no temperature.
    pub temperature: bool,
    pub stream_options: bool,
    /// Send `max_completion_tokens` in its place.
    pub max_tokens: bool,
    /// Do not ask for encrypted reasoning from a model that has none.
    pub include: bool,
    /// Send no opaque reasoning back: it was signed for another account, or for a conversation that
    /// has since been shortened.
    pub reasoning: bool,
    /// An image that is turned down would else fail every later request of its conversation.
    pub images: bool,
}

impl Waivers {
    /// Waives what the fault objects to. False when that is nothing new.
    pub fn grant(&mut self, fault: &Fault, request: &Request<'_>, protocol: Protocol) -> bool {
        let Fault::Reported(report) = fault else {
            return false;
        };
        let says = |words| report.trouble() == Trouble::BadRequest && report.mentions(words);
        let chat = protocol == Protocol::ChatCompletions;
        let has_image = || {
            request
                .messages
                .iter()
                .any(|m| matches!(m, Message::Image(_)))
        };
        // llama-server says it with a 500, and OpenRouter with a 404.
        let minds_images = !matches!(
            report.trouble(),
            Trouble::Overflow | Trouble::Quota | Trouble::RateLimit
        ) && ["image", "multimodal", "vision"]
            .iter()
            .any(|word| report.has_word(word));
        let waiver = if request.temperature.is_some() && says("temperature") {
            &mut self.temperature
        } else if chat && says("stream_options") {
            &mut self.stream_options
        } else if chat && request.max_output.is_some() && says("max_completion_tokens") {
            &mut self.max_tokens
        } else if says("encrypted content is not supported") {
            &mut self.include
        } else if STALE_REASONING.into_iter().any(says) {
            &mut self.reasoning
        } else if minds_images && has_image() {
            &mut self.images
        } else {
            return false;
        };
        !replace(waiver, true)
    }

    /// Those that hold for the server, and not only for one conversation.
    pub fn lasting(self) -> Self {
        Self {
            reasoning: false,
            ..self
        }
    }
}
