//! How large a prompt is without a tokenizer, and whether a server can have read all of it.

use super::{Message, Request, Usage};

/// No server's default window is smaller, so a shorter prompt is never cut.
const SMALLEST_WINDOW: u64 = 2048;
/// Servers keep a few tokens of the window for themselves.
const SLACK: u64 = 16;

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
