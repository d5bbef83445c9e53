//! The JSON actions, and the call that each stands for.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::journal::State;
use crate::model::{Call, CallId, Reply};

/// Some servers generate fields in alphabetical order, so each is named to sort where it belongs.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Shell {
        command: String,
    },
    Write {
        file: String,
        text: String,
    },
    Edit {
        file: String,
        line: String,
        new: String,
    },
    Check {
        command: String,
    },
    Ask {
        question: String,
    },
    Blocked {
        reason: String,
    },
    Answer {
        /// A string, or the value that an output schema asks for.
        text: Value,
    },
}

impl Action {
    /// The action behind a reply's call.
    pub fn of(reply: &Reply) -> Option<Self> {
        serde_json::from_str(&reply.text)
            .ok()
            .filter(|_| !reply.calls.is_empty())
    }

    pub fn name(&self) -> String {
        json!(self)["action"].as_str().unwrap_or_default().into()
    }

    pub fn reply(self, state: &State) -> Reply {
        let text = json!(self).to_string();
        let (name, arguments) = match self {
            Self::Answer { text } => {
                return Reply {
                    text: match text {
                        Value::String(text) => text,
                        _ if state.settings.options.output_schema.is_some() => text.to_string(),
                        _ => String::new(),
                    },
                    ..Reply::default()
                };
            }
            Self::Shell { command } => ("shell", json!({"command": command})),
            Self::Write { file, text } => ("write", json!({"path": file, "content": text})),
            // The line keeps its indentation and its ending, whatever the model makes of them.
            Self::Edit { file, line, new } => (
                "edit",
                json!({"path": file, "old": line.trim(), "new": new.trim()}),
            ),
            Self::Check { command } => {
                let criterion = json!({"description": command, "check": command});
                ("objective", json!({"criteria": [criterion]}))
            }
            Self::Ask { question } => ("ask", json!({"question": question})),
            Self::Blocked { reason } => {
                let evidence = Vec::from_iter(state.objective.blockers().next());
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
            text,
            calls: vec![call],
            ..Reply::default()
        }
    }
}
