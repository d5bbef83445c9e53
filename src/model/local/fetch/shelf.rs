//! One model's folder in the cache, and the lock that lets one run at a time fill it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::source::Repository;
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::model::Audience;

/// Changes when what is kept, or how it is quantised, changes.
const FORMAT: &str = "1";
const POLL: Duration = Duration::from_millis(100);

pub struct Shelf(pub PathBuf);

impl Shelf {
    pub fn of_repository(cache: &Path, repository: &Repository) -> Self {
        let quantisation = repository.quantisation.as_deref().unwrap_or_default();
        let id = repository.id.to_lowercase();
        let parts = [&id, &repository.revision, quantisation].map(str::as_bytes);
        Self::new(cache, &id.replace('/', "--"), &parts)
    }

    pub fn of_folder(cache: &Path, folder: &Path) -> Self {
        Self::new(cache, "folder", &[folder.as_os_str().as_encoded_bytes()])
    }

    fn new(cache: &Path, label: &str, identity: &[&[u8]]) -> Self {
        let digest = Digest::of_parts(identity.iter().chain([&FORMAT.as_bytes()]));
        let name = format!("{label:.100}-{}", digest.short());
        Self(cache.join("models").join(name))
    }

    /// Waits for any other run that fills this shelf. The system frees the lock of one that dies.
    pub async fn lock(&self, audience: &Audience) -> Result<File> {
        let path = self.0.join("lock");
        let lock = fs::create_dir_all(&self.0).and_then(|()| File::create(&path));
        let lock = lock.map_err(|cause| unwritable(&self.0, cause))?;
        let mut notice = Some("waiting for another run, which is fetching the same model");
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(cause)) => return Err(unwritable(&path, cause)),
                Err(TryLockError::WouldBlock) => notice.take().map_or((), |it| audience.note(it)),
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Frees what was needed only to make `kept`, and what earlier versions left.
    pub fn keep_only(&self, kept: &Path) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if entry.path() != kept && entry.file_name() != "lock" {
                // What stays behind costs only space.
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

pub fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::usage(format!("cannot write to {}: {cause}", path.display()))
        .hint("set OMNIUS_CACHE_DIR to a folder that you can write to, and that has room")
}
