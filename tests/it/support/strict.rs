//! A scripted model behind each protocol, which turns down what the real provider turns down:
//! unpaired calls, dropped signatures, a changed prefix, empty messages and unknown schema keywords.

use omnius::digest::Digest;
use serde_json::{Value, json};

use super::server::{Received, Response, Server, delta, finished};

/// One built-in provider for each protocol.
pub const PROVIDERS: [&str; 5] = ["deepseek", "openai", "anthropic", "gemini", "ollama"];

/// What the model says in one turn. It reasons first, and reports 100 input and 10 output tokens.
#[derive(Clone, Default)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<(String, Value)>,
}

impl Turn {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            calls: Vec::new(),
        }
    }

    pub fn call(mut self, name: &str, arguments: Value) -> Self {
        self.calls.push((name.into(), arguments));
        self
    }
}

/// Speaks whichever protocol a request's path names. `script` gets the number of earlier model
/// turns in the conversation, so a resumed run goes on where it stopped.
pub fn server(script: impl Fn(usize, &Received) -> Turn + Send + Sync + 'static) -> Server {
    Server::with(move |request| {
        let Some(dialect) = Dialect::of(&request.path) else {
            return Response::status(404, "404 page not found");
        };
        let body = request.json();
        match dialect.check(&body) {
            Ok(turns) => {
                let signature = dialect.signature(&body, list(&body[dialect.history()]).len());
                let stream = dialect.render(&script(turns, request), turns, &signature);
                Response::raw("text/event-stream", stream)
            }
            Err(why) => Response::status(400, json!({"error": {"message": why}})),
        }
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

/// One message, as far as the rules care.
#[derive(Default)]
struct Entry {
    from_model: bool,
    signature: Option<Value>,
    calls: Vec<Value>,
    results: Vec<Value>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value at `pointer` in each of the items that has one.
fn pluck(items: &Value, pointer: &str) -> Vec<Value> {
    let found = list(items).iter().filter_map(|item| item.pointer(pointer));
    found.cloned().collect()
}

impl Dialect {
    /// In the order of `PROVIDERS`.
    pub const ALL: [Self; 5] = [
        Self::Chat,
        Self::Responses,
        Self::Anthropic,
        Self::Gemini,
        Self::Ollama,
    ];

    fn of(path: &str) -> Option<Self> {
        let endings = [
            "/v1/chat/completions",
            "/v1/responses",
            "/v1/messages",
            ":streamGenerateContent?alt=sse",
            "/api/chat",
        ];
        Some(Self::ALL[endings.iter().position(|end| path.ends_with(end))?])
    }

    pub fn history(self) -> &'static str {
        match self {
            Self::Responses => "input",
            Self::Gemini => "contents",
            _ => "messages",
        }
    }

    /// Binds reasoning to everything that came before message `at`.
    fn signature(self, body: &Value, at: usize) -> String {
        let fixed = [
            "model",
            "system",
            "instructions",
            "systemInstruction",
            "tools",
        ];
        let prefix = json!([
            fixed.map(|key| &body[key]),
            &list(&body[self.history()])[..at]
        ]);
        format!("{}+/é\n==", Digest::of(prefix.to_string()).short())
    }

    /// The number of model turns, or the rule that the request breaks.
    fn check(self, body: &Value) -> Result<usize, String> {
        self.check_schema(body)?;
        if self == Self::Anthropic
            && (body["max_tokens"].is_null() || !body["temperature"].is_null())
        {
            return Err("max_tokens is required, and sampling settings are not taken".into());
        }
        let (mut open, mut turns, mut in_turn) = (Vec::new(), 0, false);
        for (at, message) in list(&body[self.history()]).iter().enumerate() {
            let entry = self.entry(message)?;
            let begins = entry.from_model && !(in_turn && self == Self::Responses);
            if begins && entry.signature != Some(self.signature(body, at).into()) {
                return Err(format!(
                    "message {at} lacks the reasoning that was made for it"
                ));
            }
            for id in &entry.results {
                let call = open.iter().position(|open| open == id);
                open.remove(call.ok_or(format!("result {id} answers no call"))?);
            }
            let grouped = matches!(self, Self::Anthropic | Self::Gemini);
            let may_be_open = if entry.from_model {
                !begins
            } else {
                !grouped && !entry.results.is_empty()
            };
            if !may_be_open && !open.is_empty() {
                return Err(format!("message {at} leaves calls without results"));
            }
            open.extend(entry.calls);
            (turns, in_turn) = (turns + usize::from(begins), entry.from_model);
        }
        if open.is_empty() {
            Ok(turns)
        } else {
            Err("the last calls have no results".into())
        }
    }

    fn entry(self, message: &Value) -> Result<Entry, String> {
        let field = |key| message.get(key).cloned();
        let from_model = message["role"] == "assistant" || message["role"] == "model";
        let parts = &message[if self == Self::Gemini {
            "parts"
        } else {
            "content"
        }];
        let is_blank = |part: &Value| {
            *part == json!({"text": ""}) || *part == json!({"type": "text", "text": ""})
        };
        if *parts == json!([]) || list(parts).iter().any(is_blank) {
            return Err("a message or its text is empty".into());
        }
        Ok(match self {
            Self::Chat | Self::Ollama => Entry {
                from_model,
                signature: field("reasoning_content").or(field("thinking")),
                calls: pluck(&message["tool_calls"], "/id"),
                results: Vec::from_iter(field("tool_call_id")),
            },
            Self::Responses => {
                let id_of =
                    |kind| Vec::from_iter(field("call_id").filter(|_| message["type"] == kind));
                Entry {
                    from_model: message["role"] != "user"
                        && message["type"] != "function_call_output",
                    signature: field("encrypted_content"),
                    calls: id_of("function_call"),
                    results: id_of("function_call_output"),
                }
            }
            Self::Anthropic => Entry {
                from_model,
                signature: parts[0].get("signature").cloned(),
                calls: pluck(parts, "/id"),
                results: pluck(parts, "/tool_use_id"),
            },
            Self::Gemini => Entry {
                from_model,
                signature: pluck(parts, "/thoughtSignature").pop(),
                calls: pluck(parts, "/functionCall/name"),
                results: pluck(parts, "/functionResponse/name"),
            },
        })
    }

    fn check_schema(self, body: &Value) -> Result<(), String> {
        let (pointer, unknown): (_, &[&str]) = match self {
            Self::Chat => ("/response_format", &["json_schema"]),
            Self::Responses => (
                "/text/format/schema",
                &["oneOf", "default", "maxLength", "uniqueItems"],
            ),
            Self::Anthropic => (
                "/output_config/format/schema",
                &["oneOf", "maxLength", "minimum", "maxItems"],
            ),
            Self::Gemini => (
                "/generationConfig/responseJsonSchema",
                &["const", "pattern", "$schema"],
            ),
            Self::Ollama => return Ok(()),
        };
        let schema = body
            .pointer(pointer)
            .map(Value::to_string)
            .unwrap_or_default();
        let count = |text: &str| schema.matches(text).count();
        if let Some(keyword) = unknown.iter().find(|key| count(&format!("\"{key}\":")) > 0) {
            return Err(format!("the schema keyword {keyword} is not supported"));
        }
        let is_open = count(r#""type":"object""#) > count(r#""additionalProperties":false"#);
        if is_open && self != Self::Gemini {
            return Err("every object in a schema must be closed".into());
        }
        Ok(())
    }

    /// The body of the reply that is model turn `number` of a conversation.
    pub fn render(self, turn: &Turn, number: usize, signature: &str) -> String {
        let calls = turn.calls.iter().enumerate();
        let calls: Vec<Call<'_>> = calls
            .map(|(n, (name, arguments))| (format!("call_{number}_{n}"), name.as_str(), arguments))
            .collect();
        let (events, frame): (_, fn(&Value) -> String) = match self {
            Self::Chat => (chat(&turn.text, &calls, signature), |e| {
                format!("data: {e}\n\n")
            }),
            Self::Responses => (responses(&turn.text, &calls, signature), named),
            Self::Anthropic => (anthropic(&turn.text, &calls, signature), named),
            Self::Gemini => (gemini(&turn.text, &calls, signature), |e| {
                format!("data: {e}\r\n\r\n")
            }),
            Self::Ollama => (ollama(&turn.text, &calls, signature), |e| format!("{e}\n")),
        };
        let end = if self == Self::Chat {
            "data: [DONE]\n\n"
        } else {
            ""
        };
        events.iter().map(frame).collect::<String>() + end
    }
}

/// ID, name and arguments.
type Call<'a> = (String, &'a str, &'a Value);

fn named(event: &Value) -> String {
    format!(
        "event: {}\ndata: {event}\n\n",
        event["type"].as_str().unwrap()
    )
}

fn halves(text: &str) -> [String; 2] {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first.into(), second.into()]
}

fn chat(text: &str, calls: &[Call<'_>], signature: &str) -> Vec<Value> {
    let mut events = Vec::from(halves(signature).map(|s| delta(json!({"reasoning_content": s}))));
    events.extend(halves(text).map(|piece| delta(json!({"content": piece}))));
    for (index, (id, name, arguments)) in calls.iter().enumerate() {
        let [first, second] = halves(&arguments.to_string());
        let head =
            json!({"index": index, "id": id, "function": {"name": name, "arguments": first}});
        let tail = json!({"index": index, "function": {"arguments": second}});
        events.extend([head, tail].map(|call| delta(json!({"tool_calls": [call]}))));
    }
    events.push(finished(if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    }));
    events.push(json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}));
    events
}

fn responses(text: &str, calls: &[Call<'_>], signature: &str) -> Vec<Value> {
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let reasoning = |content| json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": content});
    let mut events = vec![
        json!({"type": "response.output_item.added", "item": reasoning("not yet final")}),
        done(reasoning(signature)),
    ];
    if !text.is_empty() {
        events.extend(
            halves(text).map(|s| json!({"type": "response.output_text.delta", "delta": s})),
        );
        let phase = if calls.is_empty() {
            "final_answer"
        } else {
            "commentary"
        };
        let content = json!([{"type": "output_text", "text": text}]);
        events.push(done(
            json!({"type": "message", "id": "msg_1", "phase": phase, "content": content}),
        ));
    }
    events.extend(calls.iter().map(|(id, name, arguments)| {
        done(
            json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name,
                    "arguments": arguments.to_string()}),
        )
    }));
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    events.push(json!({"type": "response.completed", "response": {"usage": usage}}));
    events
}

fn anthropic(text: &str, calls: &[Call<'_>], signature: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": 20, "cache_read_input_tokens": 50, "cache_creation_input_tokens": 30});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
    let thought = [
        json!({"type": "thinking_delta", "thinking": "Let me see."}),
        json!({"type": "signature_delta", "signature": signature}),
    ];
    let words = halves(text).map(|piece| json!({"type": "text_delta", "text": piece}));
    let mut blocks = vec![
        (
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            thought,
        ),
        (json!({"type": "text", "text": ""}), words),
    ];
    for (id, name, arguments) in calls {
        let pieces = halves(&arguments.to_string());
        let pieces = pieces.map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
        blocks.push((
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            pieces,
        ));
    }
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.map(|d| json!({"type": "content_block_delta", "index": index, "delta": d})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop = json!({"stop_reason": if calls.is_empty() { "end_turn" } else { "tool_use" }});
    events.push(json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn gemini(text: &str, calls: &[Call<'_>], signature: &str) -> Vec<Value> {
    let mut parts = Vec::from(halves(text).map(|piece| json!({"text": piece})));
    let calls = calls.iter();
    parts
        .extend(calls.map(|(_, name, args)| json!({"functionCall": {"name": name, "args": args}})));
    parts.push(json!({"text": ""}));
    // That is the first call, or else the empty text at the end.
    parts[2]["thoughtSignature"] = signature.into();
    let chunk = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let mut events: Vec<Value> = parts.into_iter().map(chunk).collect();
    let last = events.last_mut().unwrap();
    last["candidates"][0]["finishReason"] = "STOP".into();
    last["usageMetadata"] =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 4, "thoughtsTokenCount": 6});
    events
}

fn ollama(text: &str, calls: &[Call<'_>], signature: &str) -> Vec<Value> {
    let mut messages = Vec::from(halves(signature).map(|piece| json!({"thinking": piece})));
    messages.extend(halves(text).map(|piece| json!({"content": piece})));
    messages.extend(calls.iter().map(|(id, name, arguments)| {
        json!({"tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments}}]})
    }));
    let lines = messages
        .iter()
        .map(|m| json!({"message": m, "done": false}));
    let last =
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 10});
    lines.chain([last]).collect()
}
