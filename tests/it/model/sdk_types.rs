//! Request bodies against the official SDKs' types. `OMNIUS_TEST_PYTHON` names a Python that has
//! the packages of scripts/requirements.txt.

use std::io::{Seek, Write};
use std::process::Command;

use clap::ValueEnum;
use omnius::model::{Effort, Image, Schema, ToolChoice};
use serde_json::Value;
use serde_json::value::RawValue;

use super::*;
use crate::support::scratch::Ran;
use crate::support::strict::{self, Turn};

/// Every kind of message, after reasoning of the model's own, and every option.
async fn bodies(provider: &str, reasoning: Option<Effort>) -> Vec<Value> {
    // The strict server's Chat Completions has reasoning, which OpenAI's own has not.
    let server = match provider {
        "openai-compatible" => Server::script([Response::shell("ls")]),
        _ => strict::server(|_, _| Turn::text("Looking.").call("shell", json!({"command": "ls"}))),
    };
    let settings = settings(&format!("{provider}/mock"), &server);
    let model = open(Settings {
        reasoning,
        ..settings
    })
    .await;
    let mut messages = vec![Message::User("Hello".into())];
    messages.extend(answered(&ask(&model).await.unwrap().reply));
    messages.push(Message::Image(Image {
        media_type: "image/png".into(),
        base64: "aW1hZ2U=".into(),
    }));
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let schema = &RawValue::from_string(schema.to_string()).unwrap();
    let request = Request {
        system: "Be brief.",
        messages: &messages,
        tools: &tools(),
        tool_choice: ToolChoice::None,
        schema: Some(Schema { name: "n", schema }),
        temperature: Some(0.5),
        max_output: Some(100),
    };
    model.ask(&request, &mut |_| {}).await.unwrap();
    Vec::from_iter(server.requests().iter().map(|request| request.json()))
}

#[tokio::test]
async fn every_request_has_only_fields_and_values_that_the_sdk_knows() {
    let Some(python) = std::env::var_os("OMNIUS_TEST_PYTHON") else {
        return skip("OMNIUS_TEST_PYTHON is not set");
    };
    let (mut misspelt, mut real) = (Vec::new(), Vec::new());
    for (provider, protocol) in [
        ("openai-compatible", "chat-completions"),
        ("openai", "responses"),
        ("anthropic", "anthropic"),
        ("gemini", "gemini"),
    ] {
        for effort in Effort::value_variants()
            .iter()
            .copied()
            .map(Some)
            .chain([None])
        {
            let bodies = bodies(provider, effort).await.into_iter();
            real.extend(bodies.map(|body| json!({"protocol": protocol, "body": body}).to_string()));
        }
        misspelt.push(real.last().unwrap().replace("\"role\"", "\"rule\""));
    }
    let mut lines = tempfile::tempfile().unwrap();
    write!(lines, "{}", [misspelt, real].concat().join("\n")).unwrap();
    lines.rewind().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/check_sdk_types.py");
    let ran = Ran::of(Command::new(python).arg(script).stdin(lines));
    let failed = ran.stdout.lines().filter_map(|line| line.split(':').next());
    assert_eq!(Vec::from_iter(failed), ["1", "2", "3", "4"], "{ran:#?}");
}
