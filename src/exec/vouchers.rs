//! What omnius itself writes in a workspace's `.omnius`, listed first in the state folder, where no
//! command can write. So the keeper of one process can tell another's receipt from a forgery.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::config::dirs;
use crate::digest::Digest;

/// A list is set aside at this size, in place of the one before: some 25,000 hearings.
const MOST_BYTES: u64 = 16 << 20;

/// By real paths.
#[derive(Clone, Copy)]
pub enum Voucher<'a> {
    Folder(&'a Path),
    /// A file that is being written, and is then renamed.
    Draft(&'a Path),
    File(&'a Path, Digest),
}

impl Voucher<'_> {
    fn line(self) -> String {
        let (kind, path) = match self {
            Self::Folder(path) => ("folder".into(), path),
            Self::Draft(path) => ("draft".into(), path),
            Self::File(path, content) => (content.to_string(), path),
        };
        Digest::of_parts([kind.as_bytes(), path.as_os_str().as_encoded_bytes()]).to_string()
    }
}

/// A workspace's list.
pub struct Vouchers(PathBuf);

impl Vouchers {
    pub fn of(state: &Path, workspace: &Path) -> Self {
        let name = Digest::of(workspace.as_os_str().as_encoded_bytes()).short();
        Self(state.join("hearings").join(name))
    }

    /// A hearing needs no state folder, so it goes on if this fails.
    pub fn add(&self, vouchers: &[Voucher]) {
        if self.0.metadata().is_ok_and(|it| it.len() > MOST_BYTES) {
            let _ = fs::rename(&self.0, self.older());
        }
        let _ = self.0.parent().map(dirs::create_private);
        let lines = String::from_iter(vouchers.iter().map(|it| format!("\n{}", it.line())));
        let mut options = File::options();
        let list = options.create(true).append(true).mode(0o600).open(&self.0);
        let _ = list.and_then(|mut list| list.write_all(lines.as_bytes()));
    }

    /// It knows of all that could be seen in the workspace before this call.
    pub(super) fn load(&self) -> impl Fn(Voucher) -> bool + use<> {
        let lists = [&self.0, &self.older()].map(|it| fs::read_to_string(it).unwrap_or_default());
        let lines = lists.iter().flat_map(|list| list.lines().map(String::from));
        let lines: HashSet<String> = lines.collect();
        move |voucher| lines.contains(&voucher.line())
    }

    fn older(&self) -> PathBuf {
        self.0.with_extension("old")
    }
}
