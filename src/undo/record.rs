//! What is kept of a run's changes: each file's version before and after, and their contents.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::scan::{Name, Stamp};
use super::snapshot::{FILE_BYTES, content_at, stamp_within};
use crate::config::dirs;
use crate::digest::Digest;
use crate::workspace::edit;

const SCHEMA: &str = "omnius.changes.v1";
const QUICKEST: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    Absent,
    Folder {
        mode: u32,
    },
    File {
        content: Digest,
        mode: u32,
    },
    Link {
        target: Digest,
    },
    /// Its content is not known.
    Unkept {
        changed: i64,
        length: u64,
    },
}

impl Version {
    pub fn of(stamp: &Stamp, content: Option<&[u8]>) -> Self {
        let (mode, changed, length) = (stamp.mode & 0o7777, stamp.changed, stamp.length);
        match content.map(Digest::of) {
            _ if stamp.is_folder() => Self::Folder { mode },
            Some(target) if stamp.is_link() => Self::Link { target },
            Some(content) => Self::File { content, mode },
            None => Self::Unkept { changed, length },
        }
    }

    /// What has this name now, and its content. What a file tool changes is worth keeping at any
    /// size that it takes, so that is `edited`.
    pub fn now(root: &Path, name: &Path, edited: bool) -> (Self, Option<Vec<u8>>) {
        let most = if edited { edit::MOST_BYTES } else { FILE_BYTES };
        let Some(stamp) = stamp_within(root, name) else {
            return (Self::Absent, None);
        };
        let wanted = !stamp.is_folder() && stamp.length <= most;
        let content = wanted
            .then(|| content_at(&root.join(name), &stamp).ok())
            .flatten();
        (Self::of(&stamp, content.as_deref()), content)
    }

    pub fn digest(&self) -> Option<Digest> {
        match *self {
            Self::File {
                content: digest, ..
            }
            | Self::Link { target: digest } => Some(digest),
            _ => None,
        }
    }

    /// Whether it is something other than a folder.
    pub fn is_file(&self) -> bool {
        !matches!(self, Self::Absent | Self::Folder { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub before: Version,
    pub after: Version,
    /// The user edited it between two cycles that both changed it. `before` is the user's version.
    pub interleaved: bool,
    pub undone: bool,
}

impl Change {
    pub fn is_of_a_file(&self) -> bool {
        self.before.is_file() || self.after.is_file()
    }
}

/// Why something cannot be put back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Ignored,
    NotKept,
    Interleaved,
    History,
    Unwatched,
    Shared,
    Unrecorded,
}

impl Limit {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Ignored => "it is ignored, and a command changed it",
            Self::NotKept => "no copy of it was kept",
            Self::Interleaved => {
                "you edited it while the run was stopped, so what the run did before that stays"
            }
            Self::History => "the run's commits and checkouts stay; see `git reflog`",
            Self::Unwatched => {
                "the workspace has too many files, or too few could be open, to tell which a command changed"
            }
            Self::Shared => "another run was writing at the time, and may have changed it",
            Self::Unrecorded => "some of the run's changes could not be recorded",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub(super) changes: BTreeMap<Name, Change>,
    /// What changed beyond the snapshots.
    pub(super) beyond: BTreeSet<(Name, Limit)>,
    /// When the newest snapshot that it accounts for was taken.
    pub(super) latest: i64,
    /// Spent on taking snapshots and comparing with them.
    pub micros: u64,
    /// The names that the run made into hard links, which must not be written through.
    pub(super) relinked: BTreeSet<Name>,
}

impl Record {
    pub fn changed_files(&self) -> BTreeSet<String> {
        let files = self
            .changes
            .iter()
            .filter(|(_, it)| it.is_of_a_file() && !it.undone);
        files
            .map(|(name, _)| name.to_string_lossy().into())
            .collect()
    }

    /// What undo leaves as it is, and why.
    pub fn limits(&self) -> Vec<(String, Limit)> {
        let own = self
            .changes
            .iter()
            .filter_map(|(name, change)| match change.before {
                Version::Unkept { .. } => Some((name, Limit::NotKept)),
                _ => change.interleaved.then_some((name, Limit::Interleaved)),
            });
        let open = |name| self.changes.get(name).is_some_and(|change| !change.undone);
        let beyond = self.beyond.iter().map(|(name, limit)| (name, *limit));
        let all = own.chain(beyond.filter(|(name, limit)| *limit != Limit::Shared || open(*name)));
        all.map(|(name, limit)| (name.to_string_lossy().into(), limit))
            .collect()
    }

    /// Adds a later cycle's change.
    pub(super) fn add(&mut self, name: Name, before: Version, after: Version) {
        let earlier = self.changes.remove(&name).filter(|change| !change.undone);
        let (before, interleaved) = match earlier {
            Some(earlier) if earlier.after == before => (earlier.before, earlier.interleaved),
            Some(earlier) => (before, earlier.before != before),
            None => (before, false),
        };
        if before != after {
            let undone = false;
            self.changes.insert(
                name,
                Change {
                    before,
                    after,
                    interleaved,
                    undone,
                },
            );
        }
    }
}

/// A run's folder for all of this.
#[derive(Clone, Debug)]
pub struct Archive(pub PathBuf);

impl Archive {
    pub fn has_record(&self) -> bool {
        self.0.join("changes").exists()
    }

    /// Empty for a run that has changed nothing.
    pub fn load(&self) -> io::Result<Record> {
        match std::fs::read(self.0.join("changes")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Record::default()),
            // An older record ends before `relinked`. The zero is an empty set, and is else not read.
            bytes => decode(SCHEMA, &[bytes?, vec![0]].concat()),
        }
    }

    pub(super) fn save(&self, record: &Record) -> io::Result<()> {
        dirs::write_private(&self.0.join("changes"), &encode(SCHEMA, record)?)
    }

    pub(super) fn put(&self, digest: Digest, content: &[u8]) -> io::Result<()> {
        let path = self.0.join(digest.to_string());
        match path.exists() {
            true => Ok(()),
            false => dirs::write_private(
                &path,
                &miniz_oxide::deflate::compress_to_vec(content, QUICKEST),
            ),
        }
    }

    /// `None` if it is missing or damaged.
    pub(super) fn get(&self, digest: Digest) -> Option<Vec<u8>> {
        let packed = std::fs::read(self.0.join(digest.to_string())).ok()?;
        let content = miniz_oxide::inflate::decompress_to_vec(&packed).ok()?;
        (Digest::of(&content) == digest).then_some(content)
    }
}

pub fn encode(schema: &str, value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_extend(value, format!("{schema}\n").into_bytes()).map_err(io::Error::other)
}

/// The whole entries of a file that is appended to. A missing one has none.
pub fn decode_log<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let log = std::fs::read(path).unwrap_or_default();
    let (mut entries, mut rest) = (Vec::new(), &log[..]);
    while let Ok((entry, more)) = postcard::take_from_bytes(rest) {
        entries.push(entry);
        rest = more;
    }
    entries
}

pub fn decode<T: DeserializeOwned>(schema: &str, bytes: &[u8]) -> io::Result<T> {
    let body = bytes.strip_prefix(format!("{schema}\n").as_bytes());
    let body = body.ok_or_else(|| io::Error::other(format!("its schema is not {schema}")))?;
    postcard::from_bytes(body).map_err(|_| io::Error::other("it is damaged"))
}
