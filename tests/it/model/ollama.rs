//! Ollama's native API.

use omnius::model::ModelErrorKind;
use serde_json::Value;

use super::*;

fn ollama(show: Value, last_line: Value) -> Server {
    Server::with(move |request| match request.path.as_str() {
        "/api/show" if !show.is_null() => Response::status(200, &show),
        "/api/chat" => Response::ndjson([json!({"message": {"content": "Hi"}}), last_line.clone()]),
        _ => Response::status(404, "404 page not found"),
    })
}

fn show(context: u32) -> Value {
    let info = json!({"general.architecture": "llama", "llama.context_length": context});
    json!({"capabilities": ["completion"], "model_info": info})
}

fn done(reason: &str, read: u32, written: u32) -> Value {
    json!({"done": true, "done_reason": reason, "prompt_eval_count": read, "eval_count": written})
}

#[tokio::test]
async fn the_context_size_is_always_set_and_nothing_may_be_dropped() {
    let cases = [
        (show(8192), None, 8192),
        (show(262_144), None, 32_768),
        (show(262_144), Some(65_536), 65_536),
        (show(8192), Some(65_536), 8192),
        (Value::Null, None, 32_768),
    ];
    for (show, context_size, expected) in cases {
        let server = ollama(show.clone(), done("stop", 5, 1));
        let model = open(Settings {
            context_size,
            ..settings("ollama/m", &server)
        })
        .await;
        assert_eq!(model.context_size(), Some(expected));
        assert_eq!(model.calls_tools(), show.is_null());
        assert_eq!(ask(&model).await.unwrap().reply.text, "Hi");
        let body = server.requests()[1].json();
        assert_eq!(body["options"], json!({"num_ctx": expected}));
        assert_eq!([&body["truncate"], &body["shift"]], [false, false]);
    }
}

#[tokio::test]
async fn a_prompt_that_was_silently_cut_is_an_overflow() {
    let server = ollama(Value::Null, done("stop", 50, 1));
    let model = impatient("ollama/m", &server).await;
    let words = |n| [Message::User("word ".repeat(n))];
    converse(&model, &words(1000)).await.unwrap();
    let error = converse(&model, &words(5000)).await.unwrap_err();
    assert!(matches!(error.kind, ModelErrorKind::Overflow { .. }));
    assert!(error.message.contains("cut the prompt to 50 tokens"));
}

#[tokio::test]
async fn a_full_window_is_told_from_the_output_limit() {
    let full = ModelErrorKind::Overflow { window: Some(8192) };
    let too_long = json!({"error": "the input length exceeds the context length"});
    let cases = [
        (done("length", 8000, 191), full),
        (done("length", 100, 8092), ModelErrorKind::Truncated),
        (done("length", 5000, 50), ModelErrorKind::Truncated),
        (too_long, full),
    ];
    for (last_line, kind) in cases {
        let server = ollama(show(8192), last_line);
        let model = impatient("ollama/m", &server).await;
        assert_eq!(ask(&model).await.unwrap_err().kind, kind);
    }
}

#[tokio::test]
async fn an_unknown_model_comes_with_the_command_that_fetches_it() {
    let server = Server::script([Response::status(
        404,
        json!({"error": "model 'q:8b' not found"}),
    )]);
    let error = ask(&impatient("ollama/q:8b", &server).await)
        .await
        .unwrap_err();
    assert_eq!(error.kind, ModelErrorKind::Rejected);
    assert_eq!(
        error.message,
        format!("ollama at {} has no model \"q:8b\"", server.url())
    );
    assert!(error.hint.unwrap().starts_with("run `ollama pull q:8b`"));
}
