//! Whether the user has accepted a project's configuration, exactly as it now stands.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::dirs;
use super::file::Folder;
use crate::digest::Digest;
use crate::error::Result;

pub fn is_granted(workspace: &Path, folder: &Folder) -> Result<bool> {
    let recorded = std::fs::read_to_string(record(workspace)?);
    Ok(recorded.is_ok_and(|digest| digest == content(folder).to_string()))
}

pub fn grant(workspace: &Path, folder: &Folder) -> Result<()> {
    let record = record(workspace)?;
    dirs::create_private(record.parent().unwrap_or(&record))?;
    dirs::write_private(&record, content(folder).to_string().as_bytes())
        .with_context(|| format!("cannot write {}", record.display()))?;
    Ok(())
}

fn record(workspace: &Path) -> Result<PathBuf> {
    let name = Digest::of(workspace.as_os_str().as_encoded_bytes());
    Ok(dirs::state()?.join("trust").join(name.to_string()))
}

fn content(folder: &Folder) -> Digest {
    Digest::of_parts(folder.sources().flat_map(|source| {
        [
            source.path.as_os_str().as_encoded_bytes(),
            source.text.as_bytes(),
        ]
    }))
}
