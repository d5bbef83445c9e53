//! Where omnius keeps its state, its cache and the user's configuration.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{Error, Result};

/// Journals, keys and trust records.
pub fn state() -> Result<PathBuf> {
    resolve("OMNIUS_STATE_DIR", |base| {
        base.state_dir().unwrap_or_else(|| base.data_dir())
    })
}

/// Whatever can be rebuilt.
pub fn cache() -> Result<PathBuf> {
    resolve("OMNIUS_CACHE_DIR", |base| base.cache_dir())
}

/// The user's `config.toml` and recognisers.
pub fn config() -> Result<PathBuf> {
    resolve("OMNIUS_CONFIG_DIR", |base| base.config_dir())
}

/// Makes a folder of the state, and its parents, for the user's eyes only.
pub fn create_private(folder: &Path) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    let made = builder.recursive(true).mode(0o700).create(folder);
    made.map_err(|cause| unwritable(folder, cause))
}

/// Writes a file of the state whole or not at all, for the user's eyes only.
pub fn write_private(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    std::io::Write::write_all(&mut draft, content)?;
    Ok(draft.persist(path).map(drop)?)
}

/// The error for a place in the state folder that cannot be written before anything has run.
pub fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    Error::usage(format!("cannot write state to {}: {cause}", path.display())).hint_for(
        &cause,
        "set OMNIUS_STATE_DIR to a folder that you can write to",
    )
}

fn resolve(variable: &str, pick: fn(&dyn BaseStrategy) -> PathBuf) -> Result<PathBuf> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::usage(format!("cannot find a folder for omnius's files: {cause}"))
            .hint(format!("set {variable} to a folder"))
    };
    match std::env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(folder) => std::path::absolute(folder).map_err(|e| unusable(&e)),
        None => {
            let base = etcetera::choose_base_strategy().map_err(|e| unusable(&e))?;
            Ok(pick(&base).join("omnius"))
        }
    }
}
