//! The element-wise steps of a transformer, written so that the compiler vectorises them.

use std::f32::consts::{LN_2, LOG2_E};

use super::cpu::vectorised;

/// `e^x` to six digits. The standard one is a library call, which cannot be vectorised.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    const TAYLOR: [f32; 6] = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    // Further down, products with the result would be subnormal numbers, which are slow.
    let x = x.clamp(-60.0, 60.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-LN_2, x);
    let mut series = 1.0_f32 / 720.0;
    for term in TAYLOR {
        series = series.mul_add(rest, term);
    }
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

/// Folds in sixteen independent lanes, since the compiler may not reorder float arithmetic.
#[inline(always)]
fn fold(values: &[f32], start: f32, step: impl Fn(f32, f32) -> f32) -> [f32; 16] {
    let mut lanes = [start; 16];
    let (whole, rest) = values.as_chunks::<16>();
    for chunk in whole {
        for i in 0..16 {
            lanes[i] = step(lanes[i], chunk[i]);
        }
    }
    for (lane, value) in lanes.iter_mut().zip(rest) {
        *lane = step(*lane, *value);
    }
    lanes
}

#[inline(always)]
pub fn softmax(scores: &mut [f32]) {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let most = fold(scores, f32::MIN, larger);
    let most = most.into_iter().fold(f32::MIN, larger);
    for score in scores.iter_mut() {
        *score = exp(*score - most);
    }
    let share = 1.0 / fold(scores, 0.0, |a, b| a + b).iter().sum::<f32>();
    for score in scores {
        *score *= share;
    }
}

/// Scales each row, which is as long as `weights`, to a root mean square of one, and weighs it.
pub fn normalise(rows: &mut [f32], weights: &[f32], epsilon: f32) {
    for row in rows.chunks_exact_mut(weights.len()) {
        let squares: f32 = fold(row, 0.0, |sum, x| sum + x * x).iter().sum();
        let scale = 1.0 / (squares / row.len() as f32 + epsilon).sqrt();
        for (x, weight) in row.iter_mut().zip(weights) {
            *x *= scale * weight;
        }
    }
}

/// SwiGLU: each value is multiplied by the SiLU of its gate.
pub fn gate(values: &mut [f32], gates: &[f32]) {
    vectorised(
        #[inline(always)]
        || {
            for (value, gate) in values.iter_mut().zip(gates) {
                *value *= gate / (1.0 + exp(-gate));
            }
        },
    );
}

pub fn add(sums: &mut [f32], terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_agrees_with_the_standard_library() {
        for step in -5000..5000 {
            let x = step as f32 / 100.0;
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 2e-6, "at {x}");
        }
    }
}
