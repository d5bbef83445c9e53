//! Chat Completions, with the liberties that servers take.

use omnius::model::{ModelErrorKind, Schema};
use serde_json::Value;
use serde_json::value::RawValue;

use super::*;
use crate::support::server::{delta, finished};

async fn decode(deltas: Vec<Value>, finish: &str) -> Result<Reply, ModelError> {
    let chunks = deltas.into_iter().map(delta).chain([finished(finish)]);
    Ok(outcome("openai-compatible", Response::events(chunks))
        .await?
        .reply)
}

fn piece(index: Option<u32>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
}

#[tokio::test]
async fn calls_count_even_when_the_finish_reason_is_stop() {
    let reply = decode(vec![piece(Some(0), Some("a"), Some("shell"), "")], "stop").await;
    assert_eq!(gist(&reply.unwrap()), "|shell{}");
}

#[tokio::test]
async fn two_calls_stay_two_however_a_server_numbers_and_names_them() {
    let (zero, one, shell) = (Some(0), Some(1), Some("shell"));
    let (a, b, first, second) = (Some("a"), Some("b"), r#"{"n":1}"#, r#"{"n":2}"#);
    let streams = [
        vec![piece(zero, a, shell, first), piece(zero, b, shell, second)],
        vec![
            piece(zero, None, shell, first),
            piece(zero, Some(""), shell, second),
        ],
        vec![
            piece(None, a, shell, first),
            piece(None, b, shell, "{"),
            piece(None, None, None, "\"n\":2}"),
        ],
        vec![piece(zero, a, shell, first), piece(one, a, shell, second)],
        vec![
            piece(zero, a, shell, "{"),
            piece(one, b, shell, second),
            piece(zero, None, Some(""), "\"n\":1}"),
        ],
        vec![
            piece(zero, a, shell, "{"),
            piece(zero, b, shell, second),
            piece(zero, a, shell, "\"n\":1}"),
        ],
        vec![
            piece(zero, a, Some("sh"), ""),
            piece(zero, None, Some("ell"), first),
            piece(one, b, shell, second),
        ],
        vec![
            piece(zero, a, shell, first),
            piece(zero, a, shell, ""),
            piece(one, b, shell, second),
        ],
    ];
    for stream in streams {
        let reply = decode(stream.clone(), "tool_calls").await.unwrap();
        assert_eq!(
            gist(&reply),
            format!("|shell{first}|shell{second}"),
            "{stream:?}"
        );
        assert!(reply.calls[0].id != reply.calls[1].id && !reply.calls[1].id.0.is_empty());
    }
}

#[tokio::test]
async fn bad_arguments_spoil_the_whole_reply_and_are_not_retried() {
    for arguments in ["{", "[1]", "\"ls\"", "{}{}", &"{\"a\":".repeat(9999)] {
        let good = piece(Some(0), Some("a"), Some("shell"), "{}");
        let bad = piece(Some(1), Some("b"), Some("shell"), arguments);
        let usage = json!({"usage": {"prompt_tokens": 7, "completion_tokens": 2}});
        let chunks = [delta(good), delta(bad), finished("tool_calls"), usage];
        let server = Server::script([Response::events(chunks)]);
        let error = ask(&chat(&server).await).await.unwrap_err();
        assert_eq!(error.kind, ModelErrorKind::Malformed);
        assert!(error.message.contains("`shell` are not a JSON object"));
        assert_eq!((error.usage.total(), server.requests().len()), (9, 1));
    }
}

#[tokio::test]
async fn a_reply_that_ends_badly_is_never_returned() {
    use ModelErrorKind::{Malformed, Refused, Truncated, Unreachable};
    let text = || vec![json!({"content": "All tests pa"})];
    let flood = (0..513).map(|n| piece(Some(n), None, Some("shell"), "{}"));
    let cases = [
        (text(), "length", Truncated),
        (
            vec![piece(Some(0), Some("a"), Some("shell"), "")],
            "length",
            Truncated,
        ),
        (text(), "content_filter", Refused),
        (vec![json!({"refusal": "No."})], "stop", Refused),
        (text(), "insufficient_system_resource", Unreachable),
        (text(), "", Unreachable),
        (
            vec![piece(Some(0), Some("a"), None, "{}")],
            "tool_calls",
            Malformed,
        ),
        (text(), "tool_calls", Malformed),
        (flood.collect(), "tool_calls", Malformed),
    ];
    for (deltas, finish, kind) in cases {
        assert_eq!(
            decode(deltas, finish).await.unwrap_err().kind,
            kind,
            "{finish}"
        );
    }
}

#[tokio::test]
async fn a_reply_of_only_reasoning_is_empty() {
    for only in [
        json!({"reasoning_content": "Hm."}),
        json!({"content": "<think>Hm"}),
        json!({"content": " \n"}),
    ] {
        assert_eq!(gist(&decode(vec![only], "stop").await.unwrap()), "");
    }
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let call = json!({"id": "a", "function": {"name": "shell", "arguments": {"command": "ls"}}});
    let message = json!({"content": [{"type": "text", "text": "Hi"}], "tool_calls": [call, call]});
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 1, "prompt_cache_hit_tokens": 4, "cost": 0.5});
    let body = format!(
        "\u{feff}\n{:#}",
        json!({"choices": [{"message": message}], "usage": usage})
    );
    let done = outcome("vllm", Response::status(200, body)).await.unwrap();
    assert_eq!(
        gist(&done.reply),
        r#"Hi|shell{"command":"ls"}|shell{"command":"ls"}"#
    );
    let usage = json!({"input_tokens": 9, "cached_tokens": 4, "output_tokens": 1, "cost_usd": 0.5});
    assert_eq!(json!(done.usage), usage);
}

#[tokio::test]
async fn opaque_fields_go_back_as_they_came() {
    let extra = json!({"google": {"thought_signature": "c2ln+/=="}});
    let mut call = piece(Some(0), Some("a"), Some("shell"), "{}");
    call["tool_calls"][0]["extra_content"] = extra.clone();
    let detail = |fields: Value| delta(json!({"reasoning_details": [fields]}));
    let server = Server::script([Response::events([
        delta(json!({"reasoning_content": "", "reasoning": " é\n"})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "a", "signature": ""})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "b", "signature": "s"})),
        detail(json!({"type": "reasoning.encrypted", "data": "x"})),
        delta(call),
        finished("tool_calls"),
    ])]);
    let model = chat(&server).await;
    let reply = ask(&model).await.unwrap().reply;
    converse(&model, &answered(&reply)).await.unwrap();
    let function = json!({"name": "shell", "arguments": "{}"});
    let expected = json!({
        "role": "assistant", "content": null, "reasoning_content": "", "reasoning": " é\n",
        "reasoning_details": [
            {"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"},
            {"type": "reasoning.encrypted", "data": "x"},
        ],
        "tool_calls": [{"type": "function", "id": "a", "function": function, "extra_content": extra}],
    });
    assert_eq!(server.requests()[1].messages()[1], expected);
}

#[tokio::test]
async fn a_schema_goes_on_the_wire_byte_for_byte() {
    let text = r#"{"type": "object",  "properties": {"z": {}, "a": {}}}"#;
    let schema = &RawValue::from_string(text.into()).unwrap();
    let request = Request {
        schema: Some(Schema {
            name: "plan",
            schema,
        }),
        temperature: Some(0.1),
        ..Request::default()
    };
    let server = Server::script([Response::text("{}")]);
    chat(&server)
        .await
        .ask(&request, &mut |_| {})
        .await
        .unwrap();
    let format = format!(r#"{{"name":"plan","strict":true,"schema":{text}}}"#);
    let expected = format!(
        r#"{{"model":"mock","messages":[],"response_format":{{"type":"json_schema","json_schema":{format}}},"temperature":0.1,"stream":true,"stream_options":{{"include_usage":true}}}}"#
    );
    assert_eq!(server.requests()[0].text(), expected);
}

#[tokio::test]
async fn optional_fields_that_a_server_turns_down_are_dropped_once_and_for_all() {
    let server = Server::with(|request| {
        let complaints = [
            (
                "temperature",
                "Unsupported value: 'temperature' does not support 0",
            ),
            (
                "stream_options",
                "Unrecognized request argument supplied: stream_options",
            ),
            (
                "max_tokens",
                "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            ),
        ];
        match complaints
            .iter()
            .find(|(key, _)| request.json().get(key).is_some())
        {
            Some((_, message)) => Response::status(400, json!({"error": {"message": message}})),
            None => Response::text("Fine"),
        }
    });
    let request = Request {
        temperature: Some(0.0),
        max_output: Some(9),
        ..Request::default()
    };
    let (model, mut notices) = (chat(&server).await, 0);
    for _ in 0..2 {
        let mut count = |p: Progress| notices += u32::from(matches!(p, Progress::Retry { .. }));
        model.ask(&request, &mut count).await.unwrap();
    }
    assert_eq!((notices, server.requests().len()), (3, 5));
    assert_eq!(server.requests()[4].json()["max_completion_tokens"], 9);
}

#[tokio::test]
async fn mistral_gets_short_ids_and_no_user_message_straight_after_a_result() {
    let server = Server::script([Response::shell("ls")]);
    let model = impatient("mistral/mock", &server).await;
    let mut messages = answered(&ask(&model).await.unwrap().reply);
    messages.push(Message::User("Hurry.".into()));
    converse(&model, &messages).await.unwrap();
    let sent = server.requests()[1].messages();
    let roles: Vec<&Value> = sent.iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "assistant", "tool", "assistant", "user"]);
    assert_eq!(sent[2]["tool_call_id"].as_str().unwrap().len(), 9);
}

#[tokio::test]
async fn a_low_token_count_means_a_cut_prompt_only_with_a_second_sign() {
    let cases = [
        (4096, "", true),
        (700, "fp_ollama", true),
        (100, "", false),
        (8192, "fp_ollama", false),
    ];
    for (read, fingerprint, is_cut) in cases {
        let usage = json!({"system_fingerprint": fingerprint, "usage": {"prompt_tokens": read}});
        let server = Server::script([Response::events([finished("stop"), usage])]);
        let long = [Message::User("word ".repeat(6000))];
        let error = converse(&chat(&server).await, &long).await.err();
        let window = Some(read);
        assert_eq!(
            error.map(|e| e.kind),
            is_cut.then_some(ModelErrorKind::Overflow { window })
        );
    }
}
