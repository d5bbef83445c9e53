//! Every protocol against a server that is as strict as the real one.

use omnius::model::{
    Effort, Image, Listing, Message, ModelErrorKind, Price, Request, Schema, Settings, ToolChoice,
};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::*;
use crate::support::strict::{self, Dialect, PROVIDERS, Turn};

fn worker() -> Server {
    strict::server(|turn, _| match turn {
        0 => (Turn::text("Looking — first.").call("shell", json!({"command": "ls"})))
            .call("shell", json!({"command": "pwd"})),
        1 => Turn::text("").call("shell", json!({"command": "make"})),
        _ => Turn::text("Done ✓"),
    })
}

fn last_body(server: &Server) -> Value {
    server.requests().last().unwrap().json()
}

async fn first_turn(provider: &str, server: &Server) -> (Model, Vec<Message>) {
    let model = impatient(&format!("{provider}/mock"), server).await;
    let mut messages = vec![Message::User("Hello".into())];
    messages.extend(answered(&ask(&model).await.unwrap().reply));
    (model, messages)
}

#[tokio::test]
async fn a_conversation_with_tools_and_images_survives_being_resumed_at_every_turn() {
    for provider in PROVIDERS {
        let server = worker();
        let mut settings = settings(&format!("{provider}/mock"), &server);
        let mut messages = vec![Message::User("Hello".into())];
        let mut gists = Vec::new();
        for _ in 0..4 {
            let model = open(settings).await;
            let Answered { reply, usage } = converse(&model, &messages).await.expect(provider);
            assert_eq!((usage.input_tokens, usage.output_tokens), (100, 10));
            gists.push(gist(&reply));
            messages.extend(answered(&reply));
            messages.push(Message::Image(Image {
                media_type: "image/png".into(),
                base64: "aW1hZ2U=".into(),
            }));
            messages.push(Message::User("Go on.".into()));
            settings = serde_json::from_value(json!(model.settings())).unwrap();
        }
        let first = r#"Looking — first.|shell{"command":"ls"}|shell{"command":"pwd"}"#;
        assert_eq!(
            gists,
            [first, r#"|shell{"command":"make"}"#, "Done ✓", "Done ✓"]
        );
        assert!(last_body(&server).to_string().contains("aW1hZ2U="));
    }
}

#[tokio::test]
async fn the_strict_server_turns_down_what_providers_do() {
    let spoilers: [fn(&mut Vec<Message>); 3] = [
        |messages| drop(messages.pop()),
        |messages| messages[0] = Message::User("Changed".into()),
        |messages| {
            if let Message::Assistant(reply) = &mut messages[1] {
                reply.opaque.clear();
                reply.calls[0].opaque.clear();
            }
        },
    ];
    for provider in PROVIDERS {
        let server = worker();
        let (model, messages) = first_turn(provider, &server).await;
        for spoil in spoilers {
            let mut messages = messages.clone();
            spoil(&mut messages);
            let error = converse(&model, &messages).await.expect_err(provider);
            assert_eq!(error.kind, ModelErrorKind::Rejected, "{error}");
        }
    }
}

#[tokio::test]
async fn reasoning_goes_back_only_to_the_model_that_made_it() {
    for maker in PROVIDERS {
        let (_, messages) = first_turn(maker, &worker()).await;
        for taker in PROVIDERS {
            for name in ["mock", "other"] {
                let server = Server::script([Response::status(400, "")]);
                let model = impatient(&format!("{taker}/{name}"), &server).await;
                converse(&model, &messages).await.unwrap_err();
                let sent = server.requests().pop().unwrap().text();
                let is_author = maker == taker && name == "mock";
                assert_eq!(sent.contains("+/é"), is_author, "{maker} to {taker}/{name}");
                assert!(sent.contains("Looking — first.") && sent.contains("pwd"));
                let stands_in = sent.contains("skip_thought_signature_validator");
                assert_eq!(stands_in, taker == "gemini" && !is_author);
            }
        }
    }
}

#[tokio::test]
async fn text_that_a_caller_redacts_is_gone_from_the_opaque_fields_too() {
    for provider in PROVIDERS {
        let server = worker();
        let (model, mut messages) = first_turn(provider, &server).await;
        let Message::Assistant(reply) = &mut messages[1] else {
            unreachable!()
        };
        reply.text = "[a redaction that is longer than the text]".into();
        reply.calls[1].arguments["command"] = "[redacted]".into();
        converse(&model, &messages).await.expect(provider);
        let sent = last_body(&server).to_string();
        assert!(sent.contains("[a redaction that is longer than the text]"));
        assert!(!sent.contains("Looking") && !sent.contains("pwd"), "{sent}");
    }
}

#[tokio::test]
async fn a_reply_of_only_reasoning_is_empty_and_leaves_the_history_valid() {
    for provider in ["openai", "anthropic", "gemini"] {
        let server = strict::server(|_, _| Turn::default());
        let (model, mut messages) = first_turn(provider, &server).await;
        messages.push(Message::User("Say something.".into()));
        let again = converse(&model, &messages).await.expect(provider);
        assert_eq!(gist(&again.reply), "");
    }
}

#[tokio::test]
async fn reasoning_that_the_provider_no_longer_accepts_is_left_out_of_that_request() {
    let (_, messages) = first_turn("anthropic", &worker()).await;
    let server = Server::with(|request| {
        if request.text().contains("signature") {
            let message = "messages.1.content.0: Invalid `signature` in `thinking` block";
            return Response::status(400, json!({"error": {"message": message}}));
        }
        Response::raw(
            "text/event-stream",
            Dialect::Anthropic.render(&Turn::text("Fine"), 1, ""),
        )
    });
    let model = impatient("anthropic/mock", &server).await;
    assert_eq!(
        converse(&model, &messages).await.unwrap().reply.text,
        "Fine"
    );
    assert_eq!(server.requests().len(), 2);
}

const RICH_SCHEMA: &str = r##"{"$schema":"https://json-schema.org/draft/2020-12/schema",
    "type":"object","required":["why","answer","pick"],"$defs":{"id":{"const":"E1"}},
    "properties":{
        "why":{"type":"string","maxLength":80,"pattern":"^a","default":"a"},
        "answer":{"type":"array","maxItems":3,"uniqueItems":true,"items":{"$ref":"#/$defs/id"}},
        "pick":{"oneOf":[{"type":"integer","minimum":1},{"type":"object"}]}}}"##;

async fn ask_with_schema(provider: &str, schema: &str) -> Value {
    let server = strict::server(|_, _| Turn::text("{}"));
    let schema = &RawValue::from_string(schema.into()).unwrap();
    let request = Request {
        messages: &[Message::User("Judge.".into())],
        schema: Some(Schema {
            name: "finding",
            schema,
        }),
        temperature: Some(0.0),
        max_output: Some(500),
        ..Request::default()
    };
    let model = impatient(&format!("{provider}/mock"), &server).await;
    model.ask(&request, &mut |_| {}).await.expect(provider);
    last_body(&server)
}

#[tokio::test]
async fn a_schema_is_fitted_to_each_provider_and_keeps_its_order_and_meaning() {
    for provider in PROVIDERS {
        let sent = ask_with_schema(provider, RICH_SCHEMA).await.to_string();
        let at = |word| sent.rfind(word).unwrap_or_else(|| panic!("{word}: {sent}"));
        assert!(
            at("maxLength") < at("maxItems") && at("maxItems") < at("minimum"),
            "{sent}"
        );
        assert!(sent.contains("E1") && sent.contains("500"), "{sent}");
    }
}

#[tokio::test]
async fn openai_is_strict_only_about_a_schema_that_can_be() {
    let strict = |body: Value| body["text"]["format"]["strict"].clone();
    assert_eq!(strict(ask_with_schema("openai", RICH_SCHEMA).await), true);
    let optional = r#"{"type":"object","properties":{"a":{"type":"string"}}}"#;
    assert_eq!(strict(ask_with_schema("openai", optional).await), false);
}

#[tokio::test]
async fn effort_and_a_ban_on_calls_reach_each_protocol_with_the_tools_still_listed() {
    let expected = [
        ("openai", "/reasoning/effort", json!("low")),
        ("openai", "/tool_choice", json!("none")),
        ("openai", "/store", json!(false)),
        ("anthropic", "/output_config/effort", json!("low")),
        ("anthropic", "/tool_choice/type", json!("none")),
        ("anthropic", "/cache_control/type", json!("ephemeral")),
        (
            "gemini",
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("LOW"),
        ),
        (
            "gemini",
            "/toolConfig/functionCallingConfig/mode",
            json!("NONE"),
        ),
        ("ollama", "/think", json!("low")),
        ("vllm", "/reasoning_effort", json!("low")),
        ("vllm", "/tool_choice", json!("none")),
        ("openrouter", "/reasoning/effort", json!("low")),
        ("openrouter", "/cache_control/type", json!("ephemeral")),
    ];
    for (provider, pointer, value) in expected {
        let server = worker();
        let mut settings = settings(&format!("{provider}/anthropic/mock"), &server);
        settings.reasoning = Some(Effort::Low);
        let request = Request {
            messages: &[Message::User("Hello".into())],
            tools: &tools(),
            tool_choice: ToolChoice::None,
            ..Request::default()
        };
        open(settings)
            .await
            .ask(&request, &mut |_| {})
            .await
            .unwrap();
        let body = last_body(&server);
        assert_eq!(body.pointer(pointer), Some(&value), "{provider}");
        assert!(body["tools"].is_array());
    }
}

#[tokio::test]
async fn cost_follows_the_price_of_each_kind_of_token() {
    let server = worker();
    let mut settings = settings("anthropic/mock", &server);
    assert!(!open(settings.clone()).await.knows_cost());
    let price = Price {
        input: 2.0,
        output: 10.0,
        cache_read: Some(0.2),
        cache_write: None,
    };
    let free = Price {
        input: 0.0,
        ..price
    };
    settings.prices = [("anthropic".into(), free), ("anthropic/mock".into(), price)].into();
    let model = open(settings).await;
    assert!(model.knows_cost());
    let mut usage = ask(&model).await.unwrap().usage;
    usage += usage;
    // Twice 20 plain, 50 read, 30 written and 10 output tokens.
    assert_eq!(json!(usage)["cost_usd"], 0.00045);
    assert_eq!(usage.cached_tokens, 100);
}

#[tokio::test]
async fn the_served_window_is_learnt_from_the_list_of_models() {
    let lists = [
        (
            "vllm",
            json!({"data": [{"id": "big", "max_model_len": 9}, {"id": "mock", "max_model_len": 4096}]}),
        ),
        (
            "llamacpp",
            json!({"data": [{"id": "x.gguf", "meta": {"n_ctx": 4096, "n_ctx_train": 9}}]}),
        ),
        (
            "anthropic",
            json!({"data": [{"id": "mock", "max_input_tokens": 4096}]}),
        ),
        (
            "gemini",
            json!({"models": [{"name": "models/mock", "inputTokenLimit": 4096}, {"name": "b"}]}),
        ),
    ];
    for (provider, list) in lists {
        let server = Server::listing(move |_| Response::status(200, &list));
        let model = impatient(&format!("{provider}/mock"), &server).await;
        assert_eq!(model.context_size(), None);
        assert_eq!(model.learn_context_size().await, Some(4096), "{provider}");
        assert_eq!(model.context_size(), Some(4096));
    }
}

#[tokio::test]
async fn listing_one_provider_never_uses_the_url_of_another() {
    let list = || Server::listing(|_| Response::status(200, json!({"data": [{"id": "a"}]})));
    let (named, own) = (list(), list());
    let settings: Settings = settings("vllm/a", &named);
    let url = own.base_url();
    let lookup = |name: &str| match name {
        "OPENAI_BASE_URL" => Some(url.clone()),
        "OPENAI_API_KEY" => Some("test-key".into()),
        _ => None,
    };
    let listing = Listing::of("openai", &settings, Environment(&lookup))
        .await
        .unwrap();
    assert_eq!(
        (listing.url, listing.models[0].name.as_str()),
        (url.clone(), "a")
    );
    assert_eq!(listing.key_source.as_deref(), Some("OPENAI_API_KEY"));
    assert!(named.requests().is_empty());
}

#[test]
fn the_estimate_of_a_prompt_counts_tools_and_arguments() {
    let reply = json!({"calls": [{"id": "1", "name": "write", "arguments": {"content": "x".repeat(3000)}}]});
    let messages = [Message::Assistant(serde_json::from_value(reply).unwrap())];
    let bare = Request {
        messages: &messages,
        ..Request::default()
    };
    assert!((1000..1100).contains(&bare.estimated_tokens()));
    let tools = &tools();
    assert!(Request { tools, ..bare }.estimated_tokens() > bare.estimated_tokens() + 40);
}

#[tokio::test]
async fn a_response_that_used_its_whole_limit_is_cut_short_though_called_complete() {
    let server = strict::server(|_, _| Turn::text("The first half of"));
    let model = impatient("openai/mock", &server).await;
    for (limit, kind) in [(10, Some(ModelErrorKind::Truncated)), (11, None)] {
        let request = Request {
            messages: &[Message::User("Hello".into())],
            max_output: Some(limit),
            ..Request::default()
        };
        let outcome = model.ask(&request, &mut |_| {}).await;
        assert_eq!(outcome.err().map(|error| error.kind), kind);
    }
}
