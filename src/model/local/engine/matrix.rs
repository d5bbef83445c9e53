//! A matrix of weights, multiplied by the quickest means that its format and the processor allow.

use std::cell::OnceCell;

use anyhow::Result;
use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Tensor};

use super::gguf::Stored;
use super::kernel::{Kernel, Packed};

pub enum Matrix {
    InPlace(Kernel, Stored),
    Candle(QMatMul),
}

/// A row of numbers for each token. Matrices that take the same input share its rounding.
pub struct Input<'a> {
    numbers: &'a [f32],
    width: usize,
    packed: OnceCell<Packed>,
}

impl<'a> Input<'a> {
    pub fn new(numbers: &'a [f32], width: usize) -> Self {
        Self {
            numbers,
            width,
            packed: OnceCell::new(),
        }
    }
}

impl Matrix {
    pub fn new(stored: Stored) -> Result<Self> {
        Ok(match Kernel::new(stored.format, stored.rows) {
            Some(kernel) => Self::InPlace(kernel, stored),
            None => Self::Candle(QMatMul::from_qtensor(stored.copy(0..stored.rows)?)?),
        })
    }

    pub fn times(&self, input: &Input<'_>) -> Result<Vec<f32>> {
        match self {
            Self::InPlace(kernel, stored) => {
                let packed = input.packed.get_or_init(|| kernel.pack(input.numbers));
                Ok(kernel.multiply(stored.bytes(), input.width, packed))
            }
            Self::Candle(matrix) => {
                let shape = (input.numbers.len() / input.width, input.width);
                let input = Tensor::from_slice(input.numbers, shape, &Device::Cpu)?;
                Ok(matrix.forward(&input)?.flatten_all()?.to_vec1()?)
            }
        }
    }
}
