//! Putting back what a run changed.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::company;
use super::record::{Archive, Change, Limit, Record, Version};
use super::scan::Name;
use crate::config::dirs;
use crate::workspace;

/// What to do with a file that has been edited since the run, or may be another run's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Later {
    Keep,
    Overwrite,
}

pub struct Plan<'a> {
    root: &'a Path,
    archive: &'a Archive,
    record: Record,
    /// In order of name, so a folder comes before what it holds.
    steps: Vec<Step>,
    /// Files that have changed since the run left them.
    pub edited: Vec<String>,
}

struct Step {
    name: Name,
    now: Version,
    then: Version,
}

#[derive(Debug, Default)]
pub struct Undone {
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// With the cause.
    pub failed: Vec<(String, String)>,
    /// The folder that holds what was replaced.
    pub saved: Option<PathBuf>,
}

impl<'a> Plan<'a> {
    /// Changes nothing.
    pub fn new(root: &'a Path, archive: &'a Archive, record: Record, later: Later) -> Self {
        let (mut steps, mut edited) = (Vec::new(), Vec::new());
        let open = |it: &Change| !it.undone && !matches!(it.before, Version::Unkept { .. });
        for (name, change) in record.changes.iter().filter(|(_, change)| open(change)) {
            if later == Later::Keep && record.beyond.contains(&(name.clone(), Limit::Shared)) {
                continue;
            }
            let was_read = change.after.digest().is_some();
            let (now, then) = (
                Version::now(root, Path::new(name), was_read).0,
                change.before,
            );
            let both_folders = matches!(
                [now, change.after],
                [Version::Folder { .. }, Version::Folder { .. }]
            );
            let of_files = change.is_of_a_file() || now.is_file();
            if now != then && now != change.after && of_files && !both_folders {
                edited.push(name.to_string_lossy().into());
                if later == Later::Keep {
                    continue;
                }
            }
            steps.push(Step {
                name: name.clone(),
                now,
                then,
            });
        }
        Self {
            root,
            archive,
            record,
            steps,
            edited,
        }
    }

    /// Nothing is changed unless all that would be replaced has been saved.
    pub fn carry_out(mut self) -> io::Result<Undone> {
        let mut undone = Undone {
            saved: self.save()?,
            ..Undone::default()
        };
        let due = || self.steps.iter().filter(|step| step.now != step.then);
        let paths = Vec::from_iter(due().map(|step| self.root.join(&step.name)));
        company::announce(self.root, self.archive, &paths);
        let mut failed = std::collections::BTreeMap::new();
        for step in due().rev() {
            failed.extend(self.clear(step).err().map(|cause| (&step.name, cause)));
        }
        for step in due() {
            if !failed.contains_key(&step.name) {
                failed.extend(self.put_back(step).err().map(|cause| (&step.name, cause)));
            }
        }
        // A run may have started meanwhile.
        company::announce(self.root, self.archive, &paths);
        for step in &self.steps {
            let shown = step.name.to_string_lossy().into_owned();
            match (failed.get(&step.name), step.then) {
                // A folder that the run made stays for as long as it holds something else.
                (Some(_), Version::Absent) if !step.now.is_file() => continue,
                (Some(cause), _) => {
                    undone.failed.push((shown, cause.to_string()));
                    // What this attempt left is no edit of the user's to the next.
                    let left = Version::now(self.root, Path::new(&step.name), true).0;
                    let change = self.record.changes.entry(step.name.clone());
                    change
                        .and_modify(|it| it.after = if left == step.now { it.after } else { left });
                    continue;
                }
                _ if step.now == step.then => {}
                (_, then) if then.is_file() => undone.restored.push(shown),
                _ if step.now.is_file() => undone.removed.push(shown),
                _ => {}
            }
            self.record
                .changes
                .entry(step.name.clone())
                .and_modify(|it| it.undone = true);
        }
        if !self.steps.is_empty() {
            self.archive.save(&self.record)?;
        }
        Ok(undone)
    }

    fn save(&self) -> io::Result<Option<PathBuf>> {
        let mut replaced = self
            .steps
            .iter()
            .filter(|it| it.now.is_file() && it.now != it.then)
            .peekable();
        if replaced.peek().is_none() {
            return Ok(None);
        }
        let mut folders = (1..).map(|n| self.archive.0.join(format!("replaced-{n}")));
        let folder = folders.find(|it| !it.exists()).unwrap_or_default();
        for step in replaced {
            let (from, to) = (self.root.join(&step.name), folder.join(&step.name));
            let made = dirs::create_private(to.parent().unwrap_or(&folder));
            made.map_err(|error| io::Error::other(error.to_string()))?;
            match from.read_link() {
                Ok(target) => symlink(target, to)?,
                Err(_) => {
                    fs::copy(&from, &to)?;
                    let own = to.metadata()?.permissions().mode() & 0o700;
                    fs::set_permissions(to, Permissions::from_mode(own))?;
                }
            }
        }
        Ok(Some(folder))
    }

    /// Makes way. A file that stays a file is written in place, so that its other names survive.
    fn clear(&self, step: &Step) -> io::Result<()> {
        // What cannot be put back is not taken away.
        self.content(step)?;
        let path = self.root.join(&step.name);
        let in_place = |mode| mode & 0o200 != 0 && !self.record.relinked.contains(&step.name);
        match (step.now, step.then) {
            (Version::Absent, _) | (Version::Folder { .. }, Version::Folder { .. }) => Ok(()),
            (Version::File { mode, .. }, Version::File { .. }) if in_place(mode) => Ok(()),
            (Version::Folder { .. }, _) => fs::remove_dir(path),
            _ => fs::remove_file(path),
        }
    }

    fn put_back(&self, step: &Step) -> io::Result<()> {
        let path = self.root.join(&step.name);
        let folder = path.parent().unwrap_or(self.root);
        if step.then != Version::Absent && workspace::resolve(self.root, folder)? != folder {
            return Err(io::Error::other("a link stands where its folder was"));
        }
        let mode = match step.then {
            Version::Absent | Version::Unkept { .. } => return Ok(()),
            Version::Link { .. } => {
                fs::create_dir_all(folder)?;
                return symlink(OsStr::from_bytes(&self.content(step)?), path);
            }
            // It must stay writable for what goes into it.
            Version::Folder { mode } => fs::create_dir_all(&path).map(|()| mode | 0o700)?,
            Version::File { mode, .. } => {
                workspace::save(&path, &self.content(step)?).map(|()| mode)?
            }
        };
        match path.metadata()?.permissions().mode() & 0o7777 == mode {
            true => Ok(()),
            false => fs::set_permissions(path, Permissions::from_mode(mode)),
        }
    }

    fn content(&self, step: &Step) -> io::Result<Vec<u8>> {
        let kept = step
            .then
            .digest()
            .map_or(Some(Vec::new()), |it| self.archive.get(it));
        kept.ok_or_else(|| io::Error::other("its copy is missing or damaged"))
    }
}
