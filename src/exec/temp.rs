//! A run's own temporary folder, which a resumed run finds again.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

#[derive(Debug)]
pub struct TempFolder(PathBuf);

impl TempFolder {
    pub fn of(run: &str) -> Result<Self> {
        let path = std::env::temp_dir().join(format!("omnius-{run}"));
        make(&path).map(Self).map_err(|cause| {
            Error::usage(format!("cannot make {}: {cause}", path.display()))
                .hint_for(&cause, "set TMPDIR to a folder that you can write to")
        })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn remove(&self, keep_contents: bool) {
        if fs::remove_dir(&self.0).is_err() && !keep_contents {
            let _ = fs::remove_dir_all(&self.0);
        }
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        self.remove(true);
    }
}

fn make(path: &Path) -> io::Result<PathBuf> {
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
    path.canonicalize()
}
