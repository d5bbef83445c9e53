//! The files that a check rests on. While the run has tampered with one, no check counts.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{Match, WalkBuilder};
use serde::{Deserialize, Serialize};

use super::changes::{is_generated, is_test};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::objective::recognise::{CheckProgram, RunBy, check_programs};

/// The protected files as they should be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guarded {
    pub files: BTreeMap<String, Digest>,
    /// Files that a check itself made, such as a report.
    pub made_by_checks: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct Guard {
    root: PathBuf,
    state: PathBuf,
    globs: Gitignore,
    /// The globs as given, in which a cache folder may be named on purpose.
    written: String,
    programs: BTreeSet<String>,
}

impl Guard {
    /// Globs read as in `.gitignore`. The programs of the `checks` are protected unless negated,
    /// if they judge the work; `settled` says so of those that an earlier cycle has dealt with.
    pub fn new<'a>(
        root: &Path,
        state: &Path,
        globs: &[String],
        checks: impl Iterator<Item = &'a String>,
        settled: impl Fn(&str) -> Option<bool>,
    ) -> Result<Self> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::usage(format!("--protect: {cause}"))
                .hint("write a glob within the workspace as in .gitignore, such as 'tests/**'")
        };
        let mut builder = GitignoreBuilder::new(root);
        for glob in globs {
            let line =
                anchored(root, glob).ok_or_else(|| invalid(&format!("{glob:?} is not in it")))?;
            builder.add_line(None, &line).map_err(|e| invalid(&e))?;
        }
        let mut guard = Self {
            root: root.into(),
            state: state.into(),
            globs: builder.build().map_err(|e| invalid(&e))?,
            written: globs.join("/"),
            programs: BTreeSet::new(),
        };
        for program in checks.flat_map(|check| check_programs(check)) {
            let Ok(real) = super::resolve(root, &program.path) else {
                continue;
            };
            let named = root.join(&program.path).components().collect::<PathBuf>();
            let negated = [&named, &real]
                .iter()
                .any(|p| guard.verdict(p) == Some(false));
            let name = super::name(root, &named);
            if !negated && settled(&name).unwrap_or_else(|| is_a_judge(&program, &real)) {
                guard.programs.insert(name);
            }
        }
        Ok(guard)
    }

    pub fn covers(&self, name: &str) -> bool {
        self.programs.contains(name) || self.verdict(&self.root.join(name)) == Some(true)
    }

    pub fn has_globs_that_match_nothing(&self, files: &BTreeMap<String, Digest>) -> bool {
        let matches = |name: &String| self.verdict(&self.root.join(name)) == Some(true);
        self.globs.num_ignores() > 0 && !files.keys().any(matches)
    }

    /// The protected files as they are. Ignored files count, or ignoring one would free it.
    pub fn scan(&self) -> BTreeMap<String, Digest> {
        let mut names: Vec<String> = self.programs.iter().cloned().collect();
        if self.globs.num_ignores() > 0 {
            let (written, state) = (self.written.clone(), self.state.clone());
            let mut walk = WalkBuilder::new(&self.root);
            walk.standard_filters(false).filter_entry(move |entry| {
                let named = || written.split('/').any(|part| entry.file_name() == part);
                entry.path() != state && (!is_generated(entry) || named())
            });
            let entries = walk.build().flatten();
            let files =
                entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
            let protected = files.filter(|entry| self.verdict(entry.path()) == Some(true));
            names.extend(protected.map(|entry| super::name(&self.root, entry.path())));
        }
        (names.into_iter())
            .filter_map(|name| Some((digest(&self.root.join(&name))?, name)))
            .map(|(digest, name)| (name, digest))
            .collect()
    }

    /// The protected files that differ from `guarded`.
    pub fn tampered(&self, guarded: &Guarded, now: &BTreeMap<String, Digest>) -> BTreeSet<String> {
        (guarded.files.keys().chain(now.keys()))
            .filter(|name| guarded.files.get(*name) != now.get(*name))
            .filter(|name| !guarded.made_by_checks.contains(*name) && self.covers(name))
            .cloned()
            .collect()
    }

    /// Whether the globs protect or free the path, if they speak of it.
    fn verdict(&self, path: &Path) -> Option<bool> {
        let Ok(inside) = path.strip_prefix(&self.root) else {
            return None;
        };
        match self.globs.matched_path_or_any_parents(inside, false) {
            Match::None => None,
            found => Some(found.is_ignore()),
        }
    }
}

/// The glob with `./` or the workspace's own path as `/`. `None` if it leads outside.
fn anchored(root: &Path, glob: &str) -> Option<String> {
    let (not, glob) = glob
        .trim()
        .strip_prefix('!')
        .map_or(("", glob.trim()), |rest| ("!", rest));
    let inside = glob.strip_prefix(&format!("{}/", root.display()));
    match inside.or_else(|| glob.strip_prefix("./")) {
        _ if glob.is_empty() || glob.starts_with("../") => None,
        _ if glob == "." || glob == "./" => Some(format!("{not}*")),
        Some(rest) => Some(format!("{not}/{rest}")),
        None => Some(format!("{not}{glob}")),
    }
}

/// Tells a program that judges the work from one that is the work: in `--check 'python3 app.py'`
/// or `--check 'make && ./app'`, the task is to change it.
fn is_a_judge(program: &CheckProgram, real: &Path) -> bool {
    let name = program.path.to_string_lossy();
    let named_so = is_test(&name) || ["check", "verif", "valid"].iter().any(|w| name.contains(w));
    let mut start = [0; 4];
    let opened = real.is_file().then(|| File::open(real).ok()).flatten();
    let compiled =
        opened.is_some_and(|mut f| f.read_exact(&mut start).is_ok() && start == *b"\x7fELF");
    match program.run_by {
        // The model is to write it.
        _ if !real.is_file() => false,
        RunBy::Itself if compiled => program.first && named_so,
        RunBy::Itself | RunBy::Shell => true,
        RunBy::Interpreter => named_so,
    }
}

/// A link counts by what it leads to, and a file that cannot be read as one that differs.
fn digest(path: &Path) -> Option<Digest> {
    path.symlink_metadata().ok()?;
    let content = path
        .is_file()
        .then(|| File::open(path).and_then(Digest::of_reader));
    Some(content.and_then(Result::ok).unwrap_or_else(|| {
        let target = path.read_link().unwrap_or_default();
        Digest::of_parts([target.as_os_str().as_encoded_bytes()])
    }))
}
