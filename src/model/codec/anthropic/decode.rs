//! The events of a streamed Message.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::codec::{Flow, append, check, nullable, text_of};
use crate::model::draft::{Draft, DraftCall, Finish};
use crate::model::fault::Fault;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    index: Option<u64>,
    message: Start,
    content_block: Map<String, Value>,
    delta: Delta,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Start {
    usage: Option<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
    #[serde(deserialize_with = "nullable")]
    stop_details: Details,
}

#[derive(Default, Deserialize)]
struct Details {
    explanation: Option<String>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

pub fn event(event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
    let event: Event = serde_json::from_str(event)?;
    check(event.error.as_ref())?;
    if let Some(counts) = event.usage.or(event.message.usage) {
        count(&counts, draft);
    }
    match event.r#type.as_str() {
        "content_block_start" => begin(event.index, event.content_block, draft)?,
        "content_block_delta" => extend(event.index, event.delta, draft)?,
        "message_delta" => draft.finish = finish(event.delta).or(draft.finish.take()),
        "message_stop" => return Ok(Flow::End),
        _ => {}
    }
    Ok(Flow::More)
}

fn begin(
    index: Option<u64>,
    block: Map<String, Value>,
    draft: &mut Draft<'_>,
) -> Result<(), Fault> {
    match text_of(&block, "type") {
        "text" => {
            draft.layout.begin_text();
            draft.say(text_of(&block, "text"));
        }
        "tool_use" => {
            // The input is `{}` here and follows in pieces, except from some gateways.
            let input = block
                .get("input")
                .filter(|v| v.as_object() != Some(&Map::new()));
            draft.add_call(DraftCall {
                index,
                id: text_of(&block, "id").into(),
                name: text_of(&block, "name").into(),
                arguments: input.map(Value::to_string).unwrap_or_default(),
                opaque: Map::new(),
            })?;
        }
        _ => draft.layout.keep(block),
    }
    Ok(())
}

fn extend(index: Option<u64>, delta: Delta, draft: &mut Draft<'_>) -> Result<(), Fault> {
    draft.say(delta.text.as_deref().unwrap_or_default());
    draft.think(delta.thinking.as_deref().unwrap_or_default());
    for (key, piece) in [("thinking", delta.thinking), ("signature", delta.signature)] {
        if let (Some(piece), Some(block)) = (piece, draft.layout.last_kept()) {
            append(block, key, &piece);
        }
    }
    if let Some(piece) = delta.partial_json {
        let call = draft.calls.iter_mut().rfind(|call| call.index == index);
        let call = call.ok_or_else(|| Fault::Garbled("arguments came for no call".into()))?;
        call.arguments.push_str(&piece);
    }
    Ok(())
}

fn finish(delta: Delta) -> Option<Finish> {
    Some(Finish::Short(match delta.stop_reason?.as_str() {
        "end_turn" | "stop_sequence" => return Some(Finish::Whole),
        "tool_use" => return Some(Finish::Calls),
        "max_tokens" | "pause_turn" => Fault::Truncated,
        "model_context_window_exceeded" => Fault::WindowFull,
        "refusal" => {
            let explanation = delta.stop_details.explanation;
            Fault::Refused(explanation.unwrap_or_else(|| "no reason was given".into()))
        }
        other => Fault::Malformed(format!("the reply ended with {other:?}")),
    }))
}

/// Counts are running totals, of which an event may give only some. `input_tokens` leaves out what
/// was read from the cache or written to it.
fn count(counts: &Counts, draft: &mut Draft<'_>) {
    let (usage, written) = (&mut draft.usage, &mut draft.cache_written);
    let before = usage.input_tokens.saturating_sub(usage.cached_tokens);
    let plain = counts.input_tokens.filter(|n| *n > 0);
    let plain = plain.unwrap_or(before.saturating_sub(*written));
    usage.cached_tokens = counts
        .cache_read_input_tokens
        .unwrap_or(usage.cached_tokens);
    *written = counts.cache_creation_input_tokens.unwrap_or(*written);
    usage.input_tokens = plain
        .saturating_add(usage.cached_tokens)
        .saturating_add(*written);
    usage.output_tokens = counts.output_tokens.unwrap_or(usage.output_tokens);
}
