//! The codecs with no server behind them, for the fuzzers in `scripts/fuzz`.

use super::codec::{Flow, Target};
use super::draft::Draft;
use super::{Progress, Protocol, Reply, Request};

const AUTHOR: &str = "offline/model";

/// The reply that these events make, if they make one.
pub fn decode<'a>(
    protocol: Protocol,
    request: &Request<'_>,
    events: impl IntoIterator<Item = &'a str>,
    progress: &mut (dyn FnMut(Progress<'_>) + Send),
) -> Option<Reply> {
    let mut draft = Draft::new(progress);
    for event in events {
        if protocol.codec().decode(event, &mut draft).ok()? == Flow::End {
            break;
        }
    }
    draft.reply(request, AUTHOR).ok()
}

/// The body of a request to the model that made those replies.
pub fn encode(protocol: Protocol, request: &Request<'_>) -> Vec<u8> {
    let target = Target {
        name: AUTHOR,
        model: "model",
        protocol,
        quirks: &[],
        reasoning: None,
        context_size: None,
        waivers: Default::default(),
    };
    protocol.codec().encode(&target, request)
}
