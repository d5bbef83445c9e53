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
        let follow = |pointer: &Path| {
            let text = (pointer.is_file()).then(|| std::fs::read_to_string(pointer).ok())??;
            let target = text.trim_start_matches("gitdir:").trim();
            Some(pointer.parent()?.join(target))
        };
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
}
