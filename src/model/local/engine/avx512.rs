//! Products with Q4_K and Q6_K weights, read where they lie in the file, on AVX-512 VNNI.
//!
//! candle copies these weights and then repacks the copy, which takes seconds and nearly three
//! times their size. Here a block of 256 weights is unpacked in registers, so that lane `l` of each
//! vector deals with weights `16l..16l + 16`, which share a scale in both formats.

use std::arch::x86_64::*;
use std::array;
use std::mem::transmute;

use candle_core::quantized::GgmlDType;

use super::cpu::for_each;

const BLOCK: usize = 256;
/// Inputs that share one unpacking of the weights. More would not fit in the registers.
const TOGETHER: usize = 6;
/// Rows of weights in one piece of work. They stay in the cache while all inputs pass.
const ROWS: usize = 32;

/// Proof that the processor has the instructions, for weights of one format.
#[derive(Clone, Copy)]
pub struct Kernel {
    is_q6: bool,
}

/// 256 numbers. Each is its lane's `scale` times its byte.
#[derive(Clone, Copy)]
struct Block {
    /// Lane `l` of `bytes[j]` holds numbers `16l + 4j..16l + 4j + 4`.
    bytes: [__m512i; 4],
    scale: __m512,
    /// Of weights, what to subtract from each; of inputs, their sum. The product corrects the result.
    offset: __m512,
}

/// Inputs rounded to eight bits.
pub struct Packed(Vec<Block>);

impl Kernel {
    pub fn is_available() -> bool {
        let is_declined = std::env::var_os("OMNIUS_LOCAL_KERNEL").is_some_and(|it| it == "candle");
        !is_declined
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vnni")
    }

    pub fn new(format: GgmlDType, rows: usize) -> Option<Self> {
        let is_q6 = format == GgmlDType::Q6K;
        let suits = (is_q6 || format == GgmlDType::Q4K) && rows.is_multiple_of(ROWS);
        (suits && Self::is_available()).then_some(Self { is_q6 })
    }

    pub fn pack(self, inputs: &[f32]) -> Packed {
        let blocks = inputs.as_chunks::<BLOCK>().0.iter();
        // SAFETY: `self` proves the features.
        Packed(blocks.map(|block| unsafe { pack(block) }).collect())
    }

    /// For each input of `width` numbers, its product with each row of the weights.
    pub fn multiply(self, weights: &[u8], width: usize, inputs: &Packed) -> Vec<f32> {
        match self.is_q6 {
            true => self.products::<210>(weights.as_chunks().0, width / BLOCK, &inputs.0),
            false => self.products::<144>(weights.as_chunks().0, width / BLOCK, &inputs.0),
        }
    }

    fn products<const SIZE: usize>(
        self,
        weights: &[[u8; SIZE]],
        blocks: usize,
        inputs: &[Block],
    ) -> Vec<f32> {
        let count = inputs.len() / blocks;
        let mut tiles = vec![[0.0; ROWS]; weights.len() / blocks / ROWS * count];
        let pieces = weights.chunks(ROWS * blocks).zip(tiles.chunks_mut(count));
        for_each(pieces, |(weights, tiles)| {
            let groups = inputs.chunks(TOGETHER * blocks);
            for (inputs, tiles) in groups.zip(tiles.chunks_mut(TOGETHER)) {
                let fill = match tiles.len() {
                    1 => fill::<SIZE, 1>,
                    2 => fill::<SIZE, 2>,
                    3 => fill::<SIZE, 3>,
                    4 => fill::<SIZE, 4>,
                    5 => fill::<SIZE, 5>,
                    _ => fill::<SIZE, TOGETHER>,
                };
                // SAFETY: `self` proves the features.
                unsafe { fill(weights, inputs, tiles) }
            }
        });
        let of_input = |input| tiles[input..].iter().step_by(count).copied();
        Vec::from_iter((0..count).flat_map(of_input)).into_flattened()
    }
}

/// Multiplies `ROWS` rows by `N` inputs, two rows at a time.
#[target_feature(enable = "avx512bw,avx512vnni")]
fn fill<const SIZE: usize, const N: usize>(
    weights: &[[u8; SIZE]],
    inputs: &[Block],
    tiles: &mut [[f32; ROWS]],
) {
    let blocks = inputs.len() / N;
    let inputs: [&[Block]; N] = array::from_fn(|n| &inputs[n * blocks..][..blocks]);
    for (pair, rows) in weights.chunks_exact(2 * blocks).enumerate() {
        let (first, second) = rows.split_at(blocks);
        let mut sums = [[_mm512_setzero_ps(); 2]; N];
        for at in 0..blocks {
            // One input is bound by memory, whose own prefetching stops at the end of each page.
            let ahead = rows
                .as_ptr()
                .cast::<i8>()
                .wrapping_add(4096 + 2 * at * SIZE);
            for line in 0..(2 * SIZE).div_ceil(64) {
                _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(64 * line));
            }
            let weights = [unpack(&first[at]), unpack(&second[at])];
            for n in 0..N {
                for row in 0..2 {
                    sums[n][row] = add_product(sums[n][row], &weights[row], &inputs[n][at]);
                }
            }
        }
        for n in 0..N {
            for row in 0..2 {
                tiles[n][2 * pair + row] = _mm512_reduce_add_ps(sums[n][row]);
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx512bw,avx512vnni")]
fn add_product(sum: __m512, weights: &Block, input: &Block) -> __m512 {
    let mut dot = _mm512_setzero_si512();
    for j in 0..4 {
        dot = _mm512_dpbusd_epi32(dot, weights.bytes[j], input.bytes[j]);
    }
    let scale = _mm512_mul_ps(weights.scale, input.scale);
    let sum = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dot), scale, sum);
    _mm512_fnmadd_ps(weights.offset, input.offset, sum)
}

/// A constant vector with the expression's value in each lane.
macro_rules! lanes {
    (|$lane:ident| $value:expr) => {
        const {
            let mut lanes = [0_i32; 16];
            let mut $lane = 0;
            while $lane < 16 {
                lanes[$lane as usize] = $value;
                $lane += 1;
            }
            // SAFETY: both types are 64 plain bytes.
            unsafe { transmute::<[i32; 16], __m512i>(lanes) }
        }
    };
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn unpack<const SIZE: usize>(block: &[u8; SIZE]) -> Block {
    match SIZE {
        144 => unpack_q4(block),
        _ => unpack_q6(block),
    }
}

/// Two half floats, eight scales and eight minimums of six bits, and four runs of 32 bytes. A run
/// has 32 weights in its low nibbles and the next 32 in its high ones.
#[inline]
#[target_feature(enable = "avx512bw")]
fn unpack_q4(block: &[u8]) -> Block {
    let (front, back) = (load(&block[16..]), load(&block[80..]));
    let mut bytes = [_mm512_setzero_si512(); 4];
    for (j, bytes) in (0..).zip(&mut bytes) {
        let from = _mm512_add_epi32(lanes!(|l| l / 4 * 8 + l % 2 * 4), _mm512_set1_epi32(j));
        let both = _mm512_permutex2var_epi32(front, from, back);
        let shifted = _mm512_srlv_epi32(both, lanes!(|l| l / 2 % 2 * 4));
        *bytes = _mm512_and_si512(shifted, _mm512_set1_epi8(0x0f));
    }
    let word = |at: usize| i32::from_le_bytes(array::from_fn(|i| block[at + i]));
    let (scales, minimums, rest) = (word(4), word(8), word(12));
    let early = |packed: i32| packed & 0x3f3f_3f3f;
    let late = |packed: i32, low: i32| (low & 0x0f0f_0f0f) | (packed >> 2 & 0x3030_3030);
    let small = _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_setr_epi32(
        early(scales),
        early(minimums),
        late(scales, rest),
        late(minimums, rest >> 4),
    )));
    let units = _mm512_cvtph_ps(_mm256_set1_epi32(word(0)));
    let both = _mm512_mul_ps(small, _mm512_permutexvar_ps(lanes!(|l| l / 4 % 2), units));
    Block {
        bytes,
        scale: _mm512_permutexvar_ps(lanes!(|l| l / 8 * 8 + l / 2 % 4), both),
        offset: _mm512_permutexvar_ps(lanes!(|l| l / 8 * 8 + l / 2 % 4 + 4), both),
    }
}

/// 128 bytes of low nibbles, 64 of high bit pairs, sixteen signed scales and a half float. A weight
/// is its six bits less 32.
#[inline]
#[target_feature(enable = "avx512bw")]
fn unpack_q6(block: &[u8]) -> Block {
    let (front, back, pairs) = (load(block), load(&block[64..]), load(&block[128..]));
    let mut bytes = [_mm512_setzero_si512(); 4];
    for (j, bytes) in (0..).zip(&mut bytes) {
        let j = _mm512_set1_epi32(j);
        let from = _mm512_add_epi32(lanes!(|l| l / 8 * 16 + l % 4 * 4), j);
        let low = _mm512_permutex2var_epi32(front, from, back);
        let low = _mm512_srlv_epi32(low, lanes!(|l| l / 4 % 2 * 4));
        let from = _mm512_add_epi32(lanes!(|l| l / 8 * 8 + l % 2 * 4), j);
        let high = _mm512_permutexvar_epi32(from, pairs);
        let high = _mm512_rolv_epi32(high, lanes!(|l| (36 - l / 2 % 4 * 2) % 32));
        *bytes = _mm512_or_si512(
            _mm512_and_si512(low, _mm512_set1_epi8(0x0f)),
            _mm512_and_si512(high, _mm512_set1_epi8(0x30)),
        );
    }
    let half = |at: usize| i64::from_le_bytes(array::from_fn(|i| block[at + i]));
    let scales = _mm512_cvtepi8_epi32(_mm_set_epi64x(half(200), half(192)));
    let unit = _mm256_set1_epi16(i16::from_le_bytes([block[208], block[209]]));
    let scale = _mm512_mul_ps(_mm512_cvtepi32_ps(scales), _mm512_cvtph_ps(unit));
    Block {
        bytes,
        scale,
        offset: _mm512_mul_ps(scale, _mm512_set1_ps(32.0)),
    }
}

#[target_feature(enable = "avx512bw")]
fn pack(numbers: &[f32; BLOCK]) -> Block {
    let mut columns = [_mm512_setzero_ps(); 16];
    let mut most = _mm512_set1_ps(1e-30);
    let starts = lanes!(|l| 16 * l);
    for (i, column) in columns.iter_mut().enumerate() {
        // SAFETY: the last number read is at 15 + 16 * 15, inside the block.
        *column = unsafe { _mm512_i32gather_ps::<4>(starts, numbers[i..].as_ptr()) };
        most = _mm512_max_ps(most, _mm512_abs_ps(*column));
    }
    let inverse = _mm512_div_ps(_mm512_set1_ps(127.0), most);
    let (mut bytes, mut sum) = ([_mm512_setzero_si512(); 4], _mm512_setzero_si512());
    for (i, column) in columns.into_iter().enumerate() {
        let rounded = _mm512_cvtps_epi32(_mm512_mul_ps(column, inverse));
        sum = _mm512_add_epi32(sum, rounded);
        let byte = _mm512_and_si512(rounded, _mm512_set1_epi32(0xff));
        let placed = _mm512_sllv_epi32(byte, _mm512_set1_epi32(i as i32 % 4 * 8));
        bytes[i / 4] = _mm512_or_si512(bytes[i / 4], placed);
    }
    let scale = _mm512_div_ps(most, _mm512_set1_ps(127.0));
    Block {
        bytes,
        scale,
        offset: _mm512_mul_ps(_mm512_cvtepi32_ps(sum), scale),
    }
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn load(bytes: &[u8]) -> __m512i {
    // SAFETY: the slice has the 64 bytes, and the load needs no alignment.
    unsafe { _mm512_loadu_si512(bytes[..64].as_ptr().cast()) }
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::QTensor;
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn products_agree_with_candles_dequantised_weights() -> candle_core::Result<()> {
        let (rows, width) = (2 * ROWS, 2 * BLOCK);
        let mut random = fastrand::Rng::with_seed(1);
        // The sizes vary along a row, so that a scale in the wrong lane shows.
        let mut matrix = |rows: usize| {
            let number = |at: usize| (random.f32() - 0.4) * (1 + at / 16 % 7) as f32;
            Tensor::from_iter((0..rows * width).map(number), &Device::Cpu)?.reshape((rows, width))
        };
        for format in [GgmlDType::Q4K, GgmlDType::Q6K] {
            let Some(kernel) = Kernel::new(format, rows) else {
                continue;
            };
            let weights = QTensor::quantize(&matrix(rows)?, format)?;
            for count in 1..=2 * TOGETHER + 1 {
                let inputs = matrix(count)?;
                let exact = inputs.matmul(&weights.dequantize(&Device::Cpu)?.t()?)?;
                let packed = kernel.pack(&inputs.flatten_all()?.to_vec1()?);
                let found = kernel.multiply(&weights.data()?, width, &packed);
                let found = Tensor::from_vec(found, (count, rows), &Device::Cpu)?;
                let error: f32 = (found - &exact)?.abs()?.max_all()?.to_scalar()?;
                let largest: f32 = exact.abs()?.max_all()?.to_scalar()?;
                assert!(error < largest / 100.0, "{format:?} × {count}: {error}");
            }
        }
        Ok(())
    }
}
