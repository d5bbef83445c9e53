//! A command's output in bounded memory: its head and tail, and the rest in a capped file.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::config::dirs;
use crate::secrets::{Redactor, Secrets};

/// The most that one command's file keeps.
pub const FILE_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub struct Capture {
    limit: usize,
    /// The first `limit / 2` bytes since the last `take`, and then at least as many of the last.
    kept: Vec<u8>,
    length: u64,
    path: PathBuf,
    file: Option<File>,
    filed: u64,
    filing: bool,
    redactor: Redactor,
}

/// What a command printed since it was last looked at.
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub head: String,
    pub tail: String,
    /// How many bytes lie between the two.
    pub omitted: u64,
    pub file: Option<PathBuf>,
}

impl Capture {
    /// Shows at most `limit` bytes. The file is made only when there are more.
    pub fn new(limit: usize, path: PathBuf, secrets: &Secrets) -> Self {
        Self {
            limit,
            kept: Vec::new(),
            length: 0,
            path,
            file: None,
            filed: 0,
            filing: false,
            redactor: Redactor::new(secrets),
        }
    }

    /// Secrets go before anything is cut or filed, so that no half of one is left.
    pub fn push(&mut self, bytes: &[u8]) {
        let safe = self.redactor.push(bytes);
        self.keep(&safe);
    }

    /// No more output will come.
    pub fn close(&mut self) {
        let rest = self.redactor.finish();
        self.keep(&rest);
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        if self.length > self.limit as u64 {
            self.start_file();
        }
        self.write(bytes);
        self.kept.extend_from_slice(bytes);
        if self.kept.len() > 2 * self.limit {
            self.drop_middle();
        }
    }

    /// Keeps all output in the file from now on, and gives its path if it could be made.
    pub fn start_file(&mut self) -> Option<&Path> {
        if !std::mem::replace(&mut self.filing, true) {
            let _ = self.path.parent().map(dirs::create_private);
            let mut options = File::options();
            let options = options.create(true).append(true).mode(0o600);
            self.file = options.open(&self.path).ok();
            self.write(&self.kept.clone());
        }
        self.file.as_ref().map(|_| self.path.as_path())
    }

    pub fn peek(&mut self) -> Output {
        self.drop_middle();
        let omitted = self.length - self.kept.len() as u64;
        let cut = if omitted > 0 {
            self.limit / 2
        } else {
            self.kept.len()
        };
        let (head, tail) = self.kept.split_at(cut);
        let text = |bytes| console::strip_ansi_codes(&String::from_utf8_lossy(bytes)).into_owned();
        Output {
            head: text(head),
            tail: text(tail),
            omitted,
            file: self.file.as_ref().map(|_| self.path.clone()),
        }
    }

    pub fn take(&mut self) -> Output {
        let output = self.peek();
        (self.kept, self.length) = (Vec::new(), 0);
        output
    }

    fn drop_middle(&mut self) {
        let excess = self.kept.len().saturating_sub(self.limit);
        if excess > 0 {
            self.kept.drain(self.limit / 2..self.limit / 2 + excess);
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        let room = (FILE_BYTES - self.filed).min(bytes.len() as u64);
        if let Some(file) = self.file.as_mut().filter(|_| room > 0) {
            self.filed += room;
            // A full disk costs the copy, and the command goes on.
            if file.write_all(&bytes[..room as usize]).is_err() {
                self.file = None;
            }
        }
    }
}

impl Output {
    /// The output alone, without the note on what was left out.
    pub fn shown(&self) -> String {
        [self.head.as_str(), &self.tail].concat()
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.head)?;
        if self.omitted > 0 {
            write!(f, "\n[{} bytes left out", self.omitted)?;
            if let Some(file) = &self.file {
                let (path, most) = (file.display(), FILE_BYTES >> 20);
                write!(f, "; up to {most} MiB of the output is in {path}")?;
            }
            f.write_str("]\n")?;
        }
        f.write_str(&self.tail)
    }
}
