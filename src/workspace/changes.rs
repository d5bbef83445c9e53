//! Which files a run changed, by whatever means: one scan before it writes and one when it stops.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use crate::digest::Digest;

/// Past this many files the scan gives up, and only the file tools' changes are known.
const MOST_FILES: usize = 500_000;
/// Content is compared for this many small files, so that one that was put back is not "changed".
const MOST_DIGESTS: usize = 1_000;
const SMALL_BYTES: u64 = 64 * 1024;

/// Walks the files that a person would call the project's: not ignored, and not a tool's cache.
pub fn walk(root: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(root);
    // A workspace is often a scratch folder that the repository around it ignores whole.
    let inherits = root.ancestors().skip(1).any(|up| up.join(".git").exists());
    walk.hidden(false).require_git(false).parents(inherits);
    walk.filter_entry(|entry| !is_generated(entry));
    walk
}

pub(super) fn is_generated(entry: &DirEntry) -> bool {
    const NAMES: [&str; 4] = [".git", ".omnius", "__pycache__", "node_modules"];
    entry.depth() > 0
        && (NAMES.iter().any(|name| entry.file_name() == *name)
            || (entry.file_type().is_some_and(|kind| kind.is_dir())
                && entry.path().join("CACHEDIR.TAG").exists()))
}

/// Whether the path looks like a test, a fixture or a test runner's settings.
pub fn is_test(path: &str) -> bool {
    const WORDS: [&str; 10] = [
        "test", "tests", "testdata", "spec", "specs", "conftest", "pytest", "jest", "vitest",
        "fixtures",
    ];
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    words.any(|word| {
        WORDS.iter().any(|known| word.eq_ignore_ascii_case(known))
            || ["Test", "Tests", "Spec"]
                .iter()
                .any(|end| word.ends_with(end))
    })
}

#[derive(Debug, PartialEq, Eq)]
struct Stamp {
    /// When the file last changed, in nanoseconds. Unlike its modification time, nobody can set it.
    changed: i64,
    length: u64,
    mode: u32,
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            changed: metadata.ctime() * 1_000_000_000 + metadata.ctime_nsec(),
            length: metadata.len(),
            mode: metadata.mode(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Baseline {
    root: PathBuf,
    /// Left out, if it lies within.
    state: PathBuf,
    stamps: HashMap<Box<Path>, Stamp>,
    digests: HashMap<Box<Path>, Digest>,
}

impl Baseline {
    /// `None` if the workspace has too many files.
    pub fn take(root: &Path, state: &Path) -> Option<Self> {
        let mut baseline = Self {
            root: root.into(),
            state: state.into(),
            ..Self::default()
        };
        for (path, metadata) in files(root, state) {
            if baseline.stamps.len() == MOST_FILES {
                return None;
            }
            let small = metadata.is_file() && metadata.len() <= SMALL_BYTES;
            if small && baseline.digests.len() < MOST_DIGESTS {
                let digest = std::fs::read(root.join(&path)).map(Digest::of);
                baseline.digests.extend(digest.map(|d| (path.clone(), d)));
            }
            baseline.stamps.insert(path, (&metadata).into());
        }
        Some(baseline)
    }

    /// The files changed, added or deleted since.
    pub fn changes(&self) -> BTreeSet<String> {
        let mut unseen: std::collections::HashSet<&Path> =
            self.stamps.keys().map(|p| &**p).collect();
        let mut changed = BTreeSet::new();
        for (path, metadata) in files(&self.root, &self.state).take(2 * MOST_FILES) {
            unseen.remove(&*path);
            if self.differs(&path, &metadata) {
                changed.insert(path.to_string_lossy().into());
            }
        }
        // A file that the walk no longer meets may only have come to be ignored.
        let gone = unseen.into_iter().filter(|path| {
            let found = self.root.join(path).symlink_metadata().ok();
            found.is_none_or(|metadata| self.differs(path, &metadata))
        });
        changed.extend(gone.map(|path| path.to_string_lossy().into()));
        changed
    }

    /// The files that had changed since this time, in milliseconds, when the baseline was taken.
    pub fn newer_than(&self, millis: u64) -> impl Iterator<Item = String> {
        (self.stamps.iter())
            .filter(move |(_, stamp)| stamp.changed / 1_000_000 >= millis as i64)
            .map(|(path, _)| path.to_string_lossy().into())
    }

    pub fn knows(&self, path: &str) -> bool {
        self.stamps.contains_key(Path::new(path))
    }

    fn differs(&self, path: &Path, metadata: &Metadata) -> bool {
        let now = Stamp::from(metadata);
        match (self.stamps.get(path), self.digests.get(path)) {
            (Some(then), Some(digest)) if (then.length, then.mode) == (now.length, now.mode) => {
                std::fs::read(self.root.join(path)).map(Digest::of).ok() != Some(*digest)
            }
            (then, _) => then != Some(&now),
        }
    }
}

fn files(root: &Path, state: &Path) -> impl Iterator<Item = (Box<Path>, Metadata)> {
    walk(root).build().flatten().filter_map(move |entry| {
        let metadata = entry.metadata().ok().filter(|found| !found.is_dir())?;
        let path = entry.path();
        (!path.starts_with(state)).then_some((path.strip_prefix(root).ok()?.into(), metadata))
    })
}
