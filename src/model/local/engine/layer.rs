//! One layer of the transformer: attention, then the feed-forward step.

use anyhow::Result;

use super::attention::{Head, attend};
use super::gguf::Gguf;
use super::math::{add, gate, normalise};
use super::matrix::{Input, Matrix};
use super::rope::Turns;
use super::shape::{Family, Shape};

pub struct Layer {
    shape: Shape,
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    /// For queries and for keys.
    head_norms: Option<[Vec<f32>; 2]>,
    output: Matrix,
    feed_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Layer {
    pub fn load(file: &Gguf, shape: Shape, number: usize) -> Result<Self> {
        let name = |part: &str| format!("blk.{number}.{part}.weight");
        let matrix = |part, rows, width| Matrix::new(file.matrix(&name(part), rows, width)?);
        let vector = |part, width| file.vector(&name(part), width);
        let (width, inner, size) = (shape.width, shape.inner_width, shape.head_size);
        Ok(Self {
            shape,
            attention_norm: vector("attn_norm", width)?,
            query: matrix("attn_q", shape.heads * size, width)?,
            key: matrix("attn_k", shape.key_heads * size, width)?,
            value: matrix("attn_v", shape.key_heads * size, width)?,
            head_norms: match shape.family {
                Family::Llama => None,
                Family::Qwen3 => Some([vector("attn_q_norm", size)?, vector("attn_k_norm", size)?]),
            },
            output: matrix("attn_output", width, shape.heads * size)?,
            feed_norm: vector("ffn_norm", width)?,
            gate: matrix("ffn_gate", inner, width)?,
            up: matrix("ffn_up", inner, width)?,
            down: matrix("ffn_down", width, inner)?,
        })
    }

    /// `states` has a row for each token from position `first` on. The heads learn those tokens.
    pub fn attend(
        &self,
        states: &mut [f32],
        heads: &mut [Head],
        first: usize,
        turns: &Turns,
    ) -> Result<()> {
        let shape = &self.shape;
        let normal = self.normalised(states, &self.attention_norm);
        let input = Input::new(&normal, shape.width);
        let (mut queries, mut keys) = (self.query.times(&input)?, self.key.times(&input)?);
        let values = self.value.times(&input)?;
        if let Some([for_queries, for_keys]) = &self.head_norms {
            normalise(&mut queries, for_queries, shape.epsilon);
            normalise(&mut keys, for_keys, shape.epsilon);
        }
        turns.apply(&mut queries);
        turns.apply(&mut keys);
        let pairs = (keys.chunks(shape.head_size)).zip(values.chunks(shape.head_size));
        for (at, (key, value)) in pairs.enumerate() {
            heads[at % shape.key_heads].put(first + at / shape.key_heads, key, value);
        }
        let mixed = attend(heads, shape, first, &queries);
        let mixed = Input::new(&mixed, shape.heads * shape.head_size);
        add(states, &self.output.times(&mixed)?);
        Ok(())
    }

    pub fn feed_forward(&self, states: &mut [f32]) -> Result<()> {
        let normal = self.normalised(states, &self.feed_norm);
        let input = Input::new(&normal, self.shape.width);
        let mut inner = self.up.times(&input)?;
        gate(&mut inner, &self.gate.times(&input)?);
        let inner = Input::new(&inner, self.shape.inner_width);
        add(states, &self.down.times(&inner)?);
        Ok(())
    }

    fn normalised(&self, states: &[f32], weights: &[f32]) -> Vec<f32> {
        let mut normal = states.to_vec();
        normalise(&mut normal, weights, self.shape.epsilon);
        normal
    }
}
