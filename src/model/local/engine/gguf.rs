//! A GGUF file, mapped into memory: its metadata, and its tensors checked against their shapes.

use std::fs::File;
use std::io::Cursor;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use candle_core::Device;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use memmap2::Mmap;

pub struct Gguf {
    pub content: Content,
    map: Arc<Mmap>,
}

/// A tensor as it lies in the file. A vector is a single row.
pub struct Stored {
    pub format: GgmlDType,
    pub rows: usize,
    width: usize,
    map: Arc<Mmap>,
    place: Range<usize>,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: nothing writes to a model in use; the cache replaces its files by renaming.
        let map = unsafe { Mmap::map(&File::open(path)?)? };
        ensure!(map.starts_with(b"GGUF"), "it is not a GGUF file");
        let content = Content::read(&mut Cursor::new(&map[..]))
            .context("its header is damaged, or lists a quantisation that is not supported")?;
        Ok(Self {
            content,
            map: Arc::new(map),
        })
    }

    pub fn size(&self) -> u64 {
        self.map.len() as u64
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        Some(self.content.metadata.get(key)?.to_string().ok()?)
    }

    pub fn float(&self, key: &str) -> Option<f32> {
        self.content.metadata.get(key)?.to_f32().ok()
    }

    pub fn count(&self, key: &str) -> Option<usize> {
        as_count(self.content.metadata.get(key)?)
    }

    pub fn counts(&self, key: &str) -> Vec<usize> {
        match self.content.metadata.get(key) {
            Some(Value::Array(values)) => values.iter().filter_map(as_count).collect(),
            value => value.and_then(as_count).into_iter().collect(),
        }
    }

    pub fn dimensions(&self, name: &str) -> Option<&[usize]> {
        Some(self.content.tensor_infos.get(name)?.shape.dims())
    }

    pub fn matrix(&self, name: &str, rows: usize, width: usize) -> Result<Stored> {
        let info = self.content.tensor_infos.get(name);
        let info = info.with_context(|| format!("it has no tensor {name}"))?;
        let (format, found) = (info.ggml_dtype, info.shape.dims());
        let fits = found == [rows, width] || (rows == 1 && found == [width]);
        ensure!(
            fits && width.is_multiple_of(format.block_size()),
            "its tensor {name} is {found:?}, where [{rows}, {width}] is expected"
        );
        let start = self.content.tensor_data_offset.saturating_add(info.offset) as usize;
        let size = (width / format.block_size() * format.type_size()).saturating_mul(rows);
        let place = start..start.saturating_add(size);
        ensure!(place.end <= self.map.len(), "it is cut short");
        ensure!(start.is_multiple_of(4), "its tensor {name} is misaligned");
        Ok(Stored {
            format,
            rows,
            width,
            map: self.map.clone(),
            place,
        })
    }

    pub fn vector(&self, name: &str, width: usize) -> Result<Vec<f32>> {
        self.matrix(name, 1, width)?.row(0)
    }
}

fn as_count(value: &Value) -> Option<usize> {
    match value {
        Value::I32(signed) => (*signed).try_into().ok(),
        unsigned => unsigned.to_u64().ok()?.try_into().ok(),
    }
}

impl Stored {
    pub fn bytes(&self) -> &[u8] {
        &self.map[self.place.clone()]
    }

    pub fn copy(&self, rows: Range<usize>) -> Result<QTensor> {
        ensure!(rows.end <= self.rows, "there is no row {}", rows.start);
        let size = self.place.len() / self.rows;
        let bytes = &self.bytes()[rows.start * size..rows.end * size];
        let shape = vec![rows.len(), self.width];
        Ok(qtensor_from_ggml(self.format, bytes, shape, &Device::Cpu)?)
    }

    pub fn row(&self, row: usize) -> Result<Vec<f32>> {
        let numbers = self.copy(row..row + 1)?.dequantize(&Device::Cpu)?;
        Ok(numbers.flatten_all()?.to_vec1()?)
    }
}
