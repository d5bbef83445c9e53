//! Stands for the AVX-512 kernel on other architectures, where candle does every product.

use candle_core::quantized::GgmlDType;

#[derive(Clone, Copy)]
pub enum Kernel {}

pub enum Packed {}

impl Kernel {
    pub fn is_available() -> bool {
        false
    }

    pub fn new(_: GgmlDType, _: usize) -> Option<Self> {
        None
    }

    pub fn pack(self, _: &[f32]) -> Packed {
        match self {}
    }

    pub fn multiply(self, _: &[u8], _: usize, _: &Packed) -> Vec<f32> {
        match self {}
    }
}
