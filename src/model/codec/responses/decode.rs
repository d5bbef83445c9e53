//! The events of a streamed Response. Items count once they are done: what comes before can differ.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::codec::{Flow, check, nullable, only, text_of};
use crate::model::draft::{Draft, DraftCall, Finish};
use crate::model::fault::Fault;
use crate::model::report::Report;

type Item = Map<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    delta: Value,
    item: Item,
    response: Response,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    #[serde(deserialize_with = "nullable")]
    usage: Counts,
    incomplete_details: Value,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    input_tokens: u64,
    output_tokens: u64,
    #[serde(deserialize_with = "nullable")]
    input_tokens_details: CacheCounts,
}

#[derive(Default, Deserialize)]
struct CacheCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

pub fn event(text: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
    let event: Event = serde_json::from_str(text)?;
    check(event.error.as_ref())?;
    let delta = event.delta.as_str().unwrap_or_default();
    match event
        .r#type
        .strip_prefix("response.")
        .unwrap_or(&event.r#type)
    {
        "output_text.delta" => draft.say(delta),
        "reasoning_text.delta" | "reasoning_summary_text.delta" => draft.think(delta),
        "output_item.done" => add_item(event.item, draft)?,
        "error" => check(Some(&serde_json::from_str(text)?))?,
        ending @ ("completed" | "incomplete" | "failed") => {
            end(ending, event.response, draft)?;
            return Ok(Flow::End);
        }
        _ => {}
    }
    Ok(Flow::More)
}

fn add_item(item: Item, draft: &mut Draft<'_>) -> Result<(), Fault> {
    if text_of(&item, "status") == "incomplete" {
        draft.finish = Some(Finish::Short(Fault::Truncated));
    }
    match text_of(&item, "type") {
        "message" => add_message(&item, draft),
        "function_call" => draft.add_call(DraftCall {
            index: None,
            id: text_of(&item, "call_id").into(),
            name: text_of(&item, "name").into(),
            arguments: match item.get("arguments") {
                Some(Value::String(json)) => json.clone(),
                other => other.map(Value::to_string).unwrap_or_default(),
            },
            opaque: only(&item, &["id"]),
        })?,
        // With nothing stored on the server, an item that is only an ID could not be looked up.
        "reasoning" if !only(&item, &["encrypted_content", "content"]).is_empty() => {
            draft.layout.keep(item);
        }
        _ => {}
    }
    Ok(())
}

fn add_message(item: &Item, draft: &mut Draft<'_>) {
    let streamed = draft.layout.has_open_text();
    let parts = item.get("content").and_then(Value::as_array);
    for part in parts.into_iter().flatten() {
        if !streamed {
            draft.say(part["text"].as_str().unwrap_or_default());
        }
        draft.refusal += part["refusal"].as_str().unwrap_or_default();
    }
    let mut opaque = only(item, &["id", "phase"]);
    opaque.insert("status".into(), "completed".into());
    draft.layout.close_text(opaque);
}

fn end(ending: &str, response: Response, draft: &mut Draft<'_>) -> Result<(), Fault> {
    let cache = response.usage.input_tokens_details;
    draft.usage.input_tokens = response.usage.input_tokens;
    draft.usage.output_tokens = response.usage.output_tokens;
    draft.usage.cached_tokens = cache.cached_tokens.unwrap_or_default();
    draft.cache_written = cache.cache_write_tokens.unwrap_or_default();
    check(response.error.as_ref())?;
    draft.finish = Some(match ending {
        "completed" if draft.finish.is_none() => Finish::Whole,
        "failed" => return Err(Report::of_event(&"the response failed".into()).into()),
        _ if response.incomplete_details["reason"] == "content_filter" => Finish::Short(
            Fault::Refused("the reply was stopped (content_filter)".into()),
        ),
        _ => Finish::Short(Fault::Truncated),
    });
    Ok(())
}
