//! A model's family and dimensions, and the names under which GGUF keeps them.

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::gguf_file::Value;

use super::attention::LANES;
use super::gguf::Gguf;
use super::kernel::Kernel;

/// Far above any real dimension, and low enough that no product of three overflows.
const MAX_DIMENSION: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Llama,
    /// Normalises each head's queries and keys, and rotates its halves, not its neighbours.
    Qwen3,
}

impl Family {
    /// GGUF and `config.json` use the same names.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "llama" => Ok(Self::Llama),
            "qwen3" => Ok(Self::Qwen3),
            _ => bail!("its architecture is {name:?}, and only llama and qwen3 are supported"),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Llama => "llama",
            Self::Qwen3 => "qwen3",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub family: Family,
    pub layers: usize,
    pub width: usize,
    /// Of the feed-forward step.
    pub inner_width: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub head_size: usize,
    pub vocabulary: usize,
    /// The longest conversation that it was trained for.
    pub window: usize,
    pub epsilon: f32,
    pub rope_base: f32,
}

impl Shape {
    pub fn read(file: &Gguf) -> Result<Self> {
        let name = file.text("general.architecture").unwrap_or_default();
        let family = Family::named(name)?;
        let scaling = file.text(&format!("{name}.rope.scaling.type"));
        if let Some(scaling) = scaling.filter(|scaling| *scaling != "none") {
            bail!("it scales positions by {scaling:?}, which is not supported");
        }
        let count = |key: &str| {
            let count = file.count(&format!("{name}.{key}"));
            count.with_context(|| format!("it does not state {name}.{key}"))
        };
        let float = |key: &str| file.float(&format!("{name}.{key}"));
        let (width, heads) = (count("embedding_length")?, count("attention.head_count")?);
        let embeddings = file.dimensions("token_embd.weight").unwrap_or_default();
        let shape = Self {
            family,
            layers: count("block_count")?,
            width,
            inner_width: count("feed_forward_length")?,
            heads,
            key_heads: count("attention.head_count_kv").unwrap_or(heads),
            head_size: count("attention.key_length").unwrap_or(width / heads.max(1)),
            vocabulary: embeddings.first().copied().unwrap_or_default(),
            window: count("context_length")?,
            epsilon: float("attention.layer_norm_rms_epsilon").unwrap_or(1e-5),
            rope_base: float("rope.freq_base").unwrap_or(10_000.0),
        };
        shape.checked()
    }

    pub fn metadata(&self) -> Vec<(String, Value)> {
        let name = self.family.name();
        let counts = self.counts().into_iter();
        let counts = counts.chain([("context_length", self.window)]);
        let counts = counts.map(|(key, count)| (key, Value::U32(count as u32)));
        let floats = [
            ("attention.layer_norm_rms_epsilon", Value::F32(self.epsilon)),
            ("rope.freq_base", Value::F32(self.rope_base)),
        ];
        let own = counts.chain(floats);
        let own = own.map(|(key, value)| (format!("{name}.{key}"), value));
        let family = ("general.architecture".into(), Value::String(name.into()));
        own.chain([family]).collect()
    }

    pub fn checked(self) -> Result<Self> {
        for (key, count) in self.counts() {
            ensure!((1..=MAX_DIMENSION).contains(&count), "its {key} is {count}");
        }
        ensure!(
            self.heads.is_multiple_of(self.key_heads) && self.head_size.is_multiple_of(LANES),
            "its {} heads of size {} over {} key heads are not supported",
            self.heads,
            self.head_size,
            self.key_heads
        );
        Ok(self)
    }

    fn counts(&self) -> [(&'static str, usize); 7] {
        [
            ("block_count", self.layers),
            ("embedding_length", self.width),
            ("feed_forward_length", self.inner_width),
            ("attention.head_count", self.heads),
            ("attention.head_count_kv", self.key_heads),
            ("attention.key_length", self.head_size),
            ("vocab_size", self.vocabulary),
        ]
    }

    /// The bytes of keys and values that each token of a conversation takes.
    pub fn memory_per_token(&self) -> u64 {
        (self.layers * self.key_heads * self.head_size) as u64 * 4
    }
}

/// About how much memory a GGUF file of this size takes once it runs.
pub fn memory_for_weights(size: u64) -> u64 {
    const PROGRAM: u64 = 200_000_000;
    // candle keeps a copy of the weights and a larger, repacked one.
    let tenths = if Kernel::is_available() { 10 } else { 25 };
    (size / 10).saturating_mul(tenths).saturating_add(PROGRAM)
}
