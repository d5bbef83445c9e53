//! The tokenizer of a GGUF file that lists its tokens and merges, rebuilt as a `tokenizer.json`.
//!
//! candle has such a reader, but it takes the `llama-bpe` and `smollm` ways of cutting words for
//! GPT-2's, without an error.

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::gguf_file::Value as Metadata;
use serde_json::{Map, Value, json};

use crate::model::local::engine::gguf::Gguf;

const CONTROL: usize = 3;
const USER_DEFINED: usize = 4;
const ENDS: [&str; 3] = ["bos", "eos", "eot"];

/// How Llama 3 and Qwen cut text into words. They differ only in how many digits go together.
fn words(digits: &str) -> Value {
    let contractions = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)";
    let letters = r"[^\r\n\p{L}\p{N}]?\p{L}+";
    let rest = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    let pattern = [contractions, letters, digits, rest].join("|");
    json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false})
}

fn byte_level(cuts_words: bool) -> Value {
    json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": cuts_words})
}

pub fn tokenizer(file: &Gguf) -> Result<Value> {
    let kind = file.text("tokenizer.ggml.model").unwrap_or_default();
    ensure!(
        kind == "gpt2",
        "its tokenizer is of the kind {kind:?}, which can be read only from the model's safetensors"
    );
    let style = file.text("tokenizer.ggml.pre").unwrap_or("default");
    let is_llama3 = matches!(style, "llama3" | "llama-v3" | "llama-bpe" | "smaug-bpe");
    let is_qwen = matches!(style, "qwen2" | "deepseek-r1-qwen");
    let digits = json!({"type": "Digits", "individual_digits": true});
    let steps = match style {
        _ if is_llama3 => vec![words(r"\p{N}{1,3}"), byte_level(false)],
        _ if is_qwen => vec![words(r"\p{N}"), byte_level(false)],
        "smollm" => vec![digits, byte_level(true)],
        "default" | "gpt-2" => vec![byte_level(true)],
        _ => bail!("it cuts words as {style:?} does, which can be read only from its safetensors"),
    };
    let tokens = texts(file, "tokenizer.ggml.tokens")?;
    let ids = (tokens.iter().zip(0..)).map(|(token, id)| ((*token).to_owned(), Value::from(id)));
    let mut tokenizer = json!({
        "added_tokens": added(file, &tokens),
        "normalizer": is_qwen.then(|| json!({"type": "NFC"})),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": byte_level(false),
        "model": {"type": "BPE", "ignore_merges": is_llama3},
    });
    tokenizer["model"]["vocab"] = Map::from_iter(ids).into();
    tokenizer["model"]["merges"] = texts(file, "tokenizer.ggml.merges")?.into();
    Ok(tokenizer)
}

/// The text of the `bos` or the `eos` token.
pub fn token<'a>(file: &'a Gguf, role: &str) -> Option<&'a str> {
    let tokens = file.content.metadata.get("tokenizer.ggml.tokens")?;
    let token = tokens.to_vec().ok()?.get(id_of(file, role)?)?;
    Some(token.to_string().ok()?)
}

fn id_of(file: &Gguf, role: &str) -> Option<usize> {
    file.count(&format!("tokenizer.ggml.{role}_token_id"))
}

fn added(file: &Gguf, tokens: &[&str]) -> Vec<Value> {
    let ends = ENDS.map(|role| id_of(file, role));
    let kinds = file.counts("tokenizer.ggml.token_type");
    let describe = |(id, token): (usize, &&str)| {
        let special = kinds.get(id) == Some(&CONTROL) || ends.contains(&Some(id));
        (special || kinds.get(id) == Some(&USER_DEFINED)).then(|| {
            json!({"id": id, "content": token, "special": special,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
        })
    };
    tokens.iter().enumerate().filter_map(describe).collect()
}

fn texts<'a>(file: &'a Gguf, key: &str) -> Result<Vec<&'a str>> {
    let list = file.content.metadata.get(key);
    let list = list.with_context(|| format!("it has no {key}"))?.to_vec()?;
    let text = |value: &'a Metadata| Ok(value.to_string()?.as_str());
    list.iter().map(text).collect()
}
