//! A look at the workspace that costs a bounded time, so that the model spends no turns on `ls`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ignore::DirEntry;

use super::brief::INSTRUCTIONS;
use crate::tools::Host;
use crate::{text, workspace};

const MOST_LISTED: usize = 60;
/// A model with no tools is shown small files outright, which saves it the steps that it is worst at.
const SHOWN_BYTES: usize = 1_500;
const MOST_SHOWN: usize = 6;

/// Every file if they are few, and else some of the top level. Either costs a bounded time.
pub fn listing(root: &Path) -> (Vec<String>, bool) {
    let entries = |depth| -> Vec<DirEntry> {
        // To find the user's global ignore file would take a tenth of the time to the first request.
        let walk = workspace::walk(root)
            .git_global(false)
            .max_depth(depth)
            .build();
        walk.flatten().skip(1).take(MOST_LISTED + 1).collect()
    };
    let all = entries(None);
    let whole = all.len() <= MOST_LISTED;
    let name = |entry: DirEntry| {
        let folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let name = text::one_line(&workspace::name(root, entry.path()), 200);
        name + if folder { "/" } else { "" }
    };
    let listed = if whole { all } else { entries(Some(1)) };
    let mut names: Vec<String> = listed.into_iter().map(name).collect();
    names.sort();
    (names, whole)
}

/// The names and texts of the small files that the task names; or, if it names none, of those of a
/// tiny workspace that are not hidden.
pub fn small_files(host: &Host) -> Vec<(String, String)> {
    let (task, mut files) = (&host.state().request.task, listing(&host.root).0);
    files.retain(|name| !name.ends_with('/') && name != INSTRUCTIONS);
    let named = |name: &String| task.contains(name.rsplit('/').next().unwrap_or(name));
    if files.len() > MOST_SHOWN || files.iter().any(named) {
        files.retain(named);
    } else {
        files.retain(|name| !name.split('/').any(|part| part.starts_with('.')));
    }
    let read = |name: String| {
        let path = Some(host.root.join(&name)).filter(|path| !host.sandbox.hides(path))?;
        host.secrets.mind(&path);
        let (text, whole) = start_of(&path, SHOWN_BYTES)?;
        // Its lines go into a schema, which does not pass through the journal.
        let text = host.secrets.redact(&text).into_owned();
        (whole && !path.is_symlink() && !text.contains(char::REPLACEMENT_CHARACTER))
            .then_some((name, text))
    };
    files
        .into_iter()
        .take(MOST_SHOWN)
        .filter_map(read)
        .collect()
}

pub fn show_small_files(host: &Host) -> String {
    let show = |(name, text): (String, String)| {
        format!("\n{name} contains:\n```\n{}\n```\n", text.trim_end())
    };
    small_files(host).into_iter().map(show).collect()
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
