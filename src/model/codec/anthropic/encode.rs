//! The body of a Messages request. It has no temperature, which current models turn down.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::model::codec::Target;
use crate::model::codec::layout::{Part, parts};
use crate::model::codec::replay::call_id;
use crate::model::codec::subset::Subset;
use crate::model::{Effort, Message, Request};

/// The API needs a limit, and every current model allows this one.
const MAX_TOKENS: u32 = 32_000;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    max_tokens: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[System<'a>; 1]>,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    output_config: Map<String, Value>,
    /// Caches up to the last block, and leaves the messages the same from one request to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
    stream: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

/// Its marker lets a new conversation reuse the tools and the system prompt.
#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct System<'a> {
    text: &'a str,
    cache_control: Ephemeral,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: &'a Map<String, Value>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: &'a str,
    },
    #[serde(untagged)]
    Kept(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn body<'a>(target: &Target<'a>, request: &Request<'a>) -> Body<'a> {
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    let system = System {
        text: request.system,
        cache_control: Ephemeral {},
    };
    // Writing to the cache costs extra, which a question that is asked once never earns back.
    let goes_on = !request.tools.is_empty() || request.messages.len() > 1;
    Body {
        model: target.model,
        max_tokens: request.max_output.unwrap_or(MAX_TOKENS),
        tools: tools.collect(),
        system: (!request.system.trim().is_empty()).then_some([system]),
        messages: turns(target, request.messages),
        tool_choice: request.forbids_calls().then(|| json!({"type": "none"})),
        thinking: target.reasoning.map(|effort| match effort {
            Effort::None => json!({"type": "disabled"}),
            _ => json!({"type": "adaptive"}),
        }),
        output_config: output_config(target, request),
        cache_control: goes_on.then_some(Ephemeral {}),
        stream: true,
    }
}

fn output_config(target: &Target<'_>, request: &Request<'_>) -> Map<String, Value> {
    let mut config = Map::new();
    if let Some(effort) = target.reasoning.filter(|effort| *effort != Effort::None) {
        config.insert("effort".into(), json!(effort.max(Effort::Low)));
    }
    if let Some(schema) = request.schema {
        let format = json!({"type": "json_schema", "schema": Subset::Anthropic.fit(schema)});
        config.insert("format".into(), format);
    }
    config
}

/// The results of one turn's calls share a message. Blank text and empty messages are errors here.
fn turns<'a>(target: &Target<'_>, messages: &'a [Message]) -> Vec<Turn<'a>> {
    let turns = messages.chunk_by(Message::shares_turn).map(|group| {
        let is_reply = matches!(group, [Message::Assistant(_)]);
        let blocks = group.iter().flat_map(|message| blocks(target, message));
        let is_blank =
            |block: &Block<'_>| matches!(block, Block::Text { text } if text.trim().is_empty());
        Turn {
            role: if is_reply { "assistant" } else { "user" },
            content: blocks.filter(|block| !is_blank(block)).collect(),
        }
    });
    turns.filter(|turn| !turn.content.is_empty()).collect()
}

fn blocks<'a>(target: &Target<'_>, message: &'a Message) -> Vec<Block<'a>> {
    match message {
        Message::User(text) => vec![Block::Text { text }],
        Message::Image(image) => vec![Block::Image {
            source: Source {
                media_type: &image.media_type,
                data: &image.base64,
            },
        }],
        Message::Assistant(reply) => parts(reply, target).into_iter().map(block).collect(),
        Message::Tool { call, text, .. } => vec![Block::ToolResult {
            tool_use_id: call_id(call, target),
            content: text,
        }],
    }
}

fn block(part: Part<'_>) -> Block<'_> {
    match part {
        Part::Kept(block) => Block::Kept(block),
        Part::Text(text, _) => Block::Text { text },
        Part::Call(call, id) => Block::ToolUse {
            id,
            name: &call.name,
            input: &call.arguments,
        },
    }
}
