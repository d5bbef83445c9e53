//! The body of a Responses request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::codec::layout::{Part, parts};
use crate::model::codec::replay::{Access, call_id};
use crate::model::codec::subset::{Subset, can_be_strict};
use crate::model::codec::{Target, to_json};
use crate::model::{Message, Reply, Request, Schema};

/// The API turns down a lower limit.
const LEAST_OUTPUT: u32 = 16;

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    store: bool,
    stream: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Left out, it would be on, and every optional argument would become required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: &'a str,
    },
    #[serde(rename = "message")]
    Image {
        role: &'static str,
        content: [Value; 1],
    },
    /// A message of this model's own, with the ID and phase that it gave.
    #[serde(rename = "message")]
    Output {
        role: &'static str,
        content: [OutputText<'a>; 1],
        #[serde(flatten)]
        opaque: &'a Value,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a Value>,
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: &'a str,
    },
    #[serde(untagged)]
    Kept(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "output_text")]
struct OutputText<'a> {
    text: &'a str,
    annotations: [(); 0],
}

pub fn body<'a>(target: &Target<'a>, request: &Request<'a>) -> Body<'a> {
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    let input = request.messages.iter().flat_map(|m| items(target, m));
    Body {
        model: target.model,
        instructions: request.system,
        tools: tools.collect(),
        input: input.collect(),
        tool_choice: request.forbids_calls().then_some("none"),
        text: request.schema.map(format),
        reasoning: target.reasoning.map(|effort| json!({"effort": effort})),
        temperature: target.temperature(request),
        max_output_tokens: request.max_output.map(|limit| limit.max(LEAST_OUTPUT)),
        include: (!target.waivers.include).then_some(["reasoning.encrypted_content"]),
        store: false,
        stream: true,
    }
}

fn format(schema: Schema<'_>) -> Value {
    let (name, mut schema) = (schema.name, Subset::OpenAi.fit(schema).unwrap_or_default());
    let strict = can_be_strict(&mut schema);
    json!({"format": {"type": "json_schema", "name": name, "strict": strict, "schema": schema}})
}

fn items<'a>(target: &Target<'_>, message: &'a Message) -> Vec<Item<'a>> {
    let role = "user";
    match message {
        Message::User(content) => vec![Item::Message { role, content }],
        Message::Image(image) => {
            let url = image.data_url();
            let content = [json!({"type": "input_image", "image_url": url, "detail": "auto"})];
            vec![Item::Image { role, content }]
        }
        Message::Assistant(reply) => said(target, reply),
        Message::Tool { call, text, .. } => vec![Item::FunctionCallOutput {
            call_id: call_id(call, target),
            output: text,
        }],
    }
}

fn said<'a>(target: &Target<'_>, reply: &'a Reply) -> Vec<Item<'a>> {
    let (role, access) = ("assistant", Access::to(reply, target));
    let items = parts(reply, target).into_iter().map(|part| match part {
        Part::Kept(item) => Item::Kept(item),
        Part::Text(text, opaque) if opaque.get("id").is_some() => Item::Output {
            role,
            content: [OutputText {
                text,
                annotations: [],
            }],
            opaque,
        },
        Part::Text(content, _) => Item::Message { role, content },
        Part::Call(call, call_id) => Item::FunctionCall {
            id: access.get(&call.opaque, "id"),
            call_id,
            name: &call.name,
            arguments: to_json(&call.arguments),
        },
    });
    items.collect()
}
