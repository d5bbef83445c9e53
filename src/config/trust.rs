//! Whether the user has accepted a project's configuration, exactly as it now stands.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::dirs;
use super::file::{Folder, Source};
use crate::digest::Digest;
use crate::error::Result;

pub fn is_granted(workspace: &Path, folder: &Folder) -> Result<bool> {
    holds(workspace, content(folder.sources()))
}

pub fn grant(workspace: &Path, folder: &Folder) -> Result<()> {
    keep(workspace, content(folder.sources()))
}

/// Other programs edit `.mcp.json`, so it has a record of its own, and costs the rest no trust.
pub fn covers(file: &Source) -> Result<bool> {
    holds(&file.path, content([file]))
}

pub fn cover(file: &Source) -> Result<()> {
    keep(&file.path, content([file]))
}

fn holds(place: &Path, content: Digest) -> Result<bool> {
    let recorded = std::fs::read_to_string(record(place)?);
    Ok(recorded.is_ok_and(|digest| digest == content.to_string()))
}

fn keep(place: &Path, content: Digest) -> Result<()> {
    let record = record(place)?;
    dirs::create_private(record.parent().unwrap_or(&record))?;
    dirs::write_private(&record, content.to_string().as_bytes())
        .with_context(|| format!("cannot write {}", record.display()))?;
    Ok(())
}

fn record(place: &Path) -> Result<PathBuf> {
    let name = Digest::of(place.as_os_str().as_encoded_bytes());
    Ok(dirs::state()?.join("trust").join(name.to_string()))
}

fn content<'a>(sources: impl IntoIterator<Item = &'a Source>) -> Digest {
    Digest::of_parts(sources.into_iter().flat_map(|source| {
        [
            source.path.as_os_str().as_encoded_bytes(),
            source.text.as_bytes(),
        ]
    }))
}
