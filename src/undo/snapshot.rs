//! The workspace as it was before a cycle wrote to it. Its file holds the copies, then the table
//! of stamps, then where that table starts.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::git::{self, Blobs};
use super::record::{decode, encode};
use super::scan::{Name, Scan, Stamp};
use crate::workspace::Repository;

const SCHEMA: &str = "omnius.snapshot.v1";
/// A larger file is very large: it is not copied.
pub const FILE_BYTES: u64 = 32 << 20;
/// Of all copies together. The smallest files go first.
pub const ALL_BYTES: u64 = 256 << 20;
/// A workspace within both is copied even where git holds it, so that it outlasts its repository.
const SMALL: (usize, u64) = (2_000, 16 << 20);

#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    pub stamp: Stamp,
    pub source: Source,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Nowhere,
    /// Where in the snapshot's file, and how long.
    Copied(u64, u64),
    Blob(Box<[u8]>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Table {
    /// By the file system's clock, in nanoseconds.
    pub taken: i64,
    /// False if there were too many files to list.
    pub whole: bool,
    pub in_repository: bool,
    pub files: HashMap<Name, Held>,
    pub ignored: HashSet<Name>,
    pub skipped: Vec<Name>,
}

#[derive(Debug)]
pub struct Snapshot {
    pub table: Table,
    pub file: File,
}

impl Snapshot {
    pub fn take(
        root: &Path,
        skipped: Vec<Name>,
        path: &Path,
        cancelled: &AtomicBool,
    ) -> io::Result<Self> {
        let mut options = File::options();
        let options = options.read(true).write(true).create(true).truncate(true);
        let file = options.mode(0o600).open(path)?;
        let taken = Stamp::from(&file.metadata()?).changed;
        let scan = Scan {
            root,
            skipped: &skipped,
            ignored: &HashSet::new(),
            cancelled,
        };
        let listing = scan.run();
        let mut table = Table {
            taken,
            whole: listing.is_some(),
            in_repository: Repository::around(root).is_some(),
            skipped,
            ..Table::default()
        };
        if let Some(listing) = listing {
            let source = || Source::Nowhere;
            let held = |(name, stamp)| {
                (
                    name,
                    Held {
                        stamp,
                        source: source(),
                    },
                )
            };
            table.files = listing.files.into_iter().map(held).collect();
            table.ignored = listing.ignored.into_iter().collect();
            table.consult_git(root);
        }
        let mut writer = BufWriter::with_capacity(1 << 16, &file);
        let end = table.copy(root, &mut writer, cancelled)?;
        if cancelled.load(Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        writer.write_all(&encode(SCHEMA, &table)?)?;
        writer.write_all(&end.to_le_bytes())?;
        writer.into_inner()?;
        Ok(Self { table, file })
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, mut start) = (File::open(path)?, [0; 8]);
        let end = file.metadata()?.len().saturating_sub(8);
        file.read_exact_at(&mut start, end)?;
        let start = u64::from_le_bytes(start);
        let table = decode(SCHEMA, &read(&file, start, end.saturating_sub(start))?)?;
        Ok(Self { table, file })
    }

    /// What a file held, or where a link led.
    pub fn content(&self, held: &Held, blobs: &mut Blobs) -> Option<Vec<u8>> {
        match &held.source {
            Source::Nowhere => None,
            Source::Copied(start, length) => read(&self.file, *start, *length).ok(),
            Source::Blob(blob) => blobs.read(blob, held.stamp.length),
        }
    }
}

impl Table {
    pub fn is_ignored(&self, name: &Path) -> bool {
        name.ancestors()
            .any(|up| self.ignored.contains(up.as_os_str()))
    }

    /// Notes which files git holds, and adds those that it tracks although they are ignored.
    fn consult_git(&mut self, root: &Path) -> Option<()> {
        let repository = Repository::around(root)?;
        let within = root.strip_prefix(&repository.top).ok()?;
        git::each_tracked(&repository, |tracked| {
            let Ok(name) = tracked.path.strip_prefix(within) else {
                return;
            };
            let source =
                |stamp: &Stamp| match tracked.vouches_for(stamp) && stamp.length <= FILE_BYTES {
                    true => Source::Blob(tracked.blob.into()),
                    false => Source::Nowhere,
                };
            if let Some(held) = self.files.get_mut(name.as_os_str()) {
                held.source = source(&held.stamp);
            } else if self.is_ignored(name)
                && let Some(stamp) = stamp_within(root, name).filter(|it| !it.is_folder())
            {
                let source = source(&stamp);
                self.files.insert(name.into(), Held { stamp, source });
            }
        })
    }

    /// Says how many bytes it wrote.
    fn copy(
        &mut self,
        root: &Path,
        to: &mut impl Write,
        cancelled: &AtomicBool,
    ) -> io::Result<u64> {
        let fits = |held: &Held| !held.stamp.is_folder() && held.stamp.length <= FILE_BYTES;
        let lengths = self
            .files
            .values()
            .filter(|it| fits(it))
            .map(|it| it.stamp.length);
        let small = self.files.len() <= SMALL.0 && lengths.sum::<u64>() <= SMALL.1;
        let wanted = |held: &Held| fits(held) && (small || held.source == Source::Nowhere);
        let mut files = Vec::from_iter(self.files.iter_mut().filter(|(_, held)| wanted(held)));
        files.sort_by_key(|(_, held)| held.stamp.length);
        let mut end = 0;
        for (name, held) in files {
            if cancelled.load(Relaxed) || end + held.stamp.length > ALL_BYTES {
                break;
            }
            if let Ok(content) = content_at(&root.join(name), &held.stamp) {
                to.write_all(&content)?;
                held.source = Source::Copied(end, content.len() as u64);
                end += content.len() as u64;
            }
        }
        Ok(end)
    }
}

/// The stamp of what has this name, unless a link stands where one of its folders did.
pub fn stamp_within(root: &Path, name: &Path) -> Option<Stamp> {
    let (path, stamp) = (root.join(name), Stamp::at(&root.join(name))?);
    let folder = path.parent()?;
    (folder.canonicalize().ok()? == folder).then_some(stamp)
}

pub fn content_at(path: &Path, stamp: &Stamp) -> io::Result<Vec<u8>> {
    match stamp.is_link() {
        true => Ok(path.read_link()?.into_os_string().into_vec()),
        false => std::fs::read(path),
    }
}

fn read(file: &File, start: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, start).map(|()| bytes)
}
