//! Ollama's native chat API, the only one on which a request can set the context size.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::replay::Access;
use super::{
    Codec, Flow, FunctionTool, Target, append, arguments_text, check, function_tools, nullable,
    to_json,
};
use crate::model::draft::{Draft, DraftCall, Finish};
use crate::model::fault::Fault;
use crate::model::{CallId, Effort, Message, Request};

pub struct Ollama;

impl Codec for Ollama {
    fn route(&self, _model: &str) -> String {
        "api/chat".into()
    }

    fn models_route(&self) -> &'static str {
        "api/tags"
    }

    fn route_suffixes(&self) -> &'static [&'static str] {
        &["/api/chat", "/api", "/v1"]
    }

    /// There is no `tool_choice` here, so the caller must refuse calls that it did not want.
    fn encode(&self, target: &Target<'_>, request: &Request<'_>) -> Vec<u8> {
        let system = (!request.system.is_empty()).then(|| Turn::new("system", request.system));
        let turns = request.messages.iter().map(|message| turn(target, message));
        let body = Body {
            model: target.model,
            messages: system.into_iter().chain(turns).collect(),
            tools: function_tools(request.tools),
            format: request.schema.map(|schema| schema.schema),
            think: target.reasoning.map(|effort| match effort {
                Effort::None => false.into(),
                level => serde_json::json!(level.clamp(Effort::Low, Effort::High)),
            }),
            options: Options {
                num_ctx: target.context_size,
                num_predict: request.max_output,
                temperature: target.temperature(request),
            },
            stream: true,
            truncate: false,
            shift: false,
        };
        to_json(&body).into()
    }

    fn decode(&self, event: &str, draft: &mut Draft<'_>) -> Result<Flow, Fault> {
        let line: Line<'_> = serde_json::from_str(event)?;
        check(line.error.as_ref())?;
        fold(line.message, draft)?;
        if !line.done {
            return Ok(Flow::More);
        }
        // A version that does not know `truncate` drops the oldest messages.
        draft.cuts_prompts = true;
        draft.usage.input_tokens = line.prompt_eval_count.unwrap_or_default();
        draft.usage.output_tokens = line.eval_count.unwrap_or_default();
        draft.finish = Some(match line.done_reason.as_deref() {
            Some("length") => Finish::Short(Fault::Truncated),
            _ => Finish::Whole,
        });
        Ok(Flow::End)
    }
}

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    think: Option<Value>,
    options: Options,
    stream: bool,
    /// With these two off, a full window is an error and not a silent loss of the oldest text.
    truncate: bool,
    shift: bool,
}

#[derive(Serialize)]
struct Options {
    num_ctx: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f32>,
}

#[derive(Default, Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    images: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<SentCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a CallId>,
}

impl<'a> Turn<'a> {
    fn new(role: &'static str, content: &'a str) -> Self {
        Self {
            role,
            content,
            ..Self::default()
        }
    }
}

#[derive(Serialize)]
struct SentCall<'a> {
    id: &'a CallId,
    function: SentFunction<'a>,
}

#[derive(Serialize)]
struct SentFunction<'a> {
    name: &'a str,
    arguments: &'a Map<String, Value>,
}

fn turn<'a>(target: &Target<'_>, message: &'a Message) -> Turn<'a> {
    match message {
        Message::User(text) => Turn::new("user", text),
        Message::Image(image) => Turn {
            images: Some([&image.base64]),
            ..Turn::new("user", "")
        },
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| SentCall {
                id: &call.id,
                function: SentFunction {
                    name: &call.name,
                    arguments: &call.arguments,
                },
            });
            Turn {
                thinking: Access::to(reply, target).get(&reply.opaque, "thinking"),
                tool_calls: calls.collect(),
                ..Turn::new("assistant", &reply.text)
            }
        }
        Message::Tool { call, name, text } => Turn {
            tool_name: Some(name),
            tool_call_id: Some(call),
            ..Turn::new("tool", text)
        },
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    #[serde(borrow, deserialize_with = "nullable")]
    message: Said<'a>,
    done: bool,
    done_reason: Option<String>,
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Said<'a> {
    content: Option<String>,
    thinking: Option<String>,
    #[serde(borrow, deserialize_with = "nullable")]
    tool_calls: Vec<MadeCall<'a>>,
}

#[derive(Deserialize)]
struct MadeCall<'a> {
    id: Option<String>,
    #[serde(borrow)]
    function: MadeFunction<'a>,
}

#[derive(Deserialize)]
struct MadeFunction<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

fn fold(said: Said<'_>, draft: &mut Draft<'_>) -> Result<(), Fault> {
    if let Some(piece) = said.thinking.filter(|piece| !piece.is_empty()) {
        draft.think(&piece);
        append(&mut draft.opaque, "thinking", &piece);
    }
    draft.say(&said.content.unwrap_or_default());
    said.tool_calls.into_iter().try_for_each(|call| {
        draft.add_call(DraftCall {
            id: call.id.unwrap_or_default(),
            name: call.function.name.unwrap_or_default(),
            arguments: arguments_text(call.function.arguments),
            ..DraftCall::default()
        })
    })
}
