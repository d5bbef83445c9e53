//! Where tools and checks may write.

use std::path::{Path, PathBuf};

use super::platform::Confinement;
use crate::config::SandboxMode;
use crate::error::{Error, Result};

const DEVICES: [&str; 9] = [
    "null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm",
];

/// Package managers' caches under the home folder. Their programs and settings are not among them.
const HOME_CACHES: [&str; 12] = [
    ".cache/composer",
    ".cache/go-build",
    ".cache/pip",
    ".cache/pnpm",
    ".cache/uv",
    ".cache/yarn",
    ".gradle/caches",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".npm",
    ".nuget/packages",
    "go/pkg/mod",
];

const CARGO_CACHES: [&str; 5] = [
    "registry",
    "git",
    ".package-cache",
    ".package-cache-mutate",
    ".global-cache",
];

#[derive(Debug)]
pub struct Sandbox {
    pub mode: SandboxMode,
    writable: Vec<PathBuf>,
    confinement: Option<Confinement>,
}

impl Sandbox {
    /// The paths are real ones. `granted` are writable in every mode.
    pub fn new(mode: SandboxMode, workspace: &Path, granted: Vec<PathBuf>) -> Result<Self> {
        let mut writable = granted;
        writable.extend(DEVICES.map(|name| Path::new("/dev").join(name)));
        if mode == SandboxMode::WorkspaceWrite {
            writable.push(workspace.into());
            writable.extend(git_folders(workspace));
            writable.extend(caches().filter_map(|cache| cache.canonicalize().ok()));
        }
        let confinement = (mode != SandboxMode::None)
            .then(|| Confinement::writing_only_to(&writable))
            .transpose()
            .map_err(|cause| {
                Error::usage(format!("cannot confine what commands write: {cause}"))
                    .hint("pass --sandbox none where the machine or container is disposable")
            })?;
        Ok(Self {
            mode,
            writable,
            confinement,
        })
    }

    pub fn confines(&self) -> bool {
        self.confinement.is_some()
    }

    /// Whether this real path may be written.
    pub fn allows(&self, path: &Path) -> bool {
        !self.confines() || self.writable.iter().any(|place| path.starts_with(place))
    }

    /// Confines the calling process. Safe between fork and exec.
    pub(super) fn enter(&self) -> std::io::Result<()> {
        self.confinement.as_ref().map_or(Ok(()), Confinement::enter)
    }
}

fn caches() -> impl Iterator<Item = PathBuf> {
    let home = std::env::home_dir();
    let cargo = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo = cargo.or_else(|| Some(home.as_ref()?.join(".cargo")));
    let homes = home.map(|home| HOME_CACHES.map(|cache| home.join(cache)));
    let cargos = cargo.map(|cargo| CARGO_CACHES.map(|cache| cargo.join(cache)));
    (homes.into_iter().flatten()).chain(cargos.into_iter().flatten())
}

/// The repository's git folder, which lies outside a subfolder, a worktree or a submodule.
fn git_folders(workspace: &Path) -> Vec<PathBuf> {
    let mut entries = workspace.ancestors().map(|folder| folder.join(".git"));
    let Some(entry) = entries.find(|entry| entry.exists()) else {
        return Vec::new();
    };
    let follow = |pointer: &Path| {
        let text = (pointer.is_file()).then(|| std::fs::read_to_string(pointer).ok())??;
        let target = text.trim_start_matches("gitdir:").trim();
        Some(pointer.parent()?.join(target))
    };
    let own = follow(&entry).unwrap_or(entry);
    let common = follow(&own.join("commondir"));
    // A pointer is the repository's word, so it opens only what is a git folder indeed.
    (common.into_iter().chain([own]))
        .filter(|folder| folder.join("HEAD").is_file())
        .filter_map(|folder| folder.canonicalize().ok())
        .collect()
}
