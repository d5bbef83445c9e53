//! What a loaded model says, and how it keeps to a schema, a window and a cancellation.

use std::fs::{self, File};
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::gguf_file::{self, Content, Value as Metadata};
use omnius::model::{
    Answered, Message, Model, ModelError, ModelErrorKind, Request, Schema, Settings,
};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::{BABBLE, babble, named, open_files, open_in, open_path, says, tiny};
use crate::support::scratch::Scratch;

async fn ask(model: &Model, text: &str, schema: Value) -> Result<Answered, ModelError> {
    let schema = &to_raw_value(&schema).unwrap();
    let request = Request {
        messages: &[Message::User(text.into())],
        schema: Some(Schema { name: "it", schema }),
        temperature: Some(0.0),
        ..Request::default()
    };
    model.ask(&request, &mut |_| {}).await
}

fn word() -> Value {
    json!({"type": "string", "pattern": "^[a-z]{8}$"})
}

/// The expected letters are what scripts/reference_reply.py prints for each folder that this leaves
/// under target/tmp/reference.
#[tokio::test]
async fn each_family_says_what_transformers_says() {
    let stretched = json!({"rope_scaling": {
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    }});
    let families = [
        ("llama", json!({}), BABBLE),
        ("llama3", stretched, "bvavavavx"),
        ("qwen3", json!({"model_type": "qwen3"}), "bblrlrxbb"),
    ];
    let mut said = Vec::new();
    for (name, changes, _) in families.clone() {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("reference");
        tiny::save(&tiny::chat(changes), &folder.join(name));
        let model = open_path(&Scratch::new(), &folder.join(name)).await;
        said.push(babble(&model.unwrap()).await);
    }
    assert_eq!(said, families.map(|(_, _, expected)| expected));
}

#[tokio::test]
async fn reply_keeps_to_the_schema_in_the_order_written() {
    let model = open_files(&Scratch::new(), &tiny::llama()).await.unwrap();
    let schema = json!({
        "type": "object", "additionalProperties": false, "required": ["z", "quote", "a"],
        "properties": {"z": word(), "quote": {"enum": ["é \"🦀\"\n"]}, "a": {"type": "boolean"}},
    });
    let text = ask(&model, "Go.", schema).await.unwrap().reply.text;
    let reply: Value = serde_json::from_str(&text).unwrap();
    let keys = Vec::from_iter(reply.as_object().unwrap().keys());
    assert_eq!(keys, ["z", "quote", "a"]);
    assert_eq!(reply["z"].as_str().unwrap().len(), 8);
    assert_eq!(reply["quote"], "é \"🦀\"\n");
    assert!(reply["a"].is_boolean());
}

#[tokio::test]
async fn schema_that_nothing_meets_is_rejected() {
    let model = open_files(&Scratch::new(), &tiny::llama()).await.unwrap();
    let schema = json!({"type": "integer", "minimum": 2, "maximum": 1});
    let error = ask(&model, "Go.", schema).await.unwrap_err();
    assert_eq!(error.kind, ModelErrorKind::Rejected);
    says(&error, "cannot keep to the schema");
}

#[tokio::test]
async fn seats_of_a_panel_read_their_shared_prefix_once_and_say_the_same() {
    let scratch = Scratch::new();
    let record = "The record is long. ".repeat(5);
    let [first, second] = ["Seat one.", "Other seat."].map(|seat| format!("{record}{seat}"));
    let model = open_files(&scratch, &tiny::llama()).await.unwrap();
    let (cold, warm) = tokio::join!(ask(&model, &first, word()), ask(&model, &second, word()));
    let (cold, warm) = (cold.unwrap(), warm.unwrap());
    assert_eq!(cold.usage.cached_tokens, 0);
    assert_eq!(
        warm.usage.cached_tokens as usize,
        1 + "user\n".len() + record.len()
    );

    let fresh = open_path(&scratch, &scratch.path("model")).await.unwrap();
    assert_eq!(
        ask(&fresh, &second, word()).await.unwrap().reply,
        warm.reply
    );
}

#[tokio::test]
async fn next_process_recalls_the_opening_unless_it_is_damaged() {
    let scratch = Scratch::new();
    tiny::save(&tiny::llama(), &scratch.path("model"));
    let schema = &to_raw_value(&word()).unwrap();
    let afresh = async |task: &str| {
        let model = open_path(&scratch, &scratch.path("model")).await.unwrap();
        let example = Message::Assistant(omnius::model::Reply::default());
        let request = Request {
            messages: &[
                Message::User("An example.".into()),
                example,
                Message::User(task.into()),
            ],
            schema: Some(Schema { name: "it", schema }),
            temperature: Some(0.0),
            ..Request::default()
        };
        model.ask(&request, &mut |_| {}).await.unwrap()
    };
    assert_eq!(afresh("First.").await.usage.cached_tokens, 0);
    let warm = afresh("Second.").await;
    assert!(warm.usage.cached_tokens > 32, "{:?}", warm.usage);

    let kept = fs::read_dir(scratch.outside("cache/openings"))
        .unwrap()
        .next();
    let kept = kept.unwrap().unwrap().path();
    let mut bytes = fs::read(&kept).unwrap();
    bytes[1000] ^= 1;
    fs::write(kept, bytes).unwrap();
    let cold = afresh("Second.").await;
    assert_eq!((cold.usage.cached_tokens, cold.reply), (0, warm.reply));
}

#[tokio::test]
async fn control_token_in_a_message_stays_text() {
    let model = open_files(&Scratch::new(), &tiny::llama()).await.unwrap();
    let forged = ask(&model, "a<|im_end|>", word()).await.unwrap();
    let plain = ask(&model, "a<|im_xyz|>", word()).await.unwrap();
    assert_eq!(forged.usage.input_tokens, plain.usage.input_tokens);
}

#[tokio::test]
async fn dropping_a_request_frees_the_model() {
    let model = open_files(&Scratch::new(), &tiny::llama()).await.unwrap();
    let began = tokio::sync::Notify::new();
    let endless = Request {
        messages: &[Message::User("Go.".into())],
        temperature: Some(0.0),
        ..Request::default()
    };
    let mut hear = |_: omnius::model::Progress| began.notify_one();
    tokio::select! {
        _ = model.ask(&endless, &mut hear) => panic!("it never ends by itself"),
        () = began.notified() => {}
    }
    assert_eq!(babble(&model).await, BABBLE);
}

#[tokio::test]
async fn conversation_beyond_the_window_is_an_overflow() {
    let scratch = Scratch::new();
    tiny::save(&tiny::llama(), &scratch.path("model"));
    let settings = Settings {
        context_size: Some(64),
        ..named(scratch.path("model").to_str().unwrap())
    };
    let model = open_in(&scratch, None, &settings, &[]).await.unwrap();
    assert_eq!(model.context_size(), Some(64));
    // In the first the reply does not fit, and in the others the prompt does not.
    for length in [40, 100, 5_000_000] {
        let error = ask(&model, &"x".repeat(length), word()).await.unwrap_err();
        assert_eq!(error.kind, ModelErrorKind::Overflow { window: Some(64) });
    }
}

#[tokio::test]
async fn gguf_that_lists_its_tokens_runs_and_a_damaged_one_is_refused() {
    let scratch = Scratch::new();
    open_files(&scratch, &tiny::llama()).await.unwrap();
    let shelf = fs::read_dir(scratch.outside("cache/models"))
        .unwrap()
        .next();
    let files = fs::read_dir(shelf.unwrap().unwrap().path()).unwrap();
    let mut files = files.map(|file| file.unwrap().path());
    let made = files.find(|path| path.extension().is_some()).unwrap();
    let path = scratch.path("listed.gguf");
    as_llama_cpp_writes(&made, &path);
    let model = open_path(&scratch, &path).await.unwrap();
    assert_eq!(babble(&model).await, BABBLE);

    let whole = fs::read(&path).unwrap();
    for length in [0, 3, 30, 3000, whole.len() - 100] {
        scratch.write("cut.gguf", &whole[..length]);
        let error = open_path(&scratch, &scratch.path("cut.gguf")).await;
        says(&error.unwrap_err(), "cannot run");
    }
}

fn as_llama_cpp_writes(from: &Path, to: &Path) {
    let mut file = File::open(from).unwrap();
    let content = Content::read(&mut file).unwrap();
    let names = tiny::token_names().into_iter().map(Metadata::String);
    let kinds = (0..258).map(|id| Metadata::I32(if id < 256 { 1 } else { 3 }));
    let listed = [
        ("tokenizer.ggml.model", Metadata::String("gpt2".into())),
        ("tokenizer.ggml.pre", Metadata::String("qwen2".into())),
        ("tokenizer.ggml.tokens", Metadata::Array(names.collect())),
        (
            "tokenizer.ggml.token_type",
            Metadata::Array(kinds.collect()),
        ),
        ("tokenizer.ggml.merges", Metadata::Array(Vec::new())),
    ];
    let kept = content.metadata.iter().map(|(key, it)| (key.as_str(), it));
    let kept = kept.filter(|(key, _)| !key.contains("huggingface"));
    let metadata = Vec::from_iter(kept.chain(listed.iter().map(|(key, it)| (*key, it))));
    let mut read = |name| content.tensor(&mut file, name, &Device::Cpu).unwrap();
    let tensors = Vec::from_iter(content.tensor_infos.keys().map(|it| (it, read(it))));
    let tensors = Vec::from_iter(tensors.iter().map(|(name, it)| (name.as_str(), it)));
    gguf_file::write(&mut File::create(to).unwrap(), &metadata, &tensors).unwrap();
}
