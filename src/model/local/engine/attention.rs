//! The keys and values of one layer, and causal attention over them.

use std::array;

use super::cpu::{for_each, vectorised};
use super::math::softmax;
use super::shape::Shape;

/// How many numbers are worked on at once. A head's size must be a multiple of it.
pub const LANES: usize = 32;
/// Queries that share one pass over a head's keys and values.
const TOGETHER: usize = 4;

/// Numbers as bfloat16, which these models are trained in and which a shift turns into `f32`.
type Lanes = [u16; LANES];

#[derive(Clone, Default)]
pub struct Head {
    /// For each run of `LANES` positions, each dimension in turn: scores then need no sum across lanes.
    keys: Vec<Lanes>,
    /// For each position, its dimensions.
    values: Vec<Lanes>,
}

struct Query<'a> {
    vector: &'a [f32],
    /// How many positions it may look at.
    sees: usize,
    result: &'a mut [f32],
}

impl Head {
    /// Sets a position, and forgets all later ones.
    pub fn put(&mut self, position: usize, key: &[f32], value: &[f32]) {
        let start = position / LANES * key.len();
        self.keys.resize(start + key.len(), [0; LANES]);
        for (lanes, x) in self.keys[start..].iter_mut().zip(key) {
            lanes[position % LANES] = narrow(*x);
        }
        let (runs, _) = value.as_chunks::<LANES>();
        self.values.truncate(position * runs.len());
        self.values.extend(runs.iter().map(|run| run.map(narrow)));
    }

    /// How many bytes [`Self::write`] gives for so many positions.
    pub fn bytes_for(positions: usize, size: usize) -> usize {
        (positions.next_multiple_of(LANES) + positions) * size * size_of::<u16>()
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        let numbers = [self.keys.as_flattened(), self.values.as_flattened()];
        bytes.extend(numbers.into_iter().flatten().flat_map(|x| x.to_le_bytes()));
    }

    pub fn read(bytes: &[u8], positions: usize, size: usize) -> Self {
        let (runs, _) = bytes.as_chunks().0.as_chunks::<LANES>();
        let (keys, values) = runs.split_at(positions.div_ceil(LANES) * size);
        let [keys, values] =
            [keys, values].map(|runs| runs.iter().map(|run| run.map(u16::from_le_bytes)).collect());
        Self { keys, values }
    }

    /// The last of the `N` queries sees the most.
    #[inline(always)]
    fn attend<const N: usize>(&self, queries: &mut [Query<'_>]) {
        let (size, seen) = (queries[0].vector.len(), queries[N - 1].sees);
        let vectors: [&[f32]; N] = array::from_fn(|q| &queries[q].vector[..size]);
        let mut weights: [Vec<f32>; N] = array::from_fn(|_| Vec::with_capacity(seen + LANES));
        for keys in self.keys.chunks_exact(size).take(seen.div_ceil(LANES)) {
            let scores = weighted_sums(keys, 1, vectors);
            for (weights, scores) in weights.iter_mut().zip(&scores) {
                weights.extend_from_slice(scores);
            }
        }
        for (weights, query) in weights.iter_mut().zip(queries.iter()) {
            softmax(&mut weights[..query.sees]);
            weights[query.sees..].fill(0.0);
        }
        let weights: [&[f32]; N] = array::from_fn(|q| &weights[q][..seen]);
        for run in 0..size / LANES {
            let sums = weighted_sums(&self.values[run..], size / LANES, weights);
            for (query, sums) in queries.iter_mut().zip(&sums) {
                query.result[run * LANES..][..LANES].copy_from_slice(sums);
            }
        }
    }
}

/// For each list of weights, the weighted sum of every `stride`th row.
#[inline(always)]
fn weighted_sums<const N: usize>(
    rows: &[Lanes],
    stride: usize,
    weights: [&[f32]; N],
) -> [[f32; LANES]; N] {
    let mut sums = [[0.0; LANES]; N];
    for at in 0..weights[0].len() {
        let row = &rows[at * stride];
        for (sums, weights) in sums.iter_mut().zip(weights) {
            let weight = weights[at];
            for lane in 0..LANES {
                sums[lane] = widen(row[lane]).mul_add(weight, sums[lane]);
            }
        }
    }
    sums
}

/// Attends with the queries of the tokens from position `first` on, which the heads already hold.
pub fn attend(heads: &[Head], shape: &Shape, first: usize, queries: &[f32]) -> Vec<f32> {
    let scale = 1.0 / (shape.head_size as f32).sqrt();
    let queries = Vec::from_iter(queries.iter().map(|x| x * scale));
    let mut results = vec![0.0; queries.len()];
    let mut by_head = Vec::from_iter(heads.iter().map(|_| Vec::new()));
    let vectors = queries.chunks_exact(shape.head_size);
    let places = results.chunks_exact_mut(shape.head_size);
    for (at, (vector, result)) in vectors.zip(places).enumerate() {
        by_head[at % shape.heads / (shape.heads / heads.len())].push(Query {
            vector,
            sees: first + at / shape.heads + 1,
            result,
        });
    }
    let groups = (heads.iter().zip(&mut by_head))
        .flat_map(|(head, all)| all.chunks_mut(TOGETHER).map(move |some| (head, some)));
    for_each(groups, |(head, queries)| {
        vectorised(
            #[inline(always)]
            || match queries.len() {
                1 => head.attend::<1>(queries),
                2 => head.attend::<2>(queries),
                3 => head.attend::<3>(queries),
                _ => head.attend::<TOGETHER>(queries),
            },
        );
    });
    results
}

/// Rounds to the nearest, and a tie to even.
fn narrow(x: f32) -> u16 {
    let bits = x.to_bits();
    (bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16) as u16
}

#[inline(always)]
fn widen(x: u16) -> f32 {
    f32::from_bits(u32::from(x) << 16)
}
