//! The body of a Chat Completions request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::codec::replay::{Access, call_id};
use crate::model::codec::{FunctionTool, Target, function_tools, to_json};
use crate::model::{Effort, Image, Message, Quirk, Reply, Request};

static EMPTY: Value = Value::String(String::new());

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<Format<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "json_schema", rename_all = "snake_case")]
enum Format<'a> {
    JsonObject,
    JsonSchema {
        name: &'a str,
        strict: bool,
        schema: &'a RawValue,
    },
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Turn<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    #[serde(rename = "user")]
    Image {
        content: [Value; 1],
    },
    Assistant(Said<'a>),
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a str,
    },
}

#[derive(Default, Serialize)]
struct Said<'a> {
    content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: String,
}

pub fn body<'a>(target: &Target<'a>, request: &Request<'a>) -> Body<'a> {
    let waivers = target.waivers;
    let nested = target.has(Quirk::ReasoningObject);
    let effort = target.reasoning;
    let marks_cache = target.has(Quirk::CacheControl) && target.model.starts_with("anthropic/");
    Body {
        model: target.model,
        messages: turns(target, request),
        tools: function_tools(request.tools),
        tool_choice: request.forbids_calls().then_some("none"),
        response_format: format(target, request),
        temperature: target.temperature(request),
        // A server that does not know the newer name ignores it; one that wants it says so.
        max_tokens: request.max_output.filter(|_| !waivers.max_tokens),
        max_completion_tokens: request.max_output.filter(|_| waivers.max_tokens),
        reasoning_effort: effort.filter(|_| !nested),
        reasoning: effort.filter(|_| nested).map(|e| json!({"effort": e})),
        cache_control: marks_cache.then(|| json!({"type": "ephemeral"})),
        stream: true,
        stream_options: (!waivers.stream_options).then(|| json!({"include_usage": true})),
    }
}

fn format<'a>(target: &Target<'_>, request: &Request<'a>) -> Option<Format<'a>> {
    let schema = request.schema?;
    if target.has(Quirk::NoJsonSchema) {
        return Some(Format::JsonObject);
    }
    Some(Format::JsonSchema {
        name: schema.name,
        strict: true,
        schema: schema.schema,
    })
}

fn turns<'a>(target: &Target<'_>, request: &Request<'a>) -> Vec<Turn<'a>> {
    let mut turns = Vec::with_capacity(request.messages.len() + 1);
    let content = request.system;
    if !content.is_empty() {
        turns.push(Turn::System { content });
    }
    for message in request.messages {
        let from_user = matches!(message, Message::User(_) | Message::Image(_));
        let after_tool = matches!(turns.last(), Some(Turn::Tool { .. }));
        if from_user && after_tool && target.has(Quirk::NoUserAfterTool) {
            turns.push(Turn::Assistant(Said {
                content: Some("OK."),
                ..Said::default()
            }));
        }
        turns.push(match message {
            Message::User(content) => Turn::User { content },
            Message::Image(image) => picture(image),
            Message::Assistant(reply) => Turn::Assistant(said(target, reply)),
            Message::Tool { call, text, .. } => Turn::Tool {
                tool_call_id: call_id(call, target),
                content: text,
            },
        });
    }
    turns
}

fn picture(image: &Image) -> Turn<'static> {
    let part = json!({"type": "image_url", "image_url": {"url": image.data_url()}});
    Turn::Image { content: [part] }
}

fn said<'a>(target: &Target<'_>, reply: &'a Reply) -> Said<'a> {
    let access = Access::to(reply, target);
    let kept = |key| access.get(&reply.opaque, key);
    let calls = reply.calls.iter().map(|call| ToolCall {
        id: call_id(&call.id, target),
        function: Function {
            name: &call.name,
            arguments: to_json(&call.arguments),
        },
        extra_content: access.get(&call.opaque, "extra_content"),
    });
    let has_calls = !reply.calls.is_empty();
    let required = (has_calls && target.has(Quirk::ReasoningRequired)).then_some(&EMPTY);
    Said {
        content: (!has_calls || !reply.text.is_empty()).then_some(&reply.text),
        reasoning_content: kept("reasoning_content").or(required),
        reasoning: kept("reasoning"),
        reasoning_details: kept("reasoning_details"),
        extra_content: kept("extra_content"),
        tool_calls: calls.collect(),
    }
}
