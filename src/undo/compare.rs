//! Comparing the workspace with a snapshot, and keeping both versions of what differs.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use super::company::{Claims, Whose};
use super::git::Blobs;
use super::record::{Archive, Limit, Record, Version};
use super::scan::{Listing, Name, Scan, Stamp};
use super::snapshot::{ALL_BYTES, FILE_BYTES, Held, Snapshot, Source, stamp_within};
use crate::workspace::Repository;

/// A file that changed this shortly before a snapshot, in nanoseconds, can change again with no
/// new stamp.
pub(super) const TICK: i64 = 20_000_000;
/// How many names are read in search of a change within one ignored folder, and within all.
const IGNORED_NAMES: (usize, usize) = (2_000, 20_000);

/// What file tools found in files that the snapshot does not hold.
pub type Preserved = BTreeMap<Name, Version>;

pub struct Comparison<'a> {
    pub root: &'a Path,
    pub snapshot: &'a Snapshot,
    pub preserved: &'a Preserved,
    pub archive: &'a Archive,
    /// What changed after this time is the user's.
    pub until: i64,
}

impl Comparison<'_> {
    /// The record of the earlier cycles, with this one added.
    pub fn add_to(&self, mut record: Record) -> io::Result<Record> {
        let table = &self.snapshot.table;
        let scan = Scan {
            root: self.root,
            skipped: &table.skipped,
            ignored: &table.ignored,
            cancelled: &AtomicBool::new(false),
        };
        let listing = table.whole.then(|| scan.run()).flatten();
        if listing.is_none() {
            record.beyond.insert((".".into(), Limit::Unwatched));
        }
        let listing = listing.unwrap_or_default();
        let (mut past, mut room) = (Past::of(self), ALL_BYTES);
        let claims = Claims::load(self.archive);
        for name in self.suspects(&listing) {
            let path = self.root.join(name);
            let stamp = Stamp::at(&path);
            let is_folder = stamp.is_some_and(|it| it.is_folder());
            let is_later = stamp.is_some_and(|it| it.changed > self.until) && !is_folder;
            let whose = claims.whose(&path, is_folder);
            if is_later || whose == Whose::Another {
                continue;
            }
            let edited = self.preserved.contains_key(name);
            let (after, new) = Version::now(self.root, Path::new(name), edited);
            let (before, old) = past.version(name, stamp);
            if before == after {
                continue;
            }
            if let Some((digest, content)) = before.digest().zip(old) {
                self.archive.put(digest, &content)?;
            }
            // Only a diff needs the new content.
            let new = new.filter(|new| room > 0 && new.len() as u64 <= FILE_BYTES);
            if let Some((digest, content)) = after.digest().zip(new) {
                room = room.saturating_sub(content.len() as u64);
                self.archive.put(digest, &content)?;
            }
            if self.is_relinked(name) {
                record.relinked.insert(name.clone());
            }
            if whose == Whose::Either {
                record.beyond.insert((name.clone(), Limit::Shared));
            }
            record.add(name.clone(), before, after);
        }
        let beyond = self.beyond(&listing, &record);
        record.beyond.extend(beyond);
        record.latest = table.taken;
        Ok(record)
    }

    /// Whether the file was made before the snapshot, as far as the file system tells.
    pub fn predates(&self, path: &Path) -> bool {
        let born = path
            .symlink_metadata()
            .and_then(|found| found.created())
            .ok();
        let born = born.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
        born.is_some_and(|born| (born.as_nanos() as i64) < self.snapshot.table.taken - TICK)
    }

    /// Whether the name has become a hard link to another file.
    fn is_relinked(&self, name: &Name) -> bool {
        let held = self.snapshot.table.files.get(name);
        let now = self.root.join(name).symlink_metadata().ok();
        (held.zip(now)).is_some_and(|(held, now)| {
            now.is_file() && now.nlink() > 1 && now.ino() != held.stamp.inode
        })
    }

    /// The names that may have changed, by their stamps.
    fn suspects<'a>(&'a self, listing: &'a Listing) -> HashSet<&'a Name> {
        let table = &self.snapshot.table;
        let differs = |held: &Held, now: &Stamp| {
            let fresh = held.stamp.changed > table.taken - TICK && held.source != Source::Nowhere;
            !(held.stamp.is_folder() && now.is_folder()) && (held.stamp != *now || fresh)
        };
        let (mut suspects, mut met) = (HashSet::from_iter(self.preserved.keys()), 0);
        for (name, stamp) in &listing.files {
            let held = table.files.get(name);
            met += usize::from(held.is_some());
            if held.is_none_or(|held| differs(held, stamp)) {
                suspects.insert(name);
            }
        }
        if met < table.files.len() {
            // What the scan no longer meets may only have come to be ignored.
            let listed: HashSet<&Name> = listing.files.iter().map(|(name, _)| name).collect();
            let unmet = table
                .files
                .iter()
                .filter(|(name, _)| !listed.contains(name));
            let gone = unmet.filter(|(name, held)| {
                stamp_within(self.root, Path::new(name)).is_none_or(|now| differs(held, &now))
            });
            suspects.extend(gone.map(|(name, _)| name));
        }
        suspects
    }

    fn beyond(&self, listing: &Listing, record: &Record) -> Vec<(Name, Limit)> {
        let table = &self.snapshot.table;
        let during = |stamp: Stamp| stamp.changed > table.taken && stamp.changed <= self.until;
        let moved = |git: &Path| Stamp::at(&git.join("logs/HEAD")).is_some_and(during);
        let accounted: HashSet<&Path> = record
            .changes
            .keys()
            .flat_map(|it| Path::new(it).ancestors())
            .collect();
        let mut left = IGNORED_NAMES.1;
        let mut touched = |name: &Name| {
            let (mut paths, mut most) = (vec![self.root.join(name)], IGNORED_NAMES.0.min(left));
            while let Some(path) = paths.pop() {
                let known = accounted.contains(path.strip_prefix(self.root).unwrap_or(&path));
                match Stamp::at(&path) {
                    Some(stamp) if during(stamp) && !known => return true,
                    Some(stamp) if stamp.is_folder() => {
                        let entries = path.read_dir().into_iter().flatten().flatten().take(most);
                        let before = paths.len();
                        paths.extend(entries.map(|entry| entry.path()));
                        (most, left) =
                            (most - (paths.len() - before), left - (paths.len() - before));
                    }
                    _ => {}
                }
            }
            false
        };
        let now: HashSet<&Name> = listing.ignored.iter().collect();
        let gone = table
            .ignored
            .iter()
            .filter(|name| table.whole && !now.contains(name));
        let gone = gone.filter(|name| self.root.join(name).symlink_metadata().is_err());
        let changed = listing
            .ignored
            .iter()
            .filter(|name| match Path::new(name).file_name() {
                Some(base) if base == ".omnius" => false,
                Some(base) if base == ".git" => !table.ignored.contains(*name),
                _ => touched(name),
            });
        let ignored = changed
            .chain(gone)
            .filter(|name| !record.changes.contains_key(*name));
        let history = match Repository::around(self.root) {
            Some(repository) => moved(&repository.own).then_some(Limit::History),
            None => table.in_repository.then_some(Limit::NotKept),
        };
        let history = history.map(|limit| (".git".into(), limit));
        ignored
            .map(|name| (name.clone(), Limit::Ignored))
            .chain(history)
            .collect()
    }
}

/// What each name held when the snapshot was taken.
struct Past<'a> {
    comparison: &'a Comparison<'a>,
    blobs: Blobs,
    by_inode: OnceCell<HashMap<u64, &'a Held>>,
}

impl<'a> Past<'a> {
    fn of(comparison: &'a Comparison<'a>) -> Self {
        Self {
            comparison,
            blobs: Blobs::of(comparison.root),
            by_inode: OnceCell::new(),
        }
    }

    /// With the content, unless the archive has it already.
    fn version(&mut self, name: &Name, now: Option<Stamp>) -> (Version, Option<Vec<u8>>) {
        let snapshot = self.comparison.snapshot;
        if let Some(version) = self.comparison.preserved.get(name) {
            return (*version, None);
        }
        if let Some(held) = snapshot.table.files.get(name) {
            let content = snapshot.content(held, &mut self.blobs);
            return (Version::of(&held.stamp, content.as_deref()), content);
        }
        match now.filter(|now| self.is_only_copy(name, now)) {
            Some(Stamp { length, .. }) => (Version::Unkept { changed: 0, length }, None),
            None => (Version::Absent, None),
        }
    }

    /// Whether the file was moved to this new name from one that cannot be put back.
    fn is_only_copy(&mut self, name: &Name, now: &Stamp) -> bool {
        let Comparison { root, snapshot, .. } = *self.comparison;
        if now.is_folder() || !self.comparison.predates(&root.join(name)) {
            return false;
        }
        let files = snapshot.table.files.values();
        let by_inode =
            (self.by_inode).get_or_init(|| files.map(|it| (it.stamp.inode, it)).collect());
        let held = by_inode.get(&now.inode);
        held.is_none_or(|held| snapshot.content(held, &mut self.blobs).is_none())
    }
}
