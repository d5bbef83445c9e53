//! A run's own temporary folder, which a resumed run finds again.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::error::{Error, Result};

#[derive(Debug)]
pub struct TempFolder {
    path: PathBuf,
    is_made: bool,
}

impl TempFolder {
    /// Only names it. To make a folder can take a tenth of the time to the first request.
    pub fn of(run: &str) -> Result<Self> {
        let base = std::env::temp_dir();
        let usable = || {
            access(&base, AccessFlags::W_OK | AccessFlags::X_OK)?;
            base.join("").canonicalize()
        };
        let real = usable().map_err(|cause| unusable(&base, cause))?;
        Ok(Self {
            path: real.join(format!("omnius-{run}")),
            is_made: false,
        })
    }

    pub fn make(&mut self) -> Result<()> {
        if !self.is_made {
            make(&self.path).map_err(|cause| unusable(&self.path, cause))?;
            self.is_made = true;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn remove(&self, keep_contents: bool) {
        if self.is_made && fs::remove_dir(&self.path).is_err() && !keep_contents {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        self.remove(true);
    }
}

fn unusable(path: &Path, cause: io::Error) -> Error {
    Error::usage(format!(
        "cannot keep temporary files in {}: {cause}",
        path.display()
    ))
    .hint_for(&cause, "set TMPDIR to a folder that you can write to")
}

fn make(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        // The name can be known beforehand, so another user may have taken it.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            let found = fs::symlink_metadata(path)?;
            if !found.is_dir() || found.uid() != nix::unistd::geteuid().as_raw() {
                return Err(error);
            }
        }
        made => made?,
    }
    Ok(())
}
