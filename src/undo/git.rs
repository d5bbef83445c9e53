//! What git already holds of a workspace. Its index says which files are as git stored them, so
//! those need no copy. Nothing of the repository is ever written.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::scan::Stamp;
use crate::workspace::Repository;

/// One entry of the index, as gitformat-index(5) lays it out.
pub struct Tracked<'a> {
    /// From the top of the worktree.
    pub path: &'a Path,
    pub blob: &'a [u8],
    changed: i64,
    length: u32,
    /// It is merged, and git did not store it in the instant in which it last changed.
    sure: bool,
}

impl Tracked<'_> {
    pub fn vouches_for(&self, stamp: &Stamp) -> bool {
        self.sure
            && stamp.is_file()
            && (self.changed, u64::from(self.length)) == (stamp.changed, stamp.length)
    }
}

/// Visits the index's entries. What cannot be read is left out, and is then copied.
pub fn each_tracked(repository: &Repository, mut visit: impl FnMut(Tracked)) -> Option<()> {
    let file = repository.own.join("index");
    let written = Stamp::at(&file).filter(Stamp::is_file)?.changed;
    let index = std::fs::read(file).ok()?;
    let settings = std::fs::read_to_string(repository.common.join("config")).ok()?;
    let long = |line: &str| line.to_lowercase().replace([' ', '\t'], "") == "objectformat=sha256";
    let hash = if settings.lines().any(long) { 32 } else { 20 };
    let word = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let version = word(4).filter(|it| index.starts_with(b"DIRC") && (2..=4).contains(it))?;
    let (mut start, mut path) = (12, Vec::new());
    for _ in 0..word(8)? {
        let flags = word(start + 40 + hash)? >> 16;
        let (extended, merged) = (flags & 0x4000 != 0, flags & 0x3000 == 0);
        let mut at = start + 42 + hash + if extended { 2 } else { 0 };
        let dropped = if version == 4 {
            varint(&index, &mut at)?
        } else {
            path.len()
        };
        path.truncate(path.len().checked_sub(dropped)?);
        let end = at + memchr::memchr(0, index.get(at..)?)?;
        path.extend(&index[at..end]);
        let changed = i64::from(word(start)?) * 1_000_000_000 + i64::from(word(start + 4)?);
        let plain = |part: &[u8]| !matches!(part, b"" | b"." | b"..");
        if path.split(|byte| *byte == b'/').all(plain) {
            visit(Tracked {
                path: Path::new(OsStr::from_bytes(&path)),
                blob: &index[start + 40..start + 40 + hash],
                changed,
                length: word(start + 36)?,
                sure: merged && !extended && changed < written,
            });
        }
        start = match version {
            4 => end + 1,
            _ => start + (end + 1 - start).next_multiple_of(8),
        };
    }
    Some(())
}

fn varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

/// Reads blobs through one `git cat-file`, which runs no filter and no hook.
pub struct Blobs {
    folder: Option<PathBuf>,
    git: Option<(Child, BufReader<ChildStdout>)>,
}

impl Blobs {
    pub fn of(workspace: &Path) -> Self {
        Self {
            folder: Repository::around(workspace).map(|repository| repository.common),
            git: None,
        }
    }

    /// The file as it was checked out, if it had this `length`.
    pub fn read(&mut self, blob: &[u8], length: u64) -> Option<Vec<u8>> {
        if let Some(folder) = self.folder.take() {
            self.git = start(&folder);
        }
        let (child, replies) = self.git.as_mut()?;
        let request = hex::encode(blob) + "\n";
        child.stdin.as_mut()?.write_all(request.as_bytes()).ok()?;
        let mut header = String::new();
        replies.read_line(&mut header).ok()?;
        let size: u64 = header.trim_end().split(' ').nth(2)?.parse().ok()?;
        let mut content = Vec::new();
        replies.take(size + 1).read_to_end(&mut content).ok()?;
        content.pop();
        if size != length {
            // Git may have changed its line endings. Any other filter makes it unknown.
            content = Vec::from_iter(content.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]);
        }
        (content.len() as u64 == length).then_some(content)
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        if let Some((mut child, _)) = self.git.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

fn start(folder: &Path) -> Option<(Child, BufReader<ChildStdout>)> {
    let mut git = Command::new("git");
    git.args([
        "-c",
        "core.fsmonitor=false",
        "--no-replace-objects",
        "cat-file",
        "--batch",
    ]);
    git.env("GIT_DIR", folder)
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "");
    git.current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = git.spawn().ok()?;
    let replies = BufReader::new(child.stdout.take()?);
    Some((child, replies))
}
