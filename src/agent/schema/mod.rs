//! Asking a model that has no tool calling. It gives one JSON action a turn, which the journal holds
//! as an ordinary call, beside the JSON as the reply's text.

mod action;
mod attempts;
mod guide;
mod menu;
mod shown;
mod turn;

use serde::Deserialize;
use serde_json::{Value, json};

use self::action::Action;
use self::attempts::Attempt;
pub use self::attempts::Attempts;
pub use self::shown::Shown;
pub use self::turn::{Turn, UNCHECKED, is_in_use};
use super::turn::unusable;
use crate::model::{
    Answered, Message, Model, ModelError, Progress, Reply, Request, Schema, ToolChoice,
};
use crate::tools::Host;

/// A small model that loses its way writes until it is stopped.
const MOST_OUTPUT: u32 = 2_048;
const LINE_OUTPUT: u32 = 256;

pub async fn ask(
    host: &Host,
    model: &Model,
    request: Request<'_>,
    turn: Turn,
    progress: &mut (dyn FnMut(Progress<'_>) + Send),
) -> Result<Answered, ModelError> {
    let (state, attempt) = (host.state(), turn.attempt.as_ref());
    let schema = menu::schema(host, request.tool_choice == ToolChoice::None, &turn);
    let schema = serde_json::value::to_raw_value(&schema).expect("a value can be encoded");
    let retrying = attempt.is_none() && state.turns > 0 && state.objective.is_failing();
    let messages = attempt.map_or(request.messages, |_| &request.messages[..1]);
    let request = Request {
        messages: &project(messages),
        schema: Some(Schema {
            name: "action",
            schema: &schema,
        }),
        // With no chance in it, a model that went wrong goes wrong the same way again.
        temperature: Some(if retrying { 0.7 } else { 0.0 }),
        max_output: Some(match attempt {
            Some(Attempt::Shell | Attempt::Edit(_)) => LINE_OUTPUT,
            _ => MOST_OUTPUT,
        }),
        ..request
    };
    // The text is JSON, which is nothing to show as it comes.
    let mut retries = |event: Progress<'_>| {
        if matches!(event, Progress::Retry { .. }) {
            progress(event);
        }
    };
    let answered = model.ask(&request, &mut retries).await?;
    match serde_json::from_str::<Action>(&answered.reply.text) {
        Ok(action) => Ok(Answered {
            reply: match attempt {
                Some(attempt) => attempt.rebase(action, host).reply(state),
                None => action.reply(state),
            },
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

/// The conversation in turns that alternate, as every chat template accepts.
fn project(messages: &[Message]) -> Vec<Message> {
    let mut projected = examples();
    for message in messages {
        match (message, projected.last_mut()) {
            (Message::Assistant(reply), _) => {
                projected.push(said(match (Action::of(reply), reply.calls.first()) {
                    (Some(action), _) => json!(action),
                    // The run had a model with tools then.
                    (None, Some(call)) => json!({"action": call.name, "arguments": call.arguments}),
                    (None, None) => json!({"action": "answer", "text": reply.text}),
                }))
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

/// A small model learns more from turns that it seems to have taken than from instructions.
fn examples() -> Vec<Message> {
    #[derive(Deserialize)]
    struct Example {
        user: String,
        reply: Value,
    }
    let examples: Vec<Example> =
        serde_json::from_str(include_str!("examples.json")).expect("the examples are valid");
    let turn = |example: Example| [Message::User(example.user), said(example.reply)];
    examples.into_iter().flat_map(turn).collect()
}

fn said(action: Value) -> Message {
    Message::Assistant(Reply {
        text: action.to_string(),
        ..Reply::default()
    })
}
