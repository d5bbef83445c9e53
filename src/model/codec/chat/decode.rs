//! The chunks of a streamed Chat Completion, or a whole one.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::model::codec::{Flow, append, arguments_text, check, nullable};
use crate::model::draft::{Draft, DraftCall, Finish};
use crate::model::fault::Fault;
use crate::model::report::Report;
use crate::model::{Cost, Usage};

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(default, borrow, deserialize_with = "nullable")]
    choices: Vec<Choice<'a>>,
    usage: Option<Counts>,
    error: Option<Value>,
    /// `error` on the flat errors of older vLLM.
    object: Option<String>,
    system_fingerprint: Option<String>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// In place of `delta`, from a server that does not stream.
    #[serde(borrow)]
    message: Option<Delta<'a>>,
    #[serde(default, deserialize_with = "nullable")]
    finish_reason: String,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    /// Text, or a list of parts.
    content: Value,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    #[serde(deserialize_with = "nullable")]
    reasoning_details: Vec<Map<String, Value>>,
    extra_content: Option<Value>,
    #[serde(borrow, deserialize_with = "nullable")]
    tool_calls: Vec<CallDelta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallDelta<'a> {
    index: Option<u64>,
    id: Option<String>,
    #[serde(borrow, deserialize_with = "nullable")]
    function: Function<'a>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    #[serde(default, deserialize_with = "nullable")]
    prompt_tokens_details: CacheCounts,
    prompt_cache_hit_tokens: Option<u64>,
    /// Dollars from OpenRouter; others put an object here.
    #[serde(default)]
    cost: Value,
}

#[derive(Default, Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

pub fn event(event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
    if event.trim() == "[DONE]" {
        return Ok(Flow::End);
    }
    let chunk: Chunk<'_> = serde_json::from_str(event)?;
    if let Some(counts) = chunk.usage {
        count(counts, draft);
    }
    check(chunk.error.as_ref())?;
    if chunk.object.as_deref() == Some("error") {
        check(Some(&serde_json::from_str(event)?))?;
    }
    draft.cuts_prompts |= chunk.system_fingerprint.as_deref() == Some("fp_ollama");
    let Some(choice) = chunk.choices.into_iter().next() else {
        return Ok(Flow::More);
    };
    check(choice.error.as_ref())?;
    let whole = choice.delta.is_none() && choice.message.is_some();
    fold(
        choice.delta.or(choice.message).unwrap_or_default(),
        whole,
        draft,
    )?;
    // A later `stop`, as some gateways add, does not mend a reply that was cut short.
    let is_short = matches!(draft.finish, Some(Finish::Short(_)));
    if (whole || !choice.finish_reason.is_empty()) && !is_short {
        draft.finish = Some(finish(&choice.finish_reason));
    }
    Ok(if whole { Flow::End } else { Flow::More })
}

/// The calls that are present decide what a reply is, since servers say `stop` beside them.
fn finish(reason: &str) -> Finish {
    Finish::Short(match reason.to_lowercase().as_str() {
        "length" | "max_tokens" => Fault::Truncated,
        "model_length" => Fault::WindowFull,
        "content_filter" | "safety" | "recitation" | "refusal" | "sensitive" => {
            Fault::Refused(format!("the reply was stopped ({reason})"))
        }
        "malformed_function_call" => Fault::Malformed("the server could not read the call".into()),
        "error" | "abort" | "cancelled" | "network_error" | "insufficient_system_resource" => {
            Report::of_event(&format!("the reply ended with {reason:?}").into()).into()
        }
        "tool_calls" | "function_call" => return Finish::Calls,
        _ => return Finish::Whole,
    })
}

fn count(counts: Counts, draft: &mut Draft<'_>) {
    let cache = counts.prompt_tokens_details;
    let input_tokens = counts.prompt_tokens.unwrap_or_default();
    // Some leave reasoning out of the completion, though it is billed and in the total.
    let rest = counts.total_tokens.map(|n| n.saturating_sub(input_tokens));
    let cached = cache.cached_tokens.or(counts.prompt_cache_hit_tokens);
    let usage = Usage {
        input_tokens,
        cached_tokens: cached.unwrap_or_default(),
        output_tokens: counts.completion_tokens.max(rest).unwrap_or_default(),
        cost: counts.cost.as_f64().map(Cost::from),
    };
    if usage.total() > 0 {
        draft.usage = usage;
        draft.cache_written = cache.cache_write_tokens.unwrap_or_default();
    }
}

fn fold(delta: Delta<'_>, whole: bool, draft: &mut Draft<'_>) -> Result<(), Fault> {
    let thoughts = [
        ("reasoning_content", delta.reasoning_content),
        ("reasoning", delta.reasoning),
    ];
    let mut shown = thoughts.iter().filter_map(|(_, piece)| piece.as_deref());
    draft.think(shown.find(|piece| !piece.is_empty()).unwrap_or_default());
    for (key, piece) in thoughts {
        if let Some(piece) = piece {
            append(&mut draft.opaque, key, &piece);
        }
    }
    for detail in delta.reasoning_details {
        add_detail(detail, &mut draft.opaque);
    }
    keep_extra(delta.extra_content, &mut draft.opaque);
    add_content(&delta.content, draft);
    draft.refusal.push_str(&delta.refusal.unwrap_or_default());
    for call in delta.tool_calls {
        add_call(call, whole, draft)?;
    }
    Ok(())
}

fn keep_extra(extra: Option<Value>, opaque: &mut Map<String, Value>) {
    opaque.extend(extra.map(|extra| ("extra_content".into(), extra)));
}

fn add_content(content: &Value, draft: &mut Draft<'_>) {
    draft.say(content.as_str().unwrap_or_default());
    for part in content.as_array().into_iter().flatten() {
        for thought in part["thinking"].as_array().into_iter().flatten() {
            draft.think(thought["text"].as_str().unwrap_or_default());
        }
        draft.say(part["text"].as_str().unwrap_or_default());
    }
}

/// A signature covers a whole block of reasoning, so the streamed pieces of one are joined.
fn add_detail(detail: Map<String, Value>, opaque: &mut Map<String, Value>) {
    let entry = opaque.entry("reasoning_details");
    let Value::Array(details) = entry.or_insert(Value::Array(Vec::new())) else {
        return;
    };
    let kind = detail.get("type").and_then(Value::as_str);
    let in_pieces = matches!(kind, Some("reasoning.text" | "reasoning.summary"));
    let goes_on = |last: &&mut Map<String, Value>| {
        in_pieces
            && ["type", "index"]
                .iter()
                .all(|k| last.get(*k) == detail.get(*k))
    };
    let Some(last) = details
        .last_mut()
        .and_then(Value::as_object_mut)
        .filter(goes_on)
    else {
        return details.push(detail.into());
    };
    for (key, value) in detail {
        match (key.as_str(), &value) {
            ("text" | "summary", Value::String(piece)) => append(last, &key, piece),
            _ if value.is_null() || value == "" => {}
            _ => drop(last.insert(key, value)),
        }
    }
}

fn add_call(delta: CallDelta<'_>, whole: bool, draft: &mut Draft<'_>) -> Result<(), Fault> {
    let mut piece = DraftCall {
        index: delta.index,
        id: delta.id.unwrap_or_default(),
        name: delta.function.name.unwrap_or_default(),
        arguments: arguments_text(delta.function.arguments),
        opaque: Map::new(),
    };
    keep_extra(delta.extra_content, &mut piece.opaque);
    let calls = &mut draft.calls;
    let in_place = |call: &DraftCall| piece.index.is_none() || call.index == piece.index;
    let by_id = |call: &DraftCall| in_place(call) && !piece.id.is_empty() && call.id == piece.id;
    let at = calls.iter().rposition(by_id);
    let at = at.or_else(|| calls.iter().rposition(in_place));
    match at.map(|at| &mut calls[at]) {
        Some(call) if !whole && !starts_another(call, &piece) => join(call, piece),
        _ if piece.name.is_empty() && piece.id.is_empty() && piece.arguments.is_empty() => {}
        _ => draft.add_call(piece)?,
    }
    Ok(())
}

/// Some servers give every call the same index, and some of those give no IDs either.
fn starts_another(call: &DraftCall, piece: &DraftCall) -> bool {
    if piece.name.is_empty() || call.name.is_empty() {
        return false;
    }
    if !piece.id.is_empty() && !call.id.is_empty() && piece.id != call.id {
        return true;
    }
    let repeated = piece.name == call.name && piece.arguments.is_empty();
    let closed = call.arguments.trim_end().ends_with('}');
    !repeated && closed && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
}

fn join(call: &mut DraftCall, piece: DraftCall) {
    if call.id.is_empty() {
        call.id = piece.id;
    }
    if call.name != piece.name {
        call.name.push_str(&piece.name);
    }
    call.arguments.push_str(&piece.arguments);
    call.opaque.extend(piece.opaque);
}
