//! The body of a `streamGenerateContent` request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::model::codec::Target;
use crate::model::codec::layout::{self, parts};
use crate::model::codec::replay::Access;
use crate::model::codec::subset::Subset;
use crate::model::{Effort, Message, Reply, Request};

/// Google's documented stand-in, for a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<System<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    contents: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<Value>,
    generation_config: Generation,
}

#[derive(Serialize)]
struct System<'a> {
    parts: [Payload<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Generation {
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_mime_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_json_schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking_config: Option<Value>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Payload<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Payload<'a> {
    Text(&'a str),
    InlineData {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall {
        id: Cow<'a, str>,
        name: &'a str,
        args: &'a Map<String, Value>,
    },
    FunctionResponse {
        id: &'a str,
        name: &'a str,
        response: Output<'a>,
    },
    #[serde(untagged)]
    Kept(&'a Value),
}

#[derive(Serialize)]
struct Output<'a> {
    output: &'a str,
}

pub fn body<'a>(target: &Target<'a>, request: &Request<'a>) -> Body<'a> {
    let declarations = request.tools.iter().map(|tool| Declaration {
        name: &tool.name,
        description: &tool.description,
        parameters_json_schema: &tool.parameters,
    });
    let tools = Tools {
        function_declarations: declarations.collect(),
    };
    let parts = [Payload::Text(request.system)];
    let no_calls = || json!({"functionCallingConfig": {"mode": "NONE"}});
    Body {
        system_instruction: (!request.system.is_empty()).then_some(System { parts }),
        tools: (!request.tools.is_empty()).then_some([tools]),
        contents: turns(target, request.messages),
        tool_config: request.forbids_calls().then(no_calls),
        generation_config: Generation {
            temperature: target.temperature(request),
            max_output_tokens: request.max_output,
            response_mime_type: request.schema.map(|_| "application/json"),
            response_json_schema: request.schema.and_then(|s| Subset::Gemini.fit(s)),
            thinking_config: target.reasoning.map(thinking),
        },
    }
}

fn thinking(effort: Effort) -> Value {
    let level = match effort {
        Effort::None => return json!({"thinkingBudget": 0}),
        Effort::Minimal => "MINIMAL",
        Effort::Low => "LOW",
        Effort::Medium => "MEDIUM",
        Effort::High => "HIGH",
        Effort::Xhigh | Effort::Max => "XHIGH",
    };
    json!({"thinkingLevel": level, "includeThoughts": true})
}

/// The results of one turn's calls share a content. Empty text and empty contents are errors here.
fn turns<'a>(target: &Target<'_>, messages: &'a [Message]) -> Vec<Turn<'a>> {
    let turns = messages.chunk_by(Message::shares_turn).map(|group| {
        let (role, mut parts) = match group {
            [Message::Assistant(reply)] => ("model", said(target, reply)),
            _ => ("user", group.iter().filter_map(heard).collect()),
        };
        parts.retain(|part| {
            part.thought_signature.is_some() || !matches!(part.data, Payload::Text(""))
        });
        Turn { role, parts }
    });
    turns.filter(|turn| !turn.parts.is_empty()).collect()
}

fn heard(message: &Message) -> Option<Part<'_>> {
    let data = match message {
        Message::User(text) => Payload::Text(text),
        Message::Image(image) => Payload::InlineData {
            mime_type: &image.media_type,
            data: &image.base64,
        },
        Message::Tool { call, name, text } => Payload::FunctionResponse {
            id: &call.0,
            name,
            response: Output { output: text },
        },
        Message::Assistant(_) => return None,
    };
    Some(Part {
        data,
        thought_signature: None,
    })
}

fn said<'a>(target: &Target<'_>, reply: &'a Reply) -> Vec<Part<'a>> {
    let access = Access::to(reply, target);
    // Of parallel calls, only the first is signed.
    let mut stand_in = Some(NO_SIGNATURE);
    let parts = parts(reply, target).into_iter().map(|part| {
        let (data, thought_signature) = match part {
            layout::Part::Kept(part) => (Payload::Kept(part), None),
            layout::Part::Text(text, with) => {
                (Payload::Text(text), with["thoughtSignature"].as_str())
            }
            layout::Part::Call(call, id) => {
                let (name, args) = (call.name.as_str(), &call.arguments);
                let own = access.get(&call.opaque, "thoughtSignature");
                let signature = own.and_then(Value::as_str).or(stand_in.take());
                (Payload::FunctionCall { id, name, args }, signature)
            }
        };
        Part {
            data,
            thought_signature,
        }
    });
    parts.collect()
}
