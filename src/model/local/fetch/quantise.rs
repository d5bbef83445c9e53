//! Turning safetensors into one GGUF file, with the mix of formats that is known as Q4_K_M.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};

use super::checkpoint::Checkpoint;
use super::files::is_weights;
use crate::model::local::engine::cpu::for_each;
use crate::model::local::engine::shape::Family;

/// Four bits harm a model below this many weights, and eight cost it little.
const SMALL_MODEL: usize = 1_000_000_000;
/// Rows in one piece of work.
const ROWS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mix {
    Q4KM,
    Q8,
}

pub struct Plan {
    folder: PathBuf,
    checkpoint: Checkpoint,
    mix: Mix,
    parts: Vec<Part>,
}

/// One tensor, under its two names.
struct Part {
    from: String,
    to: String,
    /// A vector has one dimension.
    dimensions: Vec<usize>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    /// Loses most from rounding, so it gets six bits.
    Sensitive,
    /// Llama's queries and keys. GGUF has the two halves of each head interleaved.
    Interleaved,
}

pub struct Quantised {
    metadata: Vec<(String, Value)>,
    tensors: Vec<(String, QTensor)>,
}

impl Plan {
    /// Needs only the folder's `config.json`.
    pub fn new(folder: &Path, quantisation: Option<&str>) -> Result<Self> {
        let checkpoint = Checkpoint::read(folder)?;
        let parts = parts(&checkpoint);
        let weights = parts.iter().map(Part::count).fold(0, usize::saturating_add);
        let mix = match quantisation {
            None if weights < SMALL_MODEL => Mix::Q8,
            None | Some("q4_k_m") => Mix::Q4KM,
            Some("q8_0") => Mix::Q8,
            Some(other) => bail!("safetensors can be quantised to Q4_K_M or Q8_0, not {other}"),
        };
        Ok(Self {
            folder: folder.into(),
            checkpoint,
            mix,
            parts,
        })
    }

    /// Of the result, in bytes.
    pub fn size(&self) -> u64 {
        let sizes = self.parts.iter().map(|part| part.size(self.mix));
        sizes.fold(0, u64::saturating_add)
    }

    pub fn run(&self, files: &[String], report: &dyn Fn(u64)) -> Result<Quantised> {
        let metadata = self.checkpoint.metadata(&self.folder)?;
        let paths = files.iter().filter(|name| is_weights(name));
        let paths = Vec::from_iter(paths.map(|name| self.folder.join(name)));
        // SAFETY: nothing writes to a model in use.
        let source = unsafe { MmapedSafetensors::multi(&paths) };
        let source = source.context("its weights are damaged")?;
        let (mut tensors, mut done) = (Vec::new(), 0);
        for part in &self.parts {
            let tensor = self.convert(part, &source);
            let tensor = tensor.with_context(|| format!("cannot quantise {}", part.from))?;
            tensors.push((part.to.clone(), tensor));
            done += part.size(self.mix);
            report(done);
        }
        if let Some(slowdowns) = &self.checkpoint.slowdowns {
            let slowdowns = Tensor::new(&slowdowns[..], &Device::Cpu)?;
            let slowdowns = QTensor::quantize(&slowdowns, GgmlDType::F32)?;
            tensors.push(("rope_freqs.weight".into(), slowdowns));
        }
        Ok(Quantised { metadata, tensors })
    }

    fn convert(&self, part: &Part, source: &MmapedSafetensors) -> Result<QTensor> {
        let view = source.get(&part.from)?;
        let (found, expected) = (view.shape(), &part.dimensions);
        ensure!(found == expected, "it is {found:?}, not {expected:?}");
        let (kind, format) = (DType::try_from(view.dtype())?, part.format(self.mix));
        let row_size = part.width() * kind.size_in_bytes();
        let rows = Vec::from_iter(view.data().chunks(row_size));
        let size = self.checkpoint.shape.head_size;
        let row = |at: usize| match part.role {
            Role::Interleaved => rows[at / size * size + at % 2 * (size / 2) + at % size / 2],
            _ => rows[at],
        };
        let rows = Vec::from_iter((0..rows.len()).map(row));
        let round = |rows: &[&[u8]]| -> Result<Vec<u8>> {
            let shape = [rows.len(), part.width()];
            let numbers = Tensor::from_raw_buffer(&rows.concat(), kind, &shape, &Device::Cpu)?;
            Ok(QTensor::quantize(&numbers, format)?.data()?.into_owned())
        };
        let pieces = Vec::from_iter(rows.chunks(ROWS).map(|rows| (rows, OnceLock::new())));
        for_each(pieces.iter(), |(rows, done)| _ = done.set(round(rows)));
        let pieces = pieces.into_iter().filter_map(|(_, done)| done.into_inner());
        let bytes = pieces.collect::<Result<Vec<_>>>()?.concat();
        let dimensions = part.dimensions.clone();
        Ok(qtensor_from_ggml(format, &bytes, dimensions, &Device::Cpu)?)
    }
}

impl Part {
    fn count(&self) -> usize {
        self.dimensions.iter().product()
    }

    fn width(&self) -> usize {
        self.dimensions[self.dimensions.len() - 1]
    }

    /// The smallest format that the mix allows, and whose blocks divide a row.
    fn format(&self, mix: Mix) -> GgmlDType {
        let wanted = match (mix, self.role) {
            _ if self.dimensions.len() == 1 => GgmlDType::F32,
            (Mix::Q8, _) => GgmlDType::Q8_0,
            (Mix::Q4KM, Role::Sensitive) => GgmlDType::Q6K,
            (Mix::Q4KM, _) => GgmlDType::Q4K,
        };
        let divides = |format: &GgmlDType| self.width().is_multiple_of(format.block_size());
        let mut formats = [wanted, GgmlDType::Q8_0].into_iter();
        formats.find(divides).unwrap_or(GgmlDType::F32)
    }

    fn size(&self, mix: Mix) -> u64 {
        let format = self.format(mix);
        (self.count() / format.block_size() * format.type_size()) as u64
    }
}

fn parts(checkpoint: &Checkpoint) -> Vec<Part> {
    use Role::{Interleaved, Plain, Sensitive};
    let shape = &checkpoint.shape;
    let (width, inner, size) = (shape.width, shape.inner_width, shape.head_size);
    let (queries, keys) = (shape.heads * size, shape.key_heads * size);
    let mut parts = Vec::new();
    let mut add = |from: &str, to: &str, dimensions: &[usize], role| {
        parts.push(Part {
            from: format!("{from}.weight"),
            to: format!("{to}.weight"),
            dimensions: dimensions.into(),
            role,
        });
    };
    let table = [shape.vocabulary, width];
    if checkpoint.is_tied {
        add("model.embed_tokens", "token_embd", &table, Sensitive);
    } else {
        add("model.embed_tokens", "token_embd", &table, Plain);
        add("lm_head", "output", &table, Sensitive);
    }
    add("model.norm", "output_norm", &[width], Plain);
    for layer in 0..shape.layers {
        let mut add = |from: &str, to: &str, dimensions: &[usize], role| {
            let from = format!("model.layers.{layer}.{from}");
            add(&from, &format!("blk.{layer}.{to}"), dimensions, role);
        };
        let turned = match shape.family {
            Family::Llama => Interleaved,
            Family::Qwen3 => {
                add("self_attn.q_norm", "attn_q_norm", &[size], Plain);
                add("self_attn.k_norm", "attn_k_norm", &[size], Plain);
                Plain
            }
        };
        // As in llama.cpp: the first and last eighth of the layers, and every third between.
        let eighth = shape.layers / 8;
        let is_outer = layer < eighth || layer >= 7 * shape.layers / 8;
        let favoured = match is_outer || (layer - eighth) % 3 == 2 {
            true => Sensitive,
            false => Plain,
        };
        add("input_layernorm", "attn_norm", &[width], Plain);
        add("self_attn.q_proj", "attn_q", &[queries, width], turned);
        add("self_attn.k_proj", "attn_k", &[keys, width], turned);
        add("self_attn.v_proj", "attn_v", &[keys, width], favoured);
        add("self_attn.o_proj", "attn_output", &[width, queries], Plain);
        add("post_attention_layernorm", "ffn_norm", &[width], Plain);
        add("mlp.gate_proj", "ffn_gate", &[inner, width], Plain);
        add("mlp.up_proj", "ffn_up", &[inner, width], Plain);
        add("mlp.down_proj", "ffn_down", &[width, inner], favoured);
    }
    parts
}

impl Quantised {
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let metadata = Vec::from_iter(self.metadata.iter().map(|(key, it)| (key.as_str(), it)));
        let tensors = Vec::from_iter(self.tensors.iter().map(|(name, it)| (name.as_str(), it)));
        let mut file = BufWriter::new(File::create(path)?);
        gguf_file::write(&mut file, &metadata, &tensors).map_err(io::Error::other)?;
        file.into_inner()?.sync_all()
    }
}
