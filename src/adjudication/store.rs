//! Where receipts live: `.omnius/adjudications/<case>/<run>/` in the workspace. Anyone who can
//! commit to the workspace can plant a link there, so no step below it follows one.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat, renameat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::record::{Record, canonical_hash};
use crate::config::dirs;
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::exec::{Voucher, Vouchers};

pub const RECEIPT: &str = "receipt.json";
pub const REPORT: &str = "report.md";
pub const SIGNATURE: &str = "receipt.json.sig";

const ROOT: [&str; 2] = [".omnius", "adjudications"];
const MAX_NAME_CHARS: usize = 80;

/// The folder of one hearing.
pub struct RunFolder {
    handle: OwnedFd,
    path: PathBuf,
    vouchers: Option<Vouchers>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Enough to outlive the process.
    Cached,
    Synced,
}

impl RunFolder {
    pub fn create(workspace: &Path, record: &Record, run: &str) -> Result<Self> {
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let mut path = workspace.to_owned();
        let vouchers = dirs::state()
            .ok()
            .map(|state| Vouchers::of(&state, workspace));
        let mut handle = open(workspace, flags, Mode::empty())
            .map_err(|errno| unwritable(&path, errno.into()))?;
        for name in ROOT.into_iter().chain([case_folder(record).as_str(), run]) {
            path.push(name);
            vouchers
                .iter()
                .for_each(|it| it.add(&[Voucher::Folder(&path)]));
            handle = match mkdirat(&handle, name, Mode::from_bits_truncate(0o777)) {
                Ok(()) | Err(Errno::EEXIST) => {
                    openat(&handle, name, flags | OFlag::O_NOFOLLOW, Mode::empty())
                }
                Err(errno) => Err(errno),
            }
            .map_err(|errno| unwritable(&path, errno.into()))?;
        }
        Ok(Self {
            handle,
            path,
            vouchers,
        })
    }

    /// Replaces a file in one step. Only its owner may read it, since it copies the evidence.
    pub fn write(&self, name: &str, bytes: &[u8], durability: Durability) -> Result<PathBuf> {
        let path = self.path.join(name);
        let draft = format!(".{name}.{:08x}", fastrand::u32(..));
        if let Some(vouchers) = &self.vouchers {
            let file = Voucher::File(&path, Digest::of(bytes));
            vouchers.add(&[Voucher::Draft(&self.path.join(&draft)), file]);
        }
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let replace = || -> io::Result<()> {
            let mut file = File::from(openat(
                &self.handle,
                draft.as_str(),
                flags,
                Mode::S_IRUSR | Mode::S_IWUSR,
            )?);
            file.write_all(bytes)?;
            if durability == Durability::Synced {
                file.sync_all()?;
            }
            Ok(renameat(&self.handle, draft.as_str(), &self.handle, name)?)
        };
        replace().map_err(|cause| {
            let _ = unlinkat(&self.handle, draft.as_str(), UnlinkatFlags::NoRemoveDir);
            unwritable(&path, cause)
        })?;
        Ok(path)
    }

    /// Keeps a receipt that was paid for in the state folder, when it cannot go here.
    pub fn rescue(&self, receipt: &[u8]) -> Option<PathBuf> {
        let folder = dirs::state().ok()?.join("hearings");
        let path = folder.join(self.path.file_name()?).with_extension("json");
        dirs::write_private(&path, receipt).ok().map(|()| path)
    }
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    let shown = path.display();
    match path.is_symlink() {
        true => Error::failed(format!(
            "cannot write a receipt: {shown} is a symbolic link"
        ))
        .hint("receipts never follow a link; remove it, or choose another workspace with -C"),
        false => Error::failed(format!("cannot write a receipt at {shown}: {cause}")).hint_for(
            &cause,
            "receipts go in the workspace; choose one that you can write to with -C",
        ),
    }
}

/// The receipts of earlier hearings under this record's case ID, newest first.
pub fn earlier(workspace: &Path, record: &Record) -> Vec<PathBuf> {
    let folder = workspace
        .join(PathBuf::from_iter(ROOT))
        .join(case_folder(record));
    let runs = folder.read_dir().into_iter().flatten().flatten();
    let mut receipts = Vec::from_iter(runs.map(|run| run.path().join(RECEIPT)));
    receipts.sort_by(|a, b| b.cmp(a));
    receipts
}

/// Every receipt below a folder, in the order of their paths.
pub fn below(folder: &Path) -> Result<Vec<PathBuf>, ignore::Error> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    let mut receipts = Vec::new();
    for entry in walk.build() {
        let path = entry?.into_path();
        if path.ends_with(RECEIPT) {
            receipts.push(path);
        }
    }
    Ok(receipts)
}

/// The case ID if it is a plain file name; otherwise a plain name that no other ID has.
pub fn case_folder(record: &Record) -> String {
    let Some(id) = &record.id else {
        return format!("case-{}", canonical_hash(record).short());
    };
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if id.len() <= MAX_NAME_CHARS
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(plain)
    {
        return id.clone();
    }
    let words = id
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let slug: String = words
        .flat_map(|word| word.chars().chain(['-']))
        .take(MAX_NAME_CHARS / 2)
        .collect();
    slug + &Digest::of(id).short()
}
