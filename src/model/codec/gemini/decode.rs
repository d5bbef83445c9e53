//! The chunks of a streamed Gemini reply. Calls arrive whole, and a finish reason ends the stream.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::codec::{Flow, check, only, text_of};
use crate::model::draft::{Draft, DraftCall, Finish};
use crate::model::fault::Fault;
use crate::model::report::Report;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    candidates: Vec<Candidate>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Value,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: Content,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    parts: Vec<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

pub fn event(event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
    let chunk: Chunk = serde_json::from_str(event)?;
    if let Some(counts) = chunk.usage_metadata.filter(|c| c.prompt_token_count > 0) {
        let thoughts = counts.thoughts_token_count;
        draft.usage.input_tokens = counts.prompt_token_count;
        draft.usage.cached_tokens = counts.cached_content_token_count;
        draft.usage.output_tokens = counts.candidates_token_count.saturating_add(thoughts);
    }
    check(chunk.error.as_ref())?;
    if let Some(reason) = chunk.prompt_feedback["blockReason"].as_str() {
        return Err(Fault::Refused(format!("the prompt was blocked ({reason})")));
    }
    let candidate = chunk.candidates.into_iter().next().unwrap_or_default();
    for part in candidate.content.parts {
        add_part(part, draft)?;
    }
    let Some(reason) = candidate.finish_reason else {
        return Ok(Flow::More);
    };
    draft.finish = Some(finish(&reason));
    Ok(Flow::End)
}

/// A signature must go back on the very part that bore it.
fn add_part(part: Map<String, Value>, draft: &mut Draft<'_>) -> Result<(), Fault> {
    let signature = only(&part, &["thoughtSignature"]);
    let text = text_of(&part, "text");
    if let Some(Value::Object(call)) = part.get("functionCall") {
        draft.add_call(DraftCall {
            index: None,
            id: text_of(call, "id").into(),
            name: text_of(call, "name").into(),
            arguments: call.get("args").map(Value::to_string).unwrap_or_default(),
            opaque: signature,
        })?;
    } else if part.get("thought") == Some(&Value::Bool(true)) {
        draft.think(text);
        if !signature.is_empty() {
            draft.layout.keep(part);
        }
    } else if signature.is_empty() {
        draft.say(text);
    } else {
        draft.layout.begin_text();
        draft.say(text);
        draft.layout.close_text(signature);
    }
    Ok(())
}

fn finish(reason: &str) -> Finish {
    let ended = format!("the reply ended with {reason}");
    Finish::Short(match reason {
        "STOP" => return Finish::Whole,
        "MAX_TOKENS" | "CONTINUATION" => Fault::Truncated,
        "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" => Fault::Malformed(ended),
        "UNEXPECTED_TOOL_CALL" | "TOO_MANY_TOOL_CALLS" => Fault::Malformed(ended),
        "OTHER" | "FINISH_REASON_UNSPECIFIED" => Report::of_event(&ended.into()).into(),
        _ => Fault::Refused(ended),
    })
}
