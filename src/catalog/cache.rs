//! Indexes of users' catalogs, kept by content.
//!
//! A file is a packed index and a checksum. It appears by rename and never changes, so concurrent
//! runs need no lock: each finds a whole file or builds the same one.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tantivy::Directory;
use tantivy::directory::{MmapDirectory, OwnedBytes};

use crate::digest::Digest;

/// Each edit of a catalog makes a new index, so the oldest have to go.
const KEPT: usize = 32;
/// Also of a file still being written, so that one left by a killed run is pruned in its turn.
const SUFFIX: &str = ".index";

/// The place of one catalog's index.
pub struct Slot {
    folder: PathBuf,
    name: String,
}

impl Slot {
    pub fn new(cache: &Path, content: Digest) -> Self {
        // The format changes with the code that writes it, so no build reads another's index.
        let format = [env!("CATALOG_FORMAT"), tantivy::version_string()].concat();
        Self {
            folder: cache.join("catalogs"),
            name: format!(
                "{}{SUFFIX}",
                Digest::of_parts([format.as_bytes(), content.as_ref()])
            ),
        }
    }

    /// The index, unless it is missing or damaged.
    pub fn load(&self) -> Option<OwnedBytes> {
        let folder = MmapDirectory::open(&self.folder).ok()?;
        let file = folder
            .open_read(self.name.as_ref())
            .ok()?
            .read_bytes()
            .ok()?;
        let (pack, checksum) = file.split_last_chunk()?;
        (*checksum == self.checksum(pack)).then(|| file.slice(0..pack.len()))
    }

    /// Nothing is synced: the checksum catches what a crash leaves half written.
    pub fn store(&self, pack: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::with_suffix_in(SUFFIX, &self.folder)?;
        file.write_all(pack)?;
        file.write_all(&self.checksum(pack))?;
        file.persist(self.folder.join(&self.name))?;
        self.prune()
    }

    /// Covers the name too, so that one catalog's index cannot pass for another's.
    fn checksum(&self, pack: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.name.as_bytes());
        hasher.update(pack);
        hasher.finalize().to_le_bytes()
    }

    fn prune(&self) -> io::Result<()> {
        let files = fs::read_dir(&self.folder)?.flatten();
        let files = files.filter(|file| file.file_name().to_string_lossy().ends_with(SUFFIX));
        let dated =
            |file: fs::DirEntry| Some((file.metadata().ok()?.modified().ok()?, file.path()));
        let mut files = Vec::from_iter(files.filter_map(dated));
        files.sort_by_key(|&(modified, _)| Reverse(modified));
        for (_, path) in files.iter().skip(KEPT) {
            // Another run may have removed it first.
            let _ = fs::remove_file(path);
        }
        Ok(())
    }
}
