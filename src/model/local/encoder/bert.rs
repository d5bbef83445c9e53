//! BERT with mean pooling, from candle's layers. `candle-transformers` has it too, among more than
//! a hundred other models that would all have to be compiled.

use std::path::Path;

use anyhow::{Context, Result};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Module, Tensor};
use candle_nn::{LayerNorm, Linear, VarBuilder, layer_norm, linear, ops};
use serde::Deserialize;

const WORDS: &str = "embeddings.word_embeddings.weight";

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f64,
}

pub struct Bert {
    /// Half of the file is the table of words, of which a need reads a few rows in place.
    file: MmapedSafetensors,
    /// With the embedding of the one token type added.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
    width: usize,
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    mix: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    feed_norm: LayerNorm,
}

impl Bert {
    pub fn load(config: &Path, path: &Path) -> Result<Self> {
        let config: Config = serde_json::from_slice(&std::fs::read(config)?)?;
        // SAFETY: nothing writes to a model in use.
        let map = || unsafe { MmapedSafetensors::new(path) };
        let weights = VarBuilder::from_backend(Box::new(map()?), DType::F32, Device::Cpu);
        let table = |name| weights.get_unchecked(&format!("embeddings.{name}_embeddings.weight"));
        let (width, epsilon) = (config.hidden_size, config.layer_norm_eps);
        let layer = |number| Layer::load(&config, weights.pp("encoder.layer").pp(number));
        let layers = (0..config.num_hidden_layers).map(layer);
        Ok(Self {
            file: map()?,
            positions: table("position")?.broadcast_add(&table("token_type")?.get(0)?)?,
            norm: layer_norm(width, epsilon, weights.pp("embeddings.LayerNorm"))?,
            layers: layers.collect::<Result<_>>()?,
            width,
        })
    }

    /// A unit vector for each text. All have the same number of tokens.
    pub fn vectors(&self, texts: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        let (table, length) = (self.file.get(WORDS)?, texts[0].len());
        let kind = DType::try_from(table.dtype())?;
        let size = self.width * kind.size_in_bytes();
        let row = |token: &u32| table.data().chunks(size).nth(*token as usize);
        let rows: Option<Vec<_>> = texts.iter().copied().flatten().map(row).collect();
        let rows = rows.context("its tokenizer is another model's")?.concat();
        let shape = [texts.len(), length, self.width];
        let words = Tensor::from_raw_buffer(&rows, kind, &shape, &Device::Cpu)?;
        let states =
            (words.to_dtype(DType::F32)?).broadcast_add(&self.positions.narrow(0, 0, length)?)?;
        let mut states = self.norm.forward(&states)?;
        for layer in &self.layers {
            states = layer.forward(&states)?;
        }
        let sums = states.sum(1)?;
        let lengths = sums.sqr()?.sum_keepdim(1)?.sqrt()?;
        Ok(sums.broadcast_div(&lengths)?.to_vec2()?)
    }
}

impl Layer {
    fn load(config: &Config, weights: VarBuilder<'_>) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let square = |name| linear(width, width, weights.pp(name));
        let norm = |name| layer_norm(width, config.layer_norm_eps, weights.pp(name));
        Ok(Self {
            heads: config.num_attention_heads,
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            mix: square("attention.output.dense")?,
            attention_norm: norm("attention.output.LayerNorm")?,
            up: linear(width, inner, weights.pp("intermediate.dense"))?,
            down: linear(inner, width, weights.pp("output.dense"))?,
            feed_norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, states: &Tensor) -> candle_core::Result<Tensor> {
        let (texts, length, _) = states.dims3()?;
        let by_head = |layer: &Linear| {
            let heads = layer
                .forward(states)?
                .reshape((texts, length, self.heads, ()))?;
            heads.transpose(1, 2)?.contiguous()
        };
        let (queries, keys) = (by_head(&self.query)?, by_head(&self.key)?);
        let scores = (queries.matmul(&keys.t()?)? / (keys.dim(3)? as f64).sqrt())?;
        let mixed = ops::softmax_last_dim(&scores)?.matmul(&by_head(&self.value)?)?;
        let mixed = self
            .mix
            .forward(&mixed.transpose(1, 2)?.reshape(states.shape())?)?;
        let states = self.attention_norm.forward(&(mixed + states)?)?;
        let fed = self.down.forward(&self.up.forward(&states)?.gelu_erf()?)?;
        self.feed_norm.forward(&(fed + states)?)
    }
}
