//! Failures of the transport and of the provider: which are retried, and how each ends.

use std::time::Duration;

use omnius::model::ModelErrorKind::{self, *};
use omnius::model::Trouble;
use serde_json::Value;

use super::*;
use crate::support::server::{delta, finished};

fn error(status: u16, fields: Value) -> Response {
    Response::status(status, json!({"error": fields})).header("retry-after-ms", 1)
}

fn saying(status: u16, message: &str) -> Response {
    error(status, json!({"message": message}))
}

/// The waits that are announced before the outcome.
async fn waits(model: &Model) -> (Vec<Duration>, Result<Answered, ModelError>) {
    let mut waits = Vec::new();
    let mut note = |progress: Progress| {
        if let Progress::Retry { wait, .. } = progress {
            waits.push(wait);
        }
    };
    let outcome = model.ask(&Request::default(), &mut note).await;
    (waits, outcome)
}

#[tokio::test]
async fn each_failure_has_its_kind_and_only_passing_ones_are_retried() {
    let quota = json!({"code": "insufficient_quota", "message": "Pay."});
    let cases: [(Response, ModelErrorKind, Trouble, usize); 14] = [
        (saying(401, "No."), Rejected, Trouble::Authentication, 1),
        (
            saying(400, "API key not valid."),
            Rejected,
            Trouble::Authentication,
            1,
        ),
        (saying(402, "No credit."), Rejected, Trouble::Quota, 1),
        (error(429, quota.clone()), Rejected, Trouble::Quota, 1),
        (
            Response::events([json!({"error": quota})]),
            Rejected,
            Trouble::Quota,
            1,
        ),
        (saying(429, "Slow down."), Rejected, Trouble::RateLimit, 6),
        (saying(529, "Overloaded"), Unreachable, Trouble::Overload, 6),
        (
            saying(500, "Oops").header("x-should-retry", false),
            Unreachable,
            Trouble::Overload,
            1,
        ),
        (
            saying(404, "The model `mock` does not exist"),
            Rejected,
            Trouble::UnknownModel,
            1,
        ),
        (
            Response::status(404, "<title>Not Found</title>"),
            Rejected,
            Trouble::NotFound,
            1,
        ),
        (
            saying(400, "m does not support tools"),
            NoTools,
            Trouble::NoTools,
            1,
        ),
        (
            saying(
                400,
                "\"auto\" tool choice requires --enable-auto-tool-choice",
            ),
            NoTools,
            Trouble::NoTools,
            1,
        ),
        (
            saying(500, "Failed to parse tool call arguments as JSON"),
            Malformed,
            Trouble::BadCall,
            1,
        ),
        (saying(400, "What?"), Rejected, Trouble::BadRequest, 1),
    ];
    for (response, kind, trouble, requests) in cases {
        let server = Server::script([response]);
        let error = ask(&chat(&server).await).await.unwrap_err();
        let got = (error.kind, error.trouble, server.requests().len());
        assert_eq!(got, (kind, Some(trouble), requests), "{error}");
        assert!(error.hint.is_some());
    }
}

#[tokio::test]
async fn an_overflow_in_any_wording_teaches_the_window() {
    let flat = json!({"object": "error", "code": 400,
        "message": "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens"});
    let responses = [
        Response::status(400, &flat),
        Response::events([flat]),
        error(
            400,
            json!({"type": "exceed_context_size_error", "message": "Too big.", "n_ctx": 4096}),
        ),
        saying(
            400,
            "request (5000 tokens) exceeds the available context size (4096 tokens)",
        ),
        saying(400, "prompt is too long: 5000 tokens > 4096 maximum"),
        saying(
            400,
            "input length and `max_tokens` exceed context limit: 4000 + 900 > 4096, decrease",
        ),
        saying(
            400,
            "The input token count (5000) exceeds the maximum number of tokens allowed (4096).",
        ),
        saying(
            400,
            "Prompt contains 5000 tokens, too large for model with 4096 maximum context length",
        ),
        saying(
            500,
            "This model's maximum prompt length is 4,096 but the request contains 5,000 tokens.",
        ),
    ];
    for response in responses {
        let server = Server::script([response]);
        let model = chat(&server).await;
        let error = ask(&model).await.unwrap_err();
        assert_eq!(error.kind, Overflow { window: Some(4096) }, "{error}");
        assert_eq!(
            (model.context_size(), server.requests().len()),
            (Some(4096), 1)
        );
    }
}

#[tokio::test]
async fn an_error_inside_a_success_spoils_the_text_before_it() {
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
    let cases = [
        (
            "vllm",
            vec![
                delta(json!({"content": "Hi"})),
                finished("stop"),
                overloaded.clone(),
            ],
        ),
        (
            "anthropic",
            vec![
                json!({"type": "content_block_delta", "delta": {"text": "Hi"}}),
                overloaded,
            ],
        ),
        (
            "gemini",
            vec![json!({"error": {"code": 503, "message": "Busy"}})],
        ),
        (
            "openai",
            vec![json!({"type": "error", "code": "server_error", "message": "Busy"})],
        ),
    ];
    for (provider, events) in cases {
        let error = outcome(provider, Response::events(events))
            .await
            .unwrap_err();
        assert_eq!(
            error.trouble,
            Some(Trouble::Overload),
            "{provider}: {error}"
        );
        assert!(error.message.ends_with("Busy"));
    }
}

#[tokio::test]
async fn refusals_are_told_on_every_protocol() {
    let refusal = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    let cases = [
        (
            "anthropic",
            vec![
                json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
                json!({"type": "message_stop"}),
            ],
        ),
        (
            "gemini",
            vec![json!({"promptFeedback": {"blockReason": "SAFETY"}})],
        ),
        (
            "gemini",
            vec![json!({"candidates": [{"finishReason": "RECITATION"}]})],
        ),
        (
            "openai",
            vec![
                json!({"type": "response.output_item.done", "item": refusal}),
                json!({"type": "response.completed"}),
            ],
        ),
    ];
    for (provider, events) in cases {
        let error = outcome(provider, Response::events(events))
            .await
            .unwrap_err();
        assert_eq!(error.kind, Refused, "{provider}: {error}");
    }
}

#[tokio::test]
async fn a_dropped_connection_and_a_cut_stream_are_retried_and_their_tokens_counted() {
    let partial =
        json!({"choices": [{"delta": {"content": "Wrong"}}], "usage": {"prompt_tokens": 5}});
    let script = [
        Response::hang_up(),
        Response::events([partial]).then_cut(),
        Response::text("Right"),
    ];
    let (waits, outcome) = waits(&chat(&Server::script(script)).await).await;
    let done = outcome.unwrap();
    assert_eq!(
        (done.reply.text.as_str(), done.usage.total(), waits.len()),
        ("Right", 115, 2)
    );
}

#[tokio::test]
async fn the_wait_that_a_provider_asks_for_is_kept_unless_it_is_very_long() {
    let busy = || Response::status(429, "");
    let in_body = json!([{"error": {"details": [{"retryDelay": "0.03s"}]}}]);
    let server = Server::script([
        busy().header("retry-after", "0.02"),
        Response::status(429, in_body),
        busy().header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
    ]);
    let (waits, outcome) = waits(&chat(&server).await).await;
    assert_eq!(waits, [20, 30].map(Duration::from_millis));
    assert!(
        outcome
            .unwrap_err()
            .hint
            .unwrap()
            .starts_with("try again in")
    );
}

#[tokio::test]
async fn a_server_that_was_never_there_gets_few_retries() {
    let settings = Settings {
        model: Some("vllm/m".into()),
        base_url: Some(closed_url()),
        ..Settings::default()
    };
    let (waits, outcome) = waits(&open(settings).await).await;
    let error = outcome.unwrap_err();
    assert_eq!((waits.len(), error.kind), (2, Unreachable));
    assert!(
        error
            .message
            .starts_with("cannot reach vllm at http://127.0.0.1:"),
        "{error}"
    );
}

#[tokio::test]
async fn a_slow_start_and_a_stall_have_separate_limits() {
    let brief = Some(Duration::from_millis(100));
    let slow = Response::text("Hi").after(Duration::from_millis(400));
    let only_comments = Response::raw("text/event-stream", ": wait\n\n").then_stall();
    let cases = [
        (slow, None, brief, None),
        (
            Response::text("Hi").after(Duration::from_secs(60)),
            brief,
            None,
            Some("`first_byte_timeout`"),
        ),
        (only_comments, brief, None, Some("`first_byte_timeout`")),
        (
            Response::text("Hi").then_stall(),
            None,
            brief,
            Some("`idle_timeout`"),
        ),
        (
            Response::events([finished("stop")]).then_stall(),
            None,
            brief,
            None,
        ),
    ];
    for (response, first_byte_timeout, idle_timeout, setting) in cases {
        let server = Server::script([response]);
        let settings = Settings {
            first_byte_timeout,
            idle_timeout,
            retries: Some(0),
            ..settings("vllm/m", &server)
        };
        let hint = ask(&open(settings).await).await.err().and_then(|e| e.hint);
        assert_eq!(hint.as_deref().and_then(|h| h.rsplit(' ').next()), setting);
    }
}

#[tokio::test]
async fn the_terminal_event_ends_a_reply_though_the_body_stays_open() {
    let stream = format!("data: {}\n\ndata: [DONE]\n\n", finished("stop"));
    let open_ended = Response::raw("text/event-stream", stream).then_stall();
    assert_eq!(gist(&outcome("vllm", open_ended).await.unwrap().reply), "");
}

#[tokio::test]
async fn dropping_the_future_hangs_up_on_the_server() {
    let server = Server::script([Response::text("Hi").then_stall()]);
    let (model, begun) = (chat(&server).await, tokio::sync::Notify::new());
    let (request, mut notify) = (Request::default(), |_: Progress| begun.notify_one());
    tokio::select! {
        outcome = model.ask(&request, &mut notify) => panic!("{outcome:?}"),
        () = begun.notified() => {}
    }
    let hung_up = async {
        while server.closed() == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), hung_up)
        .await
        .unwrap();
}

#[tokio::test]
async fn connections_are_reused() {
    let server = Server::script([Response::text("Hi")]);
    let model = chat(&server).await;
    for _ in 0..30 {
        ask(&model).await.unwrap();
    }
    assert!(server.connections() <= 3, "{}", server.connections());
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::script([Response::text("Hi")]);
    let moved = Response::status(307, "").header("location", elsewhere.base_url());
    let error = outcome("anthropic", moved).await.unwrap_err();
    assert!(
        error
            .message
            .ends_with(&format!("redirects to {}", elsewhere.base_url()))
    );
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn what_is_no_model_server_is_said_to_be_none_at_once() {
    for body in ["<!doctype html>", r#"{"status": "ok"}"#] {
        let server = Server::script([Response::raw("text/html", body)]);
        let error = ask(&chat(&server).await).await.unwrap_err();
        assert!(error.hint.unwrap().contains("/v1"), "{body}");
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn an_endless_reply_is_refused() {
    let endless = format!("{{\"a\":\"{}", ("x".repeat(1 << 20) + "\n").repeat(129));
    let error = outcome("vllm", Response::status(200, endless))
        .await
        .unwrap_err();
    assert!(error.message.ends_with("sent more than 128 MiB"), "{error}");
}
