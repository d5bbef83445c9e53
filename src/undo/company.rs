//! Telling apart the changes of runs that are live in one workspace at once.
//!
//! Each cycle has a file of notes, and a locked seat that says where that is. Before it writes, it
//! notes the paths that it knows of, in its own file and in its neighbours'. A newcomer takes its
//! seat and then reads the neighbours' files, so whichever comes first, it misses none.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::record::{Archive, decode, decode_log, encode};
use super::scan::Name;
use crate::config::dirs;

pub(super) const NOTES: &str = "company";
const SCHEMA: &str = "omnius.seat.v1";

#[derive(Serialize, Deserialize)]
struct Note {
    own: bool,
    claim: Claim,
}

/// By real paths.
#[derive(Clone, Serialize, Deserialize)]
enum Claim {
    Path(Name),
    /// Whatever lies in this workspace.
    Anything(Name),
}

#[derive(Serialize, Deserialize)]
struct Seat {
    root: Name,
    notes: Name,
}

/// A cycle's place among the live ones.
pub(super) struct Company {
    root: PathBuf,
    archive: Archive,
    notes: File,
    _seat: NamedTempFile,
}

impl Company {
    /// Call it before the snapshot.
    pub fn join(root: &Path, archive: &Archive) -> io::Result<Self> {
        let path = archive.0.join(NOTES);
        let _ = fs::remove_file(&path);
        let mut options = File::options();
        let mut notes = options.create(true).append(true).mode(0o600).open(&path)?;
        dirs::create_private(&seats(archive)).map_err(|it| io::Error::other(it.to_string()))?;
        let seat = NamedTempFile::new_in(seats(archive))?;
        seat.as_file().lock()?;
        let own = Seat {
            root: root.into(),
            notes: path.into(),
        };
        seat.as_file().write_all(&encode(SCHEMA, &own)?)?;
        let theirs = neighbours(root, archive).flat_map(|it| decode_log::<Note>(&it));
        let claims = Vec::from_iter(theirs.filter(|note| note.own).map(|note| note.claim));
        notes.write_all(&lines(false, &claims))?;
        Ok(Self {
            root: root.into(),
            archive: archive.clone(),
            notes,
            _seat: seat,
        })
    }

    /// The cycle starts to write.
    pub fn begin(&mut self) -> io::Result<()> {
        self.note(&[Claim::Anything(self.root.clone().into())])
    }

    /// It is about to write to these real paths.
    pub fn claim(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        self.note(&claims(paths))
    }

    fn note(&mut self, claims: &[Claim]) -> io::Result<()> {
        let noted = self.notes.write_all(&lines(true, claims));
        tell(&self.root, &self.archive, claims);
        noted
    }
}

/// Tells the live runs of writes that belong to no cycle.
pub(super) fn announce(root: &Path, archive: &Archive, paths: &[PathBuf]) {
    tell(root, archive, &claims(paths));
}

fn tell(root: &Path, archive: &Archive, claims: &[Claim]) {
    let lines = lines(false, claims);
    for notes in neighbours(root, archive) {
        // It may have just ended.
        let notes = File::options().append(true).open(notes);
        let _ = notes.and_then(|mut notes| notes.write_all(&lines));
    }
}

fn claims(paths: &[PathBuf]) -> Vec<Claim> {
    // No file has a longer path, and each folder on the way is noted.
    let possible = |path: &&PathBuf| path.as_os_str().len() < nix::libc::PATH_MAX as usize;
    Vec::from_iter(
        paths
            .iter()
            .filter(possible)
            .map(|path| Claim::Path(path.into())),
    )
}

fn lines(own: bool, claims: &[Claim]) -> Vec<u8> {
    let notes = claims.iter().cloned().map(|claim| Note { own, claim });
    let line = |note| postcard::to_extend(&note, Vec::new()).unwrap_or_default();
    notes.flat_map(line).collect()
}

fn seats(archive: &Archive) -> PathBuf {
    archive.0.with_file_name("live")
}

/// The notes of the other live cycles whose workspace holds this one, or lies in it.
fn neighbours(root: &Path, archive: &Archive) -> impl Iterator<Item = PathBuf> {
    let entries = seats(archive).read_dir().into_iter().flatten().flatten();
    entries.filter_map(move |entry| {
        let (mut file, mut bytes) = (File::open(entry.path()).ok()?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let seat: Seat = decode(SCHEMA, &bytes).ok()?;
        // A seat is locked before it is written, so this one's process was killed.
        if file.try_lock_shared().is_ok() {
            return fs::remove_file(entry.path()).ok().and(None);
        }
        let (theirs, notes) = (Path::new(&seat.root), PathBuf::from(seat.notes));
        let overlaps = theirs.starts_with(root) || root.starts_with(theirs);
        (overlaps && !notes.starts_with(&archive.0)).then_some(notes)
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Whose {
    Own,
    Another,
    Either,
}

/// What a cycle has heard. A path counts with the folders that lead to it.
#[derive(Default)]
pub(super) struct Claims {
    own: HashSet<PathBuf>,
    theirs: HashSet<PathBuf>,
    /// The workspaces in which others were writing.
    busy: HashSet<PathBuf>,
}

impl Claims {
    pub fn load(archive: &Archive) -> Self {
        let mut all = Self::default();
        for Note { own, claim } in decode_log(&archive.0.join(NOTES)) {
            let set = if own { &mut all.own } else { &mut all.theirs };
            match claim {
                Claim::Path(path) => set.extend(Path::new(&path).ancestors().map(PathBuf::from)),
                Claim::Anything(root) => all.busy.extend((!own).then(|| root.into())),
            }
        }
        all
    }

    pub fn whose(&self, path: &Path, is_folder: bool) -> Whose {
        match (self.own.contains(path), self.theirs.contains(path)) {
            (true, true) if !is_folder => Whose::Either,
            (false, true) => Whose::Another,
            (false, false) if self.busy.iter().any(|root| path.starts_with(root)) => Whose::Either,
            _ => Whose::Own,
        }
    }
}
