//! The transformer: tokens go in, and scores for the next token come out.
//!
//! candle reads the formats, runs the threads and multiplies. The layers are written here because
//! its ready-made models can neither rewind their cache nor score several positions in one pass.

mod attention;
pub mod cpu;
pub mod gguf;
#[cfg_attr(target_arch = "x86_64", path = "avx512.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "no_kernel.rs")]
mod kernel;
mod layer;
mod math;
mod matrix;
pub mod rope;
pub mod shape;

use anyhow::{Result, bail, ensure};

use self::attention::Head;
use self::gguf::{Gguf, Stored};
use self::layer::Layer;
use self::matrix::{Input, Matrix};
use self::rope::Rope;
use self::shape::Shape;

pub type Token = u32;

/// The most tokens in one pass. Their numbers should stay in a core's own cache.
const BATCH: usize = 60;

pub struct Engine {
    shape: Shape,
    embeddings: Stored,
    rope: Rope,
    /// Each with the keys and values of `tokens`.
    layers: Vec<(Layer, Vec<Head>)>,
    norm: Vec<f32>,
    output: Matrix,
    tokens: Vec<Token>,
}

impl Engine {
    pub fn load(file: &Gguf, shape: Shape) -> Result<Self> {
        // To leave these out would give nonsense, not an error.
        let mut names = file.content.tensor_infos.keys();
        if let Some(name) = names.find(|name| name.ends_with(".bias") || name.contains("_exps")) {
            bail!("it has biases or experts ({name}), which are not supported");
        }
        let table = |name| file.matrix(name, shape.vocabulary, shape.width);
        let is_tied = file.dimensions("output.weight").is_none();
        let slowdowns = (file.dimensions("rope_freqs.weight"))
            .map(|_| file.vector("rope_freqs.weight", shape.head_size / 2));
        let layer = |number| {
            let layer = Layer::load(file, shape, number)?;
            Ok((layer, vec![Head::default(); shape.key_heads]))
        };
        Ok(Self {
            shape,
            embeddings: table("token_embd.weight")?,
            rope: Rope::new(&shape, slowdowns.transpose()?),
            layers: (0..shape.layers).map(layer).collect::<Result<_>>()?,
            norm: file.vector("output_norm.weight", shape.width)?,
            output: Matrix::new(table(match is_tied {
                true => "token_embd.weight",
                false => "output.weight",
            })?)?,
            tokens: Vec::new(),
        })
    }

    /// How many of these tokens, from the first, need not be read again.
    pub fn known(&self, tokens: &[Token]) -> usize {
        let pairs = self.tokens.iter().zip(tokens);
        pairs.take_while(|(held, given)| held == given).count()
    }

    /// The count of tokens read, the tokens, and each head. Call it right after a prediction.
    pub fn memory(&self) -> Vec<u8> {
        let numbers = [&[self.tokens.len() as u32], &self.tokens[..]].concat();
        let mut bytes = Vec::from_iter(numbers.into_iter().flat_map(u32::to_le_bytes));
        for head in self.layers.iter().flat_map(|(_, heads)| heads) {
            head.write(&mut bytes);
        }
        bytes
    }

    /// Takes up what [`Self::memory`] gave, unless it does not fit this model.
    pub fn recall(&mut self, memory: &[u8]) -> Option<()> {
        let (count, rest) = memory.split_first_chunk()?;
        let (count, shape) = (u32::from_le_bytes(*count) as usize, &self.shape);
        let (tokens, rest) = rest.split_at_checked(count * size_of::<Token>())?;
        let each = Head::bytes_for(count, shape.head_size);
        (count > 0 && rest.len() == each * shape.layers * shape.key_heads).then_some(())?;
        let heads = self.layers.iter_mut().flat_map(|(_, heads)| heads);
        for (head, bytes) in heads.zip(rest.chunks(each)) {
            *head = Head::read(bytes, count, shape.head_size);
        }
        let tokens = tokens.as_chunks().0.iter().copied();
        self.tokens = tokens.map(Token::from_le_bytes).collect();
        Some(())
    }

    /// The scores of what follows each of the last `count` tokens. Only what differs from the
    /// previous call is read. Fails as soon as `is_wanted` is false, and keeps what it had read.
    pub fn predict(
        &mut self,
        tokens: &[Token],
        count: usize,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Vec<Vec<f32>>> {
        let known = self.known(&tokens[..tokens.len() - count]);
        self.tokens.truncate(known);
        let mut states = Vec::new();
        for batch in tokens[known..].chunks(BATCH) {
            states.extend(self.read(batch, is_wanted)?);
            states.drain(..states.len().saturating_sub(count * self.shape.width));
        }
        math::normalise(&mut states, &self.norm, self.shape.epsilon);
        let scores = self.output.times(&Input::new(&states, self.shape.width))?;
        Ok(scores
            .chunks(self.shape.vocabulary)
            .map(Vec::from)
            .collect())
    }

    fn read(&mut self, batch: &[Token], is_wanted: &dyn Fn() -> bool) -> Result<Vec<f32>> {
        let first = self.tokens.len();
        let turns = self.rope.at(first..first + batch.len());
        let mut states = Vec::with_capacity(batch.len() * self.shape.width);
        for token in batch {
            states.extend(self.embeddings.row(*token as usize)?);
        }
        for (layer, heads) in &mut self.layers {
            ensure!(is_wanted(), "it was cancelled");
            layer.attend(&mut states, heads, first, &turns)?;
            layer.feed_forward(&mut states)?;
        }
        self.tokens.extend(batch);
        Ok(states)
    }
}
