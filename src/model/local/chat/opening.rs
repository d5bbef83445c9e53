//! What the model made of the opening that runs share, kept on disk so that the next need not read it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::digest::Digest;
use crate::model::local::engine::Engine;

/// Changes when the layout of an engine's memory does.
const FORMAT: &str = "1";
/// Each token takes a few hundred kilobytes.
pub const MAX_TOKENS: usize = 1024;

/// One file for each model: the engine's memory, and a checksum.
pub struct Opening(PathBuf);

impl Opening {
    pub fn of(model: &Path, cache: &Path) -> Option<Self> {
        let found = model.metadata().ok()?;
        let identity = format!(
            "{FORMAT} {model:?} {} {:?}",
            found.len(),
            found.modified().ok()?
        );
        Some(Self(
            cache.join("openings").join(Digest::of(identity).short()),
        ))
    }

    /// A file that is missing or damaged leaves the engine as it was.
    pub fn restore(&self, engine: &mut Engine) {
        let file = fs::read(&self.0).unwrap_or_default();
        if let Some((memory, checksum)) = file.split_last_chunk()
            && *checksum == crc32fast::hash(memory).to_le_bytes()
        {
            engine.recall(memory);
        }
    }

    /// Only the user can read the file, and it appears whole.
    pub fn save(&self, engine: &Engine) -> io::Result<()> {
        let (folder, memory) = (self.0.with_file_name(""), engine.memory());
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&memory)?;
        file.write_all(&crc32fast::hash(&memory).to_le_bytes())?;
        file.persist(&self.0)?;
        Ok(())
    }
}
