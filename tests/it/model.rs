//! The model layer, driven as a library against the scripted server.

mod chat;
mod choosing;
mod failures;
mod live;
mod network;
mod ollama;
mod protocols;
mod recordings;
mod sdk_types;
mod streams;
mod written_calls;

use omnius::model::{
    Answered, Environment, Message, Model, ModelError, Progress, Reply, Request, Settings, ToolSpec,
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

/// A model that gives up at the first failure.
pub async fn impatient(model: &str, server: &Server) -> Model {
    open(Settings {
        retries: Some(0),
        ..settings(model, server)
    })
    .await
}

/// What one response decodes to.
pub async fn outcome(provider: &str, response: Response) -> Result<Answered, ModelError> {
    let server = Server::script([response]);
    ask(&impatient(&format!("{provider}/mock"), &server).await).await
}

/// The reply as a resumed run has it, and then a result for each of its calls.
pub fn answered(reply: &Reply) -> Vec<Message> {
    let reply: Reply = serde_json::from_str(&serde_json::to_string(reply).unwrap()).unwrap();
    let results = reply.calls.iter().map(|call| Message::Tool {
        call: call.id.clone(),
        name: call.name.clone(),
        text: "ok".into(),
    });
    [vec![Message::Assistant(reply.clone())], results.collect()].concat()
}

/// The text and calls on one line, without the IDs, which may be made up.
pub fn gist(reply: &Reply) -> String {
    let calls = reply.calls.iter();
    let calls = calls.map(|call| format!("|{}{}", call.name, json!(call.arguments)));
    reply.text.clone() + &calls.collect::<String>()
}

/// The address of a server of ours that has stopped.
pub fn closed_url() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    format!("http://{}", listener.local_addr().unwrap())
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

#[allow(clippy::print_stderr)]
fn skip(reason: &str) {
    eprintln!("skipped: {reason}");
}
