//! The git repository around a workspace, found from its files alone: git is never asked, since a
//! repository's settings can make it run a program.

use std::path::{Path, PathBuf};

/// The paths are real ones.
#[derive(Clone, Debug)]
pub struct Repository {
    /// The folder that holds `.git`.
    pub top: PathBuf,
    /// The git folder of this worktree or submodule.
    pub own: PathBuf,
    /// The one that all worktrees share.
    pub common: PathBuf,
}

impl Repository {
    /// The nearest folder at or above this one that holds `.git`, whatever that leads to.
    pub fn top_of(folder: &Path) -> Option<&Path> {
        folder.ancestors().find(|up| up.join(".git").exists())
    }

    pub fn around(folder: &Path) -> Option<Self> {
        let top = Self::top_of(folder)?;
        let own = follow(&top.join(".git")).unwrap_or(top.join(".git"));
        let common = follow(&own.join("commondir")).unwrap_or(own.clone());
        // A pointer is the repository's word, so it counts only if it leads to a git folder indeed.
        let real = own.join("HEAD").is_file() && common.join("objects").is_dir();
        real.then_some(Self {
            top: top.into(),
            own: own.canonicalize().ok()?,
            common: common.canonicalize().ok()?,
        })
    }

    /// Whether the git folders are this folder's by more than its own word. Whoever could write
    /// here can have made `.git` lead anywhere, so one that lies elsewhere must lead back.
    pub fn is_acknowledged(&self) -> bool {
        let Self { top, own, common } = self;
        let is_top = |path: Option<&Path>| {
            (path.and_then(|it| it.canonicalize().ok())).is_some_and(|real| real == *top)
        };
        let is_worktree = || {
            own.parent() == Some(&common.join("worktrees"))
                && follow(&own.join("gitdir")).is_some_and(|entry| is_top(entry.parent()))
        };
        let is_submodule = || {
            let named = |file| work_tree(&own.join(file)).map(|path| own.join(path));
            own == common && is_top(named("config.worktree").or(named("config")).as_deref())
        };
        (own.starts_with(top) && common.starts_with(top)) || is_worktree() || is_submodule()
    }
}

/// Where a file that holds one path leads.
fn follow(pointer: &Path) -> Option<PathBuf> {
    let text = read(pointer)?;
    let target = text.trim_start_matches("gitdir:").trim();
    Some(pointer.parent()?.join(target))
}

/// The value of `core.worktree`, as git writes it.
fn work_tree(config: &Path) -> Option<String> {
    let text = read(config)?;
    let value = text.lines().rev().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        (key.trim() == "worktree").then_some(value.trim())
    })?;
    let quoted = value.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    let value = quoted.unwrap_or(value);
    Some(value.replace("\\\"", "\"").replace("\\\\", "\\"))
}

/// Nothing for a pipe, which would never end.
fn read(file: &Path) -> Option<String> {
    file.is_file().then(|| std::fs::read_to_string(file).ok())?
}
