//! Listing a workspace: the stamp of each file, and the names of what is ignored.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{DirEntry, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use nix::libc;
use serde::{Deserialize, Serialize};

use crate::error::shortage;
use crate::workspace::{self, Repository};

/// Past this many files the scan gives up, and only the file tools' changes are known.
pub const MOST_FILES: usize = 500_000;
/// Fewer folders than this are not worth a thread.
const FOLDERS_A_THREAD: usize = 8;
const MOST_THREADS: usize = 8;

/// A path from the workspace.
pub type Name = OsString;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// When the file last changed, in nanoseconds. Unlike its modification time, nobody can set it.
    pub changed: i64,
    pub length: u64,
    pub mode: u32,
    pub inode: u64,
}

impl From<&Metadata> for Stamp {
    fn from(found: &Metadata) -> Self {
        Self {
            changed: found.ctime() * 1_000_000_000 + found.ctime_nsec(),
            length: found.len(),
            mode: found.mode(),
            inode: found.ino(),
        }
    }
}

#[allow(clippy::unnecessary_cast, reason = "a mode is narrower on macOS")]
impl Stamp {
    /// `None` for what is missing, and for a pipe, a socket or a device.
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::from(&path.symlink_metadata().ok()?)).filter(Self::counts)
    }

    pub fn is_file(&self) -> bool {
        self.mode & libc::S_IFMT as u32 == libc::S_IFREG as u32
    }

    pub fn is_folder(&self) -> bool {
        self.mode & libc::S_IFMT as u32 == libc::S_IFDIR as u32
    }

    pub fn is_link(&self) -> bool {
        self.mode & libc::S_IFMT as u32 == libc::S_IFLNK as u32
    }

    fn counts(&self) -> bool {
        self.is_file() || self.is_folder() || self.is_link()
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    /// With the folders.
    pub files: Vec<(Name, Stamp)>,
    /// The outermost of what is ignored.
    pub ignored: Vec<Name>,
}

pub struct Scan<'a> {
    pub root: &'a Path,
    /// Left out without a word.
    pub skipped: &'a [Name],
    /// Ignored, whatever the rules say by now.
    pub ignored: &'a HashSet<Name>,
    pub cancelled: &'a AtomicBool,
}

/// The rules of one `.gitignore`, over those of the folders above.
struct Rules {
    own: Gitignore,
    outer: Option<Arc<Rules>>,
}

type Folder = (Name, Option<Arc<Rules>>);

impl Scan<'_> {
    /// `None` if there are too many files, or it was cancelled.
    pub fn run(&self) -> Option<Listing> {
        let (mut all, mut level) = (
            Listing::default(),
            vec![(Name::new(), inherited(self.root))],
        );
        let seen = AtomicUsize::new(0);
        let goes_on = || !self.cancelled.load(Relaxed) && seen.load(Relaxed) <= MOST_FILES;
        while !level.is_empty() {
            let next = AtomicUsize::new(0);
            let work = || {
                let (mut listing, mut deeper) = (Listing::default(), Vec::new());
                while let Some(folder) = level.get(next.fetch_add(1, Relaxed)).filter(|_| goes_on())
                {
                    seen.fetch_add(self.list(folder, &mut listing, &mut deeper), Relaxed);
                }
                (listing, deeper)
            };
            let threads = match level.len() / FOLDERS_A_THREAD {
                0 => 1,
                wanted => std::thread::available_parallelism()
                    .map_or(1, usize::from)
                    .min(wanted),
            };
            let parts = std::thread::scope(|scope| {
                let others =
                    Vec::from_iter((1..threads.min(MOST_THREADS)).map(|_| scope.spawn(work)));
                let own = Some(work());
                (others.into_iter().map(|it| it.join().ok()).chain([own]))
                    .collect::<Option<Vec<_>>>()
            });
            level.clear();
            for (listing, deeper) in parts? {
                all.files.extend(listing.files);
                all.ignored.extend(listing.ignored);
                level.extend(deeper);
            }
        }
        goes_on().then_some(all)
    }

    /// Says how many names it read, or too many if it had no open file to spare.
    fn list(
        &self,
        (folder, rules): &Folder,
        into: &mut Listing,
        deeper: &mut Vec<Folder>,
    ) -> usize {
        let path = self.root.join(folder);
        let entries = match path.read_dir() {
            // To take it for empty would make its files look new, and undo would remove them.
            Err(cause) if shortage(&cause).is_some() => return MOST_FILES + 1,
            entries => entries.into_iter().flatten().flatten(),
        };
        let entries: Vec<(OsString, DirEntry)> = entries.map(|it| (it.file_name(), it)).collect();
        let has_rules = entries.iter().any(|(name, _)| name == ".gitignore");
        let rules = match has_rules {
            true => layer(&path, &path.join(".gitignore"), rules.clone()),
            false => rules.clone(),
        };
        for (base, entry) in &entries {
            let name = Path::new(folder).join(base).into_os_string();
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if self.skipped.contains(&name) {
                continue;
            }
            if self.ignored.contains(&name)
                || workspace::is_generated_name(base, is_folder.then(|| entry.path()).as_deref())
                || rules
                    .as_ref()
                    .is_some_and(|it| it.ignores(&entry.path(), is_folder))
            {
                into.ignored.push(name);
            } else if let Some(stamp) = entry.metadata().ok().map(|it| Stamp::from(&it)) {
                deeper.extend(is_folder.then(|| (name.clone(), rules.clone())));
                into.files.extend(stamp.counts().then_some((name, stamp)));
            }
        }
        entries.len()
    }
}

impl Rules {
    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        match self.own.matched(path, is_folder) {
            Match::None => (self.outer.as_ref()).is_some_and(|it| it.ignores(path, is_folder)),
            verdict => verdict.is_ignore(),
        }
    }
}

fn layer(base: &Path, file: &Path, outer: Option<Arc<Rules>>) -> Option<Arc<Rules>> {
    let mut builder = GitignoreBuilder::new(base);
    // A pipe of that name would never end.
    if file.is_file() {
        builder.add(file);
    }
    match builder.build().ok().filter(|own| !own.is_empty()) {
        Some(own) => Some(Arc::new(Rules { own, outer })),
        None => outer,
    }
}

/// The rules of the user, of the repository, and of its folders above the workspace.
fn inherited(root: &Path) -> Option<Arc<Rules>> {
    let Repository { top, common, .. } = Repository::around(root)?;
    let general = ignore::gitignore::gitconfig_excludes_path().into_iter();
    let mut files = Vec::from_iter(
        general
            .chain([common.join("info/exclude")])
            .map(|it| (&*top, it)),
    );
    let above = root.ancestors().skip(1).filter(|up| up.starts_with(&top));
    let above: Vec<(&Path, PathBuf)> = above.map(|up| (up, up.join(".gitignore"))).collect();
    files.extend(above.into_iter().rev());
    let rules = (files.iter()).fold(None, |outer, (base, file)| layer(base, file, outer))?;
    // A workspace is often a scratch folder that the repository around it ignores whole.
    let mut folders = root.ancestors().take_while(|up| *up != top);
    (!folders.any(|folder| rules.ignores(folder, true))).then_some(rules)
}
