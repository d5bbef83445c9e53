//! A look at the workspace that costs a bounded time, so that the model spends no turns on `ls`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use crate::text;
use crate::workspace::{self, Repository};

const MOST_LISTED: usize = 60;

/// Every file if they are few, and else some of the top level. Either costs a bounded time.
pub fn listing(root: &Path) -> (Vec<String>, bool) {
    let mut walk = workspace::walk(root);
    // To find the user's global ignore file would take a tenth of the time to the first request.
    walk.git_global(false);
    let entries = |walk: &WalkBuilder| -> Vec<DirEntry> {
        let below = walk.build().flatten().skip(1);
        below.take(MOST_LISTED + 1).collect()
    };
    let mut all = entries(&walk);
    if all.is_empty() && Repository::top_of(root).is_some() {
        // A workspace is often a scratch folder that the repository around it ignores whole.
        all = entries(walk.parents(false).git_exclude(false));
    }
    let whole = all.len() <= MOST_LISTED;
    let name = |entry: DirEntry| {
        let folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let name = text::one_line(&workspace::name(root, entry.path()), 200);
        name + if folder { "/" } else { "" }
    };
    let listed = if whole {
        all
    } else {
        entries(walk.max_depth(Some(1)))
    };
    let mut names: Vec<String> = listed.into_iter().map(name).collect();
    names.sort();
    (names, whole)
}

/// The first `bytes` of a text file, and whether that is all of it.
pub fn start_of(path: &Path, bytes: usize) -> Option<(String, bool)> {
    let length = path.metadata().ok().filter(|found| found.is_file())?.len();
    let mut start = Vec::new();
    File::open(path)
        .ok()?
        .take(bytes as u64)
        .read_to_end(&mut start)
        .ok()?;
    let text = text::decode(&start).replace("\r\n", "\n");
    (!text.contains('\0')).then_some((text, length <= bytes as u64))
}
