//! A run's changes as a patch in git's format.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::record::{Archive, Change, Record, Version};
use crate::secrets::Secrets;

/// After this long on one file, a coarser diff will do.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn diff(record: &Record, archive: &Archive, secrets: &Secrets) -> String {
    let mut patch = String::new();
    for (name, change) in record.changes.iter().filter(|(_, it)| it.is_of_a_file()) {
        let content = |version: Version| match version {
            Version::Absent | Version::Folder { .. } => Some(Vec::new()),
            _ => archive.get(version.digest()?),
        };
        let contents = [change.before, change.after].map(content);
        for content in contents.iter().flatten() {
            secrets.mind_content(Path::new(name), content);
        }
        let _ = one(&mut patch, &name.to_string_lossy(), change, contents);
    }
    secrets.hide(&mut patch);
    patch
}

fn one(
    patch: &mut String,
    name: &str,
    change: &Change,
    contents: [Option<Vec<u8>>; 2],
) -> std::fmt::Result {
    let path = |side: &str| match name.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        true => format!("{:?}", format!("{side}/{name}")),
        false => format!("{side}/{name}"),
    };
    writeln!(patch, "diff --git {} {}", path("a"), path("b"))?;
    match [change.before, change.after].map(mode) {
        [None, Some(new)] => writeln!(patch, "new file mode {new:o}")?,
        [Some(old), None] => writeln!(patch, "deleted file mode {old:o}")?,
        [Some(old), Some(new)] if old != new => {
            writeln!(patch, "old mode {old:o}\nnew mode {new:o}")?
        }
        _ => {}
    }
    let side = |version, side| mode(version).map_or("/dev/null".into(), |_| path(side));
    let (a, b) = (side(change.before, "a"), side(change.after, "b"));
    let text = |content: &Option<Vec<u8>>| {
        String::from_utf8(content.clone()?)
            .ok()
            .filter(|it| !it.contains('\0'))
    };
    match contents.each_ref().map(text) {
        [Some(old), Some(new)] => {
            let lines = TextDiff::configure()
                .timeout(PATIENCE)
                .diff_lines(&old, &new);
            write!(patch, "{}", lines.unified_diff().header(&a, &b))
        }
        _ if contents[0].is_some() && contents[0] == contents[1] => Ok(()),
        _ => writeln!(patch, "Binary files {a} and {b} differ"),
    }
}

fn mode(version: Version) -> Option<u32> {
    match version {
        Version::Absent | Version::Folder { .. } => None,
        Version::File { mode, .. } => Some(0o100_000 | mode),
        Version::Link { .. } => Some(0o120_000),
        Version::Unkept { .. } => Some(0o100_644),
    }
}
