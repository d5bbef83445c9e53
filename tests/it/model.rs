//! The model layer, driven as a library against the scripted server.

use omnius::model::{
    Answered, Environment, Message, Model, ModelError, Progress, Request, Settings, ToolSpec,
};
use serde_json::json;

use crate::support::server::{Response, Server};

pub fn settings(model: &str, server: &Server) -> Settings {
    Settings {
        model: Some(model.into()),
        base_url: Some(server.base_url()),
        ..Settings::default()
    }
}

/// Opens a model in an environment that holds only `variables`.
pub async fn open_with(
    settings: &Settings,
    variables: &[(&str, &str)],
) -> Result<Model, ModelError> {
    let lookup = |name: &str| Some(variables.iter().find(|(n, _)| *n == name)?.1.to_owned());
    Model::open_in(settings, Environment(&lookup)).await
}

pub async fn open(settings: Settings) -> Model {
    open_with(&settings, &[]).await.unwrap()
}

pub async fn chat(server: &Server) -> Model {
    open(settings("openai-compatible/mock", server)).await
}

pub fn tools() -> Vec<ToolSpec> {
    let properties = json!({"command": {"type": "string"}, "timeout_seconds": {"type": "integer"}});
    vec![ToolSpec {
        name: "shell".into(),
        description: "Runs a command.".into(),
        parameters: json!({"type": "object", "properties": properties, "required": ["command"]}),
    }]
}

pub async fn converse(model: &Model, messages: &[Message]) -> Result<Answered, ModelError> {
    let request = Request {
        system: "Be brief.",
        messages,
        tools: &tools(),
        ..Request::default()
    };
    model.ask(&request, &mut |_: Progress| {}).await
}

pub async fn ask(model: &Model) -> Result<Answered, ModelError> {
    converse(model, &[Message::User("Hello".into())]).await
}

#[tokio::test]
async fn calls_and_text_come_back_with_their_usage() {
    let server = Server::script([Response::shell("ls"), Response::text("Done.")]);
    let model = chat(&server).await;
    assert!(server.requests().is_empty());
    let first = ask(&model).await.unwrap();
    assert_eq!(first.reply.calls[0].arguments["command"], "ls");
    assert_eq!(first.usage.total(), 110);
    let spawned = tokio::spawn(async move { ask(&model).await });
    assert_eq!(spawned.await.unwrap().unwrap().reply.text, "Done.");
    assert_eq!(server.requests()[0].path, "/v1/chat/completions");
}

#[tokio::test]
async fn opening_can_move_between_threads() {
    let settings = Settings {
        model: Some("nameless".into()),
        ..Settings::default()
    };
    let opened = tokio::spawn(async move { Model::open(&settings).await });
    assert!(opened.await.unwrap().is_err());
}
