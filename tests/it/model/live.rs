//! A real server, named by `OMNIUS_TEST_LIVE` as `PROVIDER/NAME URL`. A tiny model will do.

use omnius::model::{ModelErrorKind, Schema};
use serde_json::Value;
use serde_json::value::RawValue;

use super::*;

async fn live() -> Option<Model> {
    let Ok(named) = std::env::var("OMNIUS_TEST_LIVE") else {
        skip("OMNIUS_TEST_LIVE does not name a model and its server");
        return None;
    };
    let (model, url) = named.split_once(' ').expect("a model, a space and a URL");
    let settings = Settings {
        model: Some(model.into()),
        base_url: Some(url.into()),
        ..Settings::default()
    };
    Some(open(settings).await)
}

async fn say(model: &Model, text: &str, base: Request<'_>) -> Result<Answered, ModelError> {
    let request = Request {
        system: "Be brief.",
        messages: &[Message::User(text.into())],
        temperature: Some(0.0),
        max_output: base.max_output.or(Some(60)),
        ..base
    };
    model.ask(&request, &mut |_| {}).await
}

#[tokio::test]
async fn a_real_server_answers_and_counts_tokens() {
    let Some(model) = live().await else { return };
    let done = say(
        &model,
        "The capital of France, in one word?",
        Request::default(),
    )
    .await
    .unwrap();
    assert!(done.reply.text.contains("Paris"), "{done:?}");
    assert!(
        done.usage.input_tokens > 5 && done.usage.output_tokens > 0,
        "{done:?}"
    );
}

#[tokio::test]
async fn a_real_reply_at_the_output_limit_is_not_an_answer() {
    let Some(model) = live().await else { return };
    let short = Request {
        max_output: Some(16),
        ..Request::default()
    };
    let error = say(&model, "Name all the months and all the weekdays.", short)
        .await
        .unwrap_err();
    assert_eq!(error.kind, ModelErrorKind::Truncated, "{error}");
}

#[tokio::test]
async fn a_real_server_fills_a_schema_in_the_order_given() {
    let Some(model) = live().await else { return };
    let schema = r#"{"type":"object","properties":{"z":{"type":"integer"},"a":{"type":"integer"}},
                     "required":["z","a"],"additionalProperties":false}"#;
    let schema = &RawValue::from_string(schema.into()).unwrap();
    let shaped = Request {
        schema: Some(Schema {
            name: "pair",
            schema,
        }),
        ..Request::default()
    };
    let text = say(&model, "Give two small numbers as JSON.", shaped)
        .await
        .unwrap()
        .reply
        .text;
    let pair: serde_json::Map<String, Value> = serde_json::from_str(&text).expect(&text);
    assert_eq!(Vec::from_iter(pair.keys()), ["z", "a"]);
}

#[tokio::test]
async fn a_real_server_takes_tools_or_says_that_it_cannot() {
    let Some(model) = live().await else { return };
    let tools = Request {
        tools: &tools(),
        ..Request::default()
    };
    if let Err(error) = say(&model, "Say hi.", tools).await {
        assert_eq!(error.kind, ModelErrorKind::NoTools, "{error}");
    }
}

#[tokio::test]
async fn a_real_server_never_answers_a_prompt_that_cannot_fit() {
    let Some(model) = live().await else { return };
    let long = "one two three four five six seven eight nine ten ".repeat(4000);
    let error = say(&model, &long, Request::default()).await.unwrap_err();
    assert!(
        matches!(error.kind, ModelErrorKind::Overflow { .. }),
        "{error}"
    );
}
