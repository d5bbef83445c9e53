//! How large a prompt is without a tokenizer, and whether a server can have read all of it.

use super::codec::to_json;
use super::{Message, Request, Usage};

/// No server's default window is smaller, so a shorter prompt is never cut.
const SMALLEST_WINDOW: u64 = 2048;
/// Servers keep a few tokens of the window for themselves.
const SLACK: u64 = 16;
/// Code, paths and JSON run at about three bytes a token, and English prose at four.
pub const BYTES_PER_TOKEN: usize = 3;
/// The markers that a chat template puts around a message or a call.
const FRAME_TOKENS: usize = 8;
const IMAGE_TOKENS: usize = 1600;

impl Message {
    /// A guess that is meant to err high. The usage of the last reply is exact, so guess only what
    /// came after it.
    pub fn estimated_tokens(&self) -> u64 {
        match self {
            Self::User(text) | Self::Tool { text, .. } => framed(text.len()),
            Self::Image(_) => IMAGE_TOKENS as u64,
            Self::Assistant(reply) => {
                let calls = reply.calls.iter();
                let calls =
                    calls.map(|call| framed(call.name.len() + to_json(&call.arguments).len()));
                framed(reply.text.len()) + calls.sum::<u64>()
            }
        }
    }
}

impl Request<'_> {
    /// See [`Message::estimated_tokens`].
    pub fn estimated_tokens(&self) -> u64 {
        let messages = self.messages.iter().map(Message::estimated_tokens);
        framed(self.system.len() + to_json(&self.tools).len()) + messages.sum::<u64>()
    }
}

fn framed(bytes: usize) -> u64 {
    (bytes.div_ceil(BYTES_PER_TOKEN) + FRAME_TOKENS) as u64
}

/// Whether a server that counted `read` tokens must have dropped part of the prompt.
///
/// A token never spans two words, so a count below the number of words is too low. Gateways report
/// wrong counts for other reasons too, so the server must be one that `cuts_prompts`, or the count
/// must sit at the edge of a usual window.
pub(super) fn was_cut(request: &Request<'_>, read: u64, cuts_prompts: bool) -> bool {
    let window = read.checked_next_power_of_two().unwrap_or_default();
    let at_edge = window >= SMALLEST_WINDOW && window - read <= SLACK;
    read > 0 && (cuts_prompts || at_edge) && words(request) > read.max(SMALLEST_WINDOW)
}

/// Reasoning and tool lists are left out, because a chat template may drop them.
fn words(request: &Request<'_>) -> u64 {
    let texts = request.messages.iter().map(|message| match message {
        Message::User(text) | Message::Tool { text, .. } => text.as_str(),
        Message::Assistant(reply) => &reply.text,
        Message::Image(_) => "",
    });
    let texts = texts.chain([request.system]);
    texts.flat_map(str::split_ascii_whitespace).count() as u64
}

/// Whether a reply was cut short by the window, for want of room that a shorter prompt would give.
pub(super) fn filled(usage: Usage, window: Option<u32>) -> bool {
    window.map(u64::from).is_some_and(|window| {
        usage.total().saturating_add(SLACK) >= window && usage.input_tokens > window / 2
    })
}

/// Whether a reply used every token that it could have.
pub(super) fn hit_limit(request: &Request<'_>, usage: Usage, window: Option<u32>) -> bool {
    let reached = |used, limit: Option<u32>| limit.is_some_and(|limit| used == u64::from(limit));
    reached(usage.output_tokens, request.max_output) || reached(usage.total(), window)
}
