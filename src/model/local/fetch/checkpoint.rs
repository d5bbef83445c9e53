//! The JSON files that `transformers` saves beside a model's weights, turned into GGUF's metadata.

use std::f32::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::gguf_file::Value;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::files::{CONFIG, TEMPLATE, TOKENIZER, TOKENIZER_CONFIG};
use crate::model::local::chat::keys;
use crate::model::local::engine::rope;
use crate::model::local::engine::shape::{Family, Shape};

pub struct Checkpoint {
    pub shape: Shape,
    /// Whether the embeddings serve as the output matrix too.
    pub is_tied: bool,
    pub slowdowns: Option<Vec<f32>>,
}

#[derive(Deserialize)]
struct Kind {
    model_type: String,
}

#[derive(Deserialize)]
struct Config {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where newer versions keep the two fields above.
    rope_parameters: Option<Rope>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    quantization_config: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rope {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f32>,
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

#[derive(Default, Deserialize)]
struct TokenizerConfig {
    chat_template: Option<Templates>,
    bos_token: Option<Named>,
    eos_token: Option<Named>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Templates {
    One(String),
    Several(Vec<Variant>),
}

#[derive(Deserialize)]
struct Variant {
    name: String,
    template: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Named {
    Bare(String),
    Described { content: String },
}

impl Checkpoint {
    /// Reads `config.json` alone.
    pub fn read(folder: &Path) -> Result<Self> {
        let family = Family::named(&parse::<Kind>(folder, CONFIG)?.model_type)?;
        let config: Config = parse(folder, CONFIG)?;
        ensure!(
            !config.attention_bias && !config.mlp_bias && config.quantization_config.is_none(),
            "it has biases or is quantised already, which is not supported in safetensors"
        );
        let rope = (config.rope_parameters.or(config.rope_scaling)).unwrap_or_default();
        let heads = config.num_attention_heads;
        let shape = Shape {
            family,
            layers: config.num_hidden_layers,
            width: config.hidden_size,
            inner_width: config.intermediate_size,
            heads,
            key_heads: config.num_key_value_heads.unwrap_or(heads),
            head_size: config.head_dim.unwrap_or(config.hidden_size / heads.max(1)),
            vocabulary: config.vocab_size,
            window: config.max_position_embeddings,
            epsilon: config.rms_norm_eps,
            rope_base: rope.rope_theta.or(config.rope_theta).unwrap_or(10_000.0),
        };
        let shape = shape.checked()?;
        Ok(Self {
            shape,
            is_tied: config.tie_word_embeddings,
            slowdowns: rope.slowdowns(&shape)?,
        })
    }

    /// The shape, the tokenizer and the chat template.
    pub fn metadata(&self, folder: &Path) -> Result<Vec<(String, Value)>> {
        let config: TokenizerConfig = match folder.join(TOKENIZER_CONFIG).exists() {
            true => parse(folder, TOKENIZER_CONFIG)?,
            false => TokenizerConfig::default(),
        };
        let template = read(folder, TEMPLATE).ok().or(match config.chat_template {
            Some(Templates::One(template)) => Some(template),
            Some(Templates::Several(all)) => {
                let default = all.into_iter().find(|it| it.name == "default");
                default.map(|it| it.template)
            }
            None => None,
        });
        let text = |token| match token {
            Some(Named::Bare(content) | Named::Described { content }) => content,
            None => String::new(),
        };
        let texts = [
            (keys::TOKENIZER, read(folder, TOKENIZER)?),
            (keys::TEMPLATE, template.context(keys::NO_TEMPLATE)?),
            (keys::FIRST_TOKEN, text(config.bos_token)),
            (keys::LAST_TOKEN, text(config.eos_token)),
        ];
        let texts = texts.map(|(key, text)| (key.into(), Value::String(text)));
        Ok(self.shape.metadata().into_iter().chain(texts).collect())
    }
}

impl Rope {
    /// Llama 3 slows waves that are long beside its first window by `factor`, leaves the short
    /// ones alone, and blends between the two.
    fn slowdowns(&self, shape: &Shape) -> Result<Option<Vec<f32>>> {
        match self.rope_type.as_deref().or(self.r#type.as_deref()) {
            None | Some("default") => return Ok(None),
            Some("llama3") => {}
            Some(other) => bail!("it scales positions by {other:?}, which is not supported"),
        }
        let slowdown = |rate: f32| {
            let waves = self.original_max_position_embeddings * rate / TAU;
            let span = self.high_freq_factor - self.low_freq_factor;
            let kept = ((waves - self.low_freq_factor) / span).clamp(0.0, 1.0);
            1.0 / ((1.0 - kept) / self.factor + kept)
        };
        Ok(Some(rope::rates(shape).map(slowdown).collect()))
    }
}

fn read(folder: &Path, name: &str) -> Result<String> {
    let bytes = std::fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"))?;
    Ok(crate::text::decode(&bytes).into_owned())
}

fn parse<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    serde_json::from_str(&read(folder, name)?).with_context(|| format!("its {name} is not valid"))
}
