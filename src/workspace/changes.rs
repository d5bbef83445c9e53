//! Which files count as the project's, and which of them are tests.

use std::ffi::OsStr;
use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

/// Walks the files that a person would call the project's: not ignored, and not a tool's cache.
pub fn walk(root: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(root);
    // As for git, no ignore file above the repository counts.
    let top = super::Repository::top_of(root);
    let inherits = top.is_some_and(|top| top != root);
    walk.hidden(false)
        .require_git(top.is_some())
        .parents(inherits);
    walk.filter_entry(|entry| !is_generated(entry));
    walk
}

pub(super) fn is_generated(entry: &DirEntry) -> bool {
    let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
    entry.depth() > 0 && is_generated_name(entry.file_name(), is_folder.then(|| entry.path()))
}

/// Whether it is a tool's own. A `folder` may also say so itself.
pub fn is_generated_name(name: &OsStr, folder: Option<&Path>) -> bool {
    const NAMES: [&str; 4] = [".git", ".omnius", "__pycache__", "node_modules"];
    NAMES.iter().any(|known| name == *known)
        || folder.is_some_and(|it| it.join("CACHEDIR.TAG").exists())
}

/// Whether the path looks like a test, a fixture or a test runner's settings.
pub fn is_test(path: &str) -> bool {
    const WORDS: [&str; 10] = [
        "test", "tests", "testdata", "spec", "specs", "conftest", "pytest", "jest", "vitest",
        "fixtures",
    ];
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    words.any(|word| {
        WORDS.iter().any(|known| word.eq_ignore_ascii_case(known))
            || ["Test", "Tests", "Spec"]
                .iter()
                .any(|end| word.ends_with(end))
    })
}
