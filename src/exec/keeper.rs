//! Read-only paths that no mount protects, because they do not exist yet or the system denies
//! namespaces. They are noted before each command, and put back after it.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::vouchers::{Voucher, Vouchers};
use crate::config::dirs;
use crate::digest::Digest;

/// The content of a larger file is not held, so a change to it can only be reported.
const MOST_BYTES: u64 = 16 << 20;
/// The host itself writes here, between commands.
const RECEIPTS: &str = ".omnius/adjudications";

pub struct Keeper {
    places: Vec<PathBuf>,
    /// A mount goes when the user replaces its file, as `git config` does.
    mounted: Vec<(PathBuf, Option<Identity>)>,
    /// `None` before the first command.
    noted: Option<BTreeMap<PathBuf, Noted>>,
    vouchers: Vouchers,
}

type Identity = (u64, Option<SystemTime>);

struct Noted {
    found: Metadata,
    /// A file's bytes, or a link's target.
    content: Option<Vec<u8>>,
}

impl Keeper {
    pub fn new(guarded: &[PathBuf], protected: impl Fn(&Path) -> bool, vouchers: Vouchers) -> Self {
        let (mounted, places): (Vec<_>, _) = guarded.iter().cloned().partition(|it| protected(it));
        let identified = |path: PathBuf| (path.clone(), identity(&path));
        Self {
            places,
            mounted: mounted.into_iter().map(identified).collect(),
            noted: None,
            vouchers,
        }
    }

    /// Takes the paths as they are now for the user's, unless a command is still `running`.
    pub fn note(&mut self, running: bool) {
        let replaced = |(path, then): &mut (PathBuf, _)| identity(path) != *then;
        let bare: Vec<PathBuf> = (self.mounted.extract_if(.., replaced))
            .map(|it| it.0)
            .collect();
        self.places.extend(bare.iter().cloned());
        let all = !running || self.noted.is_none();
        let trusted = |path: &Path| {
            let receipt = path.ancestors().any(|up| up.ends_with(RECEIPTS));
            let their_folder = path.ends_with(".omnius");
            all || receipt || their_folder || bare.iter().any(|place| path.starts_with(place))
        };
        let (now, noted) = (scan(&self.places), self.noted.get_or_insert_default());
        noted.retain(|path, _| now.contains_key(path) || !all);
        for (path, found) in now.into_iter().filter(|(path, _)| trusted(path)) {
            if !noted
                .get(&path)
                .is_some_and(|it| same_stamp(&it.found, &found))
            {
                let content = content(&path, &found);
                noted.insert(path, Noted { found, content });
            }
        }
    }

    /// Nothing is destroyed, since the change may have been the user's: it goes to `aside`.
    pub fn restore(&mut self, aside: &Path) -> Vec<(PathBuf, io::Result<()>)> {
        let Some(noted) = &mut self.noted else {
            return Vec::new();
        };
        let differs = |(path, found): &(PathBuf, Metadata)| {
            !noted
                .get(path)
                .is_some_and(|then| then.matches(path, found))
        };
        // All is read before the vouchers are, since another omnius lists a file and then writes it.
        let read = |(path, found): (PathBuf, Metadata)| {
            let digest = found
                .is_file()
                .then(|| fs::File::open(&path).and_then(Digest::of_reader));
            let content = content(&path, &found);
            (path, Noted { found, content }, digest.and_then(Result::ok))
        };
        let suspects = Vec::from_iter(scan(&self.places).into_iter().filter(differs).map(read));
        let vouched = LazyCell::new(|| self.vouchers.load());
        let mut changed = BTreeMap::new();
        // What a folder holds goes before the folder, and comes back after it.
        for (path, now, digest) in suspects.into_iter().rev() {
            let found = &now.found;
            let is_ours = match digest {
                Some(digest) => vouched(Voucher::File(&path, digest)),
                None => {
                    found.is_dir() && !noted.contains_key(&path) && vouched(Voucher::Folder(&path))
                }
            };
            match noted.get(&path) {
                _ if is_ours => _ = noted.insert(path, now),
                _ if found.is_file() && vouched(Voucher::Draft(&path)) => {}
                Some(then) if then.found.is_dir() && found.is_dir() => {
                    _ = changed.insert(path.clone(), fs::set_permissions(path, then.permissions()));
                }
                Some(then) if then.found.is_file() && then.content.is_none() => {
                    _ = changed.insert(path, Err(io::ErrorKind::FileTooLarge.into()));
                }
                _ => _ = changed.insert(path.clone(), set_aside(&path, found, aside)),
            }
        }
        // Without the repository, its settings would be litter.
        let housed = |path: &Path| path.parent().is_some_and(Path::is_dir);
        for (path, then) in noted {
            if path.symlink_metadata().is_err() && housed(path) && !vouched(Voucher::Draft(path)) {
                changed.insert(path.clone(), then.put_back(path));
            }
        }
        let mut outermost = Vec::from_iter(changed);
        outermost.dedup_by(|inner, outer| inner.1.is_ok() && inner.0.starts_with(&outer.0));
        outermost
    }
}

impl Noted {
    fn matches(&self, path: &Path, found: &Metadata) -> bool {
        let same_content = || self.content.is_some() && content(path, found) == self.content;
        // A file that changed only just now can change again within the same tick of the clock.
        let age = found.modified().ok().and_then(|at| at.elapsed().ok());
        let settled = self.content.is_none() || age.is_some_and(|age| age.as_secs() > 1);
        self.found.mode() == found.mode()
            && (found.is_dir() || (settled && same_stamp(&self.found, found)) || same_content())
    }

    fn permissions(&self) -> Permissions {
        Permissions::from_mode(self.found.mode())
    }

    fn put_back(&self, path: &Path) -> io::Result<()> {
        use std::os::unix::ffi::OsStrExt;
        match &self.content {
            None if self.found.is_dir() => fs::create_dir(path)?,
            None => return Err(io::ErrorKind::FileTooLarge.into()),
            Some(target) if self.found.is_symlink() => {
                return symlink(std::ffi::OsStr::from_bytes(target), path);
            }
            Some(bytes) => fs::write(path, bytes)?,
        }
        fs::set_permissions(path, self.permissions())
    }
}

fn identity(path: &Path) -> Option<Identity> {
    let found = path.symlink_metadata().ok()?;
    Some((found.ino(), found.created().ok()))
}

fn same_stamp(a: &Metadata, b: &Metadata) -> bool {
    let stamp = |it: &Metadata| (it.ino(), it.len(), it.ctime(), it.ctime_nsec());
    stamp(a) == stamp(b)
}

fn content(path: &Path, found: &Metadata) -> Option<Vec<u8>> {
    match found.is_symlink() {
        true => Some(path.read_link().ok()?.into_os_string().into_encoded_bytes()),
        false => (found.is_file() && found.len() <= MOST_BYTES).then(|| fs::read(path).ok())?,
    }
}

fn scan(places: &[PathBuf]) -> BTreeMap<PathBuf, Metadata> {
    let (mut left, mut all) = (places.to_vec(), BTreeMap::new());
    while let Some(path) = left.pop() {
        let Ok(found) = path.symlink_metadata() else {
            continue;
        };
        if found.is_dir() {
            left.extend(
                path.read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|it| it.path()),
            );
        }
        all.insert(path, found);
    }
    all
}

fn set_aside(path: &Path, found: &Metadata, aside: &Path) -> io::Result<()> {
    if found.is_dir() {
        return fs::remove_dir(path);
    }
    if let Some(bytes) = content(path, found) {
        let copy = aside.join(path.strip_prefix("/").unwrap_or(path));
        // The guard matters more than the copy.
        let _ = copy.parent().map(dirs::create_private);
        let _ = dirs::write_private(&copy, &bytes);
    }
    fs::remove_file(path)
}
