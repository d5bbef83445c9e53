//! The files and standard input that an invocation would find, given what runs before it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::{ReadFile, STDIN, unknown};
use crate::digest::Digest;
use crate::text;

/// A larger file is known by its digest alone.
const MAX_TEXT: usize = 1 << 20;
const MAX_PATH: usize = 4096;
/// Bytes that one analysis may copy, so that `a=$a$a` and the like cannot outgrow their source.
const BUDGET: usize = 16 << 20;
/// Stands before the digest of a file that is too large, or is not text.
pub const OPAQUE: &str = "\u{1}sha256:";

#[derive(Clone, Debug)]
pub enum Stdin {
    /// Nothing is piped or redirected in.
    Empty,
    Text(Rc<str>),
    /// That of a real invocation, which the caller may supply.
    Inherited,
}

pub struct Files<'a> {
    read: ReadFile<'a>,
    /// The working folder, relative to where the command starts.
    pub folder: String,
    /// An earlier command may have changed any file.
    pub disturbed: bool,
    /// They are a real invocation's, whose open descriptors the caller may supply.
    pub live: bool,
    written: HashMap<String, Rc<str>>,
    seen: RefCell<HashMap<String, Option<Rc<str>>>>,
    budget: Cell<usize>,
}

pub struct Content {
    pub text: Rc<str>,
    /// Nothing that runs first can change it.
    pub settled: bool,
}

impl<'a> Files<'a> {
    pub fn new(read: ReadFile<'a>) -> Self {
        Self {
            read,
            folder: String::new(),
            disturbed: false,
            live: false,
            written: HashMap::new(),
            seen: RefCell::default(),
            budget: Cell::new(BUDGET),
        }
    }

    /// Takes from the budget, and tells whether there was enough.
    pub fn afford(&self, bytes: usize) -> bool {
        let left = self.budget.get().checked_sub(bytes);
        self.budget.set(left.unwrap_or(0));
        left.is_some()
    }

    /// The path relative to where the command starts, without needless `.` and `..`.
    pub fn resolve(&self, path: &str) -> String {
        let base = if path.starts_with('/') {
            ""
        } else {
            &self.folder
        };
        let mut parts = Vec::new();
        for part in base.split('/').chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        let absolute = path.starts_with('/') || base.starts_with('/');
        let resolved = format!("{}{}", if absolute { "/" } else { "" }, parts.join("/"));
        if resolved.len() > MAX_PATH {
            return unknown::result_of(&resolved);
        }
        resolved
    }

    /// Notes that the command itself gives a file this content.
    pub fn write(&mut self, path: &str, text: &str) {
        self.written.insert(self.resolve(path), text.into());
    }

    /// The content of a file, or `None` if there is no such file now.
    pub fn get(&self, path: &str) -> Option<Content> {
        let path = self.resolve(path);
        let is_open = self.live && descriptor(Path::new(&path)).is_some();
        let (text, settled) = match self.written.get(&path) {
            _ if is_open && let Some(text) = self.load(&path) => (text, true),
            Some(text) => (text.clone(), false),
            // Reading a device or a pipe would take the data from the command.
            None if unknown::is_in(&path) || is_device(&path) => {
                (unknown::result_of(&path).into(), false)
            }
            None => (self.load(&path)?, !self.disturbed),
        };
        let text = self.copy(&text);
        Some(Content { text, settled })
    }

    /// The content of a file, or a stand-in unless it is certain.
    pub fn certain(&self, path: &str) -> Rc<str> {
        match self.get(path) {
            Some(content) if content.settled => content.text,
            _ => unknown::result_of(path).into(),
        }
    }

    pub fn input(&self, stdin: &Stdin) -> Option<Rc<str>> {
        match stdin {
            Stdin::Empty => Some("".into()),
            Stdin::Text(text) => Some(self.copy(text)),
            Stdin::Inherited => self.load(STDIN),
        }
    }

    fn copy(&self, text: &Rc<str>) -> Rc<str> {
        if self.afford(text.len()) {
            text.clone()
        } else {
            unknown::mark("large").into()
        }
    }

    fn load(&self, path: &str) -> Option<Rc<str>> {
        let mut seen = self.seen.borrow_mut();
        let entry = seen.entry(path.to_owned());
        let load = || (self.read)(Path::new(path)).map(|bytes| as_text(&bytes).into());
        entry.or_insert_with(load).clone()
    }
}

/// The number of the open descriptor that a path stands for.
pub fn descriptor(path: &Path) -> Option<i32> {
    let mut folders = ["/dev/fd", "/proc/self/fd"].into_iter();
    match folders.find_map(|folder| path.strip_prefix(folder).ok()) {
        Some(number) => number.to_str()?.parse().ok(),
        None => (path == Path::new(STDIN)).then_some(0),
    }
}

pub fn is_device(path: &str) -> bool {
    (path.starts_with("/dev/") && !path.starts_with("/dev/shm/")) || path.starts_with("/proc/")
}

fn as_text(bytes: &[u8]) -> String {
    if bytes.len() <= MAX_TEXT {
        let text = text::decode(bytes);
        if !text.contains(['\0', char::REPLACEMENT_CHARACTER]) {
            return text.into_owned();
        }
    }
    format!("{OPAQUE}{}", Digest::of(bytes))
}
