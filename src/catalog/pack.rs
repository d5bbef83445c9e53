//! A one-segment tantivy index as one run of bytes, to embed or to cache, and read in place.
//!
//! The first line lists the files and their sizes, in JSON. Their contents follow.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tantivy::directory::error::{DeleteError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    FileHandle, OwnedBytes, RamDirectory, WatchCallback, WatchHandle, WritePtr,
};
use tantivy::{Directory, Index, TantivyError};

/// Tantivy names a segment at random. A fixed name makes builds reproducible.
const SEGMENT: &str = "00000000000000000000000000000000";
const META: &str = "meta.json";

/// Packs `index`, whose files are in `directory`.
pub fn write(index: &Index, directory: &RamDirectory) -> tantivy::Result<Vec<u8>> {
    let mut meta = serde_json::to_value(index.load_metas()?)?;
    meta["segments"][0]["segment_id"] = SEGMENT.into();
    let mut files = vec![(PathBuf::from(META), serde_json::to_vec(&meta)?)];
    for path in index.directory().list_managed_files() {
        if let Some(extension) = path.extension().filter(|_| path != Path::new(META)) {
            let name = Path::new(SEGMENT).with_extension(extension);
            files.push((name, directory.atomic_read(&path)?));
        }
    }
    files.sort();
    let sizes = Vec::from_iter(files.iter().map(|(name, bytes)| (name, bytes.len())));
    let mut pack = serde_json::to_vec(&sizes)?;
    pack.push(b'\n');
    for (_, bytes) in &files {
        pack.extend(bytes);
    }
    Ok(pack)
}

pub fn read(pack: OwnedBytes) -> tantivy::Result<Index> {
    let header = pack[..]
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    let sizes: Vec<(PathBuf, usize)> = serde_json::from_slice(header)?;
    let mut files = HashMap::new();
    let mut start = header.len() + 1;
    for (name, size) in sizes {
        let end = start.saturating_add(size);
        if end > pack.len() {
            return Err(TantivyError::InternalError("the index is cut short".into()));
        }
        files.insert(name, pack.slice(start..end));
        start = end;
    }
    Index::open(Packed(Arc::new(files)))
}

#[derive(Clone, Debug)]
struct Packed(Arc<HashMap<PathBuf, OwnedBytes>>);

impl Packed {
    fn file(&self, path: &Path) -> Result<OwnedBytes, OpenReadError> {
        let file = self.0.get(path).cloned();
        file.ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))
    }
}

fn read_only() -> io::Error {
    io::ErrorKind::ReadOnlyFilesystem.into()
}

impl Directory for Packed {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        Ok(Arc::new(self.file(path)?))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        Ok(self.file(path)?.to_vec())
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.0.contains_key(path))
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        Err(DeleteError::IoError {
            io_error: Arc::new(read_only()),
            filepath: path.into(),
        })
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Err(OpenWriteError::wrap_io_error(read_only(), path.into()))
    }

    fn atomic_write(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(read_only())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}
