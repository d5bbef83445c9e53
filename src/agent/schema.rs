//! Actions for a model with no tool calling. The journal holds ordinary calls and results; this
//! turns them into JSON messages for each request, and the JSON reply back into a call.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::turn::unusable;
use crate::journal::State;
use crate::model::{
    Answered, Call, CallId, Message, Model, ModelError, Progress, Reply, Request, Schema,
    ToolChoice,
};
use crate::objective::EvidenceId;

/// A small model that loses its way writes until it is stopped.
const MOST_OUTPUT: u32 = 2_048;

/// Some servers generate fields in alphabetical order, so each is named to sort where it belongs.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Run { command: String },
    Write { file: String, text: String },
    Check { command: String },
    Ask { question: String },
    Blocked { reason: String },
    Answer { text: String },
}

pub async fn ask(
    state: &State,
    model: &Model,
    request: Request<'_>,
    progress: &mut (dyn FnMut(Progress<'_>) + Send),
) -> Result<Answered, ModelError> {
    let schema = offered(state, request.tool_choice == ToolChoice::None).to_string();
    let schema = serde_json::value::RawValue::from_string(schema).expect("a value is valid JSON");
    let request = Request {
        messages: &project(request.messages),
        schema: Some(Schema {
            name: "action",
            schema: &schema,
        }),
        // With no chance in it, a model that went wrong goes wrong the same way again.
        temperature: Some((0.3 * state.objective.convergence.level() as f32).min(0.9)),
        max_output: Some(MOST_OUTPUT),
        ..request
    };
    // The text is JSON, which is nothing to show as it comes.
    let mut retries = |event: Progress<'_>| {
        if matches!(event, Progress::Retry { .. }) {
            progress(event);
        }
    };
    let answered = model.ask(&request, &mut retries).await?;
    match serde_json::from_str(&answered.reply.text) {
        Ok(action) => Ok(Answered {
            reply: reply(action, state),
            ..answered
        }),
        Err(cause) => {
            let cause = crate::text::one_line(&cause.to_string(), 200);
            Err(unusable(
                &format!("the reply was not a JSON action ({cause})"),
                &answered,
            ))
        }
    }
}

/// The schema of the actions that can lead anywhere now.
fn offered(state: &State, closing: bool) -> Value {
    let objective = &state.objective;
    let failing = objective.unmet().any(|c| objective.verdict(c).is_some());
    let stuck = objective.convergence.rung().is_some() && last_failure(state).is_some();
    let actions: [(&str, &[&str], bool); 6] = [
        ("run", &["command"], !closing),
        ("write", &["file", "text"], !closing),
        ("check", &["command"], !closing && objective.wants_a_check()),
        ("ask", &["question"], !closing),
        ("blocked", &["reason"], !closing && stuck),
        ("answer", &["text"], closing || !failing),
    ];
    let object = |(name, fields, _): (&str, &[&str], bool)| {
        let mut properties = Map::new();
        properties.insert("action".into(), json!({"type": "string", "enum": [name]}));
        properties.extend(
            fields
                .iter()
                .map(|f| (f.to_string(), json!({"type": "string"}))),
        );
        let required: Vec<&String> = properties.keys().collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let open = actions.into_iter().filter(|(.., open)| *open);
    json!({"anyOf": open.map(object).collect::<Vec<_>>()})
}

fn last_failure(state: &State) -> Option<EvidenceId> {
    let mut results = (0..state.objective.outcomes.len()).map(EvidenceId::at);
    results.rfind(|id| state.objective.shows_a_blocker(*id))
}

fn reply(action: Action, state: &State) -> Reply {
    let (name, arguments) = match action {
        Action::Answer { text } => {
            return Reply {
                text,
                ..Reply::default()
            };
        }
        Action::Run { command } => ("shell", json!({"command": command})),
        Action::Write { file, text } => ("write", json!({"path": file, "content": text})),
        Action::Check { command } => {
            let criterion = json!({"description": command, "check": command});
            ("objective", json!({"criteria": [criterion]}))
        }
        Action::Ask { question } => ("ask", json!({"question": question})),
        Action::Blocked { reason } => {
            let evidence = Vec::from_iter(last_failure(state));
            (
                "blocked",
                json!({"reason": reason, "evidence_ids": evidence}),
            )
        }
    };
    let call = Call {
        id: CallId(format!("action_{}", state.objective.next_evidence())),
        name: name.into(),
        arguments: serde_json::from_value(arguments).unwrap_or_default(),
        opaque: Map::new(),
    };
    Reply {
        calls: vec![call],
        ..Reply::default()
    }
}

/// The action that a call came from. A call made while the run had a model with tools may have none.
fn action(call: &Call) -> Option<Action> {
    let arguments = Value::Object(call.arguments.clone());
    let text = |pointer: &str| Some(arguments.pointer(pointer)?.as_str()?.to_owned());
    Some(match call.name.as_str() {
        "shell" => Action::Run {
            command: text("/command")?,
        },
        "write" => Action::Write {
            file: text("/path")?,
            text: text("/content")?,
        },
        "objective" => Action::Check {
            command: text("/criteria/0/check")?,
        },
        "ask" => Action::Ask {
            question: text("/question")?,
        },
        "blocked" => Action::Blocked {
            reason: text("/reason")?,
        },
        _ => return None,
    })
}

/// The conversation in turns that alternate, as every chat template accepts.
fn project(messages: &[Message]) -> Vec<Message> {
    let mut projected = Vec::new();
    for message in messages {
        match (message, projected.last_mut()) {
            (Message::Assistant(reply), _) => {
                let text = reply.text.clone();
                let first = reply.calls.iter().find_map(action);
                projected.push(Message::Assistant(Reply {
                    text: json!(first.unwrap_or(Action::Answer { text })).to_string(),
                    ..Reply::default()
                }));
            }
            (Message::User(text) | Message::Tool { text, .. }, Some(Message::User(last))) => {
                last.extend(["\n\n", text]);
            }
            (Message::User(text) | Message::Tool { text, .. }, _) => {
                projected.push(Message::User(text.clone()));
            }
            (Message::Image(_), _) => projected.push(message.clone()),
        }
    }
    projected
}
