//! Where a GGUF file keeps its tokenizer and its chat template.

/// A whole `tokenizer.json`. Files that omnius did not make have lists of tokens instead.
pub const TOKENIZER: &str = "tokenizer.huggingface.json";
pub const TEMPLATE: &str = "tokenizer.chat_template";
/// Beside `TOKENIZER`, the text of the tokens that begin and end a sequence.
pub const FIRST_TOKEN: &str = "tokenizer.huggingface.bos_token";
pub const LAST_TOKEN: &str = "tokenizer.huggingface.eos_token";

pub const NO_TEMPLATE: &str =
    "it has no chat template, so it is not a model that takes instructions";
