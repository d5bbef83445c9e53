//! Rotary position embedding: each pair of a head's dimensions turns at its own rate.

use super::shape::{Family, Shape};

pub struct Rope {
    family: Family,
    /// Radians for each position.
    rates: Vec<f32>,
}

/// The sine and cosine for each pair of dimensions, at each position of a run of tokens.
pub struct Turns {
    family: Family,
    pairs: usize,
    angles: Vec<(f32, f32)>,
}

pub fn rates(shape: &Shape) -> impl Iterator<Item = f32> {
    let pairs = shape.head_size / 2;
    (0..pairs).map(move |pair| shape.rope_base.powf(-(pair as f32) / pairs as f32))
}

impl Rope {
    /// Llama 3 has `slowdowns`, which stretch its long waves over a longer window.
    pub fn new(shape: &Shape, slowdowns: Option<Vec<f32>>) -> Self {
        let slowdowns = slowdowns.into_iter().flatten();
        let rates = rates(shape).zip(slowdowns.chain(std::iter::repeat(1.0)));
        Self {
            family: shape.family,
            rates: rates.map(|(rate, slowdown)| rate / slowdown).collect(),
        }
    }

    pub fn at(&self, positions: std::ops::Range<usize>) -> Turns {
        let angles = |at: usize| (self.rates.iter()).map(move |rate| (at as f32 * rate).sin_cos());
        Turns {
            family: self.family,
            pairs: self.rates.len(),
            angles: positions.flat_map(angles).collect(),
        }
    }
}

impl Turns {
    /// `tokens` holds the heads of each token in turn.
    pub fn apply(&self, tokens: &mut [f32]) {
        let width = tokens.len() / (self.angles.len() / self.pairs);
        let turn = |a: &mut f32, b: &mut f32, &(sin, cos): &(f32, f32)| {
            (*a, *b) = (*a * cos - *b * sin, *a * sin + *b * cos);
        };
        for (token, angles) in tokens.chunks_mut(width).zip(self.angles.chunks(self.pairs)) {
            for head in token.chunks_mut(2 * self.pairs) {
                match self.family {
                    Family::Llama => (head.as_chunks_mut().0.iter_mut().zip(angles))
                        .for_each(|([a, b], angle)| turn(a, b, angle)),
                    Family::Qwen3 => {
                        let (front, back) = head.split_at_mut(self.pairs);
                        (front.iter_mut().zip(back).zip(angles))
                            .for_each(|((a, b), angle)| turn(a, b, angle));
                    }
                }
            }
        }
    }
}
