//! What tools and checks may touch, as lists of real paths. How that is enforced is the platform's.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::places;
use crate::config::mcp::place;
use crate::config::{RunOptions, SandboxMode, dirs};
use crate::error::{Error, Result};
use crate::workspace::{Repository, resolve};

/// What the state folder holds, for when it cannot be sealed whole.
const STATE_FOLDERS: [&str; 8] = [
    "runs", "keys", "trust", "undo", "output", "hearings", "serve", "telegram",
];
/// What it may hold too: the messages of interactive sessions, and receipts that had no other place.
const STATE_EXTRAS: [&str; 2] = ["history.jsonl", ".omnius"];
/// Files of a git folder that make git run a program, or look for its settings elsewhere.
const GIT_SETTINGS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

#[derive(Debug, Default)]
pub struct Policy {
    pub workspace: PathBuf,
    pub writable: Vec<PathBuf>,
    /// Read-only within the writable places. They need not exist.
    pub guarded: Vec<PathBuf>,
    /// The state, where it lies within the writable places. No flag opens it.
    pub sealed: Vec<PathBuf>,
    /// Credential stores, which can be neither read nor written.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// The user's loopback ports that can be reached without the network.
    pub ports: Vec<u16>,
}

/// The folders that the user has opened, by their real paths.
#[derive(Debug)]
pub struct Grants {
    write: Vec<PathBuf>,
    read: Vec<PathBuf>,
    /// These name programs that a resume would start outside the sandbox.
    settings: Vec<PathBuf>,
}

impl Grants {
    pub fn of(workspace: &Path, options: &RunOptions) -> Result<Self> {
        let real = |flag: &str, paths: &[PathBuf]| {
            let one = |path: &PathBuf| {
                place(workspace, path).canonicalize().map_err(|cause| {
                    Error::usage(format!("{flag} {}: {cause}", path.display()))
                        .hint("give a folder that exists")
                })
            };
            paths.iter().map(one).collect::<Result<_>>()
        };
        Ok(Self {
            write: real("--add-dir", &options.add_dir)?,
            read: real("--allow-read", &options.allow_read)?,
            settings: (options.mcp_config.iter().map(|file| place(workspace, file))).collect(),
        })
    }

    pub fn opens(&self, path: &Path) -> bool {
        within(path, &self.write)
    }
}

/// All that a policy is drawn up from.
#[derive(Debug)]
pub struct Terms {
    pub mode: SandboxMode,
    pub workspace: PathBuf,
    pub temp: PathBuf,
    pub state: PathBuf,
    /// The one part of the state that tools may read, if they may not read all.
    pub own_state: Option<PathBuf>,
    pub grants: Grants,
    pub network: bool,
    pub ports: Vec<u16>,
}

impl Policy {
    pub fn of(terms: &Terms) -> Self {
        let (workspace, grants) = (&terms.workspace, &terms.grants);
        let repository = Repository::around(workspace);
        let mut writable = [&grants.write[..], std::slice::from_ref(&terms.temp)].concat();
        if terms.mode == SandboxMode::WorkspaceWrite {
            writable.push(workspace.clone());
            let git = repository.iter().filter(|git| git.is_acknowledged());
            let git = git.flat_map(|git| [&git.own, &git.common]);
            writable.extend(git.cloned().chain(places::caches()));
        }
        let shared_memory = Path::new("/dev/shm").canonicalize().ok();
        // A workspace that lies there must not become writable by the way.
        writable.extend(shared_memory.filter(|folder| !workspace.starts_with(folder)));
        writable.sort();
        writable.dedup_by(|inner, outer| inner.starts_with(outer));

        let mut guarded = vec![workspace.join(".omnius")];
        guarded.extend(repository.iter().flat_map(git_settings));
        guarded.extend(dirs::config());
        guarded.extend_from_slice(&grants.settings);
        let targets = guarded
            .iter()
            .filter_map(|path| resolve(workspace, path).ok());
        guarded.extend(Vec::from_iter(targets));
        // Only a grant that names the place, or its git folder, is meant to open it.
        let opened = |path: &PathBuf| {
            let git = path.parent().filter(|up| up.join("HEAD").is_file());
            (grants.write.iter()).any(|grant| grant.starts_with(path) || Some(&**grant) == git)
                || workspace.starts_with(path)
        };
        guarded.retain(|path| within(path, &writable) && !opened(path));
        guarded.sort();
        guarded.dedup();

        let mut open = [&grants.write[..], &grants.read].concat();
        open.extend([workspace, &terms.temp, &terms.state].map(PathBuf::clone));
        let stores = places::credential_stores(terms.network);
        let hidden = stores.flat_map(|store| apart_from(&store, &open));
        let hidden = hidden.chain(records_of_others(terms)).collect();
        Self {
            workspace: workspace.clone(),
            sealed: sealed(terms, &writable),
            writable,
            guarded,
            hidden,
            network: terms.network,
            ports: terms.ports.clone(),
        }
    }

    /// The folders that lead to a read-only place, outermost first. To move one would free it.
    pub fn pinned(&self) -> Vec<PathBuf> {
        let fixed = self.guarded.iter().chain(&self.sealed).chain(&self.hidden);
        let folders = fixed.flat_map(|path| path.ancestors().skip(1));
        let movable = folders.filter(|up| up.parent().is_some_and(|it| within(it, &self.writable)));
        Vec::from_iter(BTreeSet::from_iter(movable.map(PathBuf::from)))
    }

    pub fn hides(&self, path: &Path) -> bool {
        within(path, &self.hidden)
    }

    pub fn guards(&self, path: &Path) -> bool {
        within(path, &self.guarded)
    }

    pub fn allows(&self, path: &Path) -> bool {
        (within(path, &self.writable) || places::devices().any(|it| path.starts_with(it)))
            && !(self.guards(path) || self.hides(path) || within(path, &self.sealed))
    }
}

/// Whether a run in the folder `inner` could touch what one in `outer` around it could not. So it is
/// for a read-only or hidden folder, and for a worktree of a repository elsewhere.
pub fn opens_more(inner: &Path, outer: &Path, state: &Path, options: &RunOptions) -> Result<bool> {
    let mode = options.sandbox.unwrap_or_default();
    let policy = |workspace: &Path| -> Result<Policy> {
        Ok(Policy::of(&Terms {
            mode,
            workspace: workspace.into(),
            // It is the run's own wherever it works, so any place that both have will do.
            temp: "/dev/null".into(),
            state: state.into(),
            own_state: None,
            grants: Grants::of(workspace, options)?,
            network: options.network,
            ports: Vec::new(),
        }))
    };
    if mode == SandboxMode::None {
        return Ok(false);
    }
    let (inner, outer) = (policy(inner)?, policy(outer)?);
    Ok(inner.writable.iter().any(|it| !outer.allows(it))
        || (outer.guarded.iter().chain(&outer.sealed)).any(|it| inner.allows(it))
        || outer.hidden.iter().any(|it| !inner.hides(it)))
}

pub fn within(path: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| path.starts_with(place))
}

/// The fewest paths that cover all of `place` but the `holes`. Links are left to their targets.
pub fn apart_from(place: &Path, holes: &[PathBuf]) -> Vec<PathBuf> {
    if !holes.iter().any(|hole| hole.starts_with(place)) {
        return vec![place.into()];
    } else if holes.iter().any(|hole| hole == place) {
        return Vec::new();
    }
    let entries = place.read_dir().into_iter().flatten().flatten();
    (entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())))
        .flat_map(|entry| apart_from(&entry.path(), holes))
        .collect()
}

fn git_settings(repository: &Repository) -> Vec<PathBuf> {
    let listing = |name| fs::read_dir(repository.common.join(name)).into_iter();
    let others = listing("modules").chain(listing("worktrees"));
    let mut folders = vec![repository.own.clone(), repository.common.clone()];
    folders.extend(others.flatten().flatten().map(|entry| entry.path()));
    let settings = folders
        .iter()
        .flat_map(|git| GIT_SETTINGS.map(|name| git.join(name)));
    // What a linked worktree lacks, git never looks for there.
    let counts = |path: &PathBuf| path.exists() || !path.with_file_name("commondir").exists();
    let pointer = Some(repository.top.join(".git")).filter(|entry| entry.is_file());
    settings.filter(counts).chain(pointer).collect()
}

fn records_of_others(terms: &Terms) -> Vec<PathBuf> {
    let Some(own) = &terms.own_state else {
        return Vec::new();
    };
    let folders = STATE_FOLDERS.iter().map(|name| terms.state.join(name));
    // Only what exists can be hidden.
    let folders = folders.filter(|folder| dirs::create_private(folder).is_ok());
    let extras = STATE_EXTRAS.iter().map(|name| terms.state.join(name));
    (folders.chain(extras.filter(|path| path.exists())))
        .flat_map(|place| apart_from(&place, std::slice::from_ref(own)))
        .collect()
}

fn sealed(terms: &Terms, writable: &[PathBuf]) -> Vec<PathBuf> {
    let state = &terms.state;
    let inhabited = (writable.iter().chain([&terms.workspace])).any(|it| it.starts_with(state));
    let mut sealed = match inhabited {
        true => STATE_FOLDERS.map(|name| state.join(name)).into(),
        false => vec![state.clone()],
    };
    let overlaps =
        |path: &Path| within(path, writable) || writable.iter().any(|it| it.starts_with(path));
    // Only what exists can be made read-only.
    sealed.retain(|path| overlaps(path) && dirs::create_private(path).is_ok());
    sealed
}
