//! Tells, before a shell command runs, which external effects it would have.
//!
//! `shell` follows a command line down to single invocations, and `rules` judges each of them by
//! the data in `catalog/effects`. Files come through a callback, so nothing here does I/O.

mod address;
mod check;
mod endpoint;
mod files;
mod invoked;
mod request;
mod rules;
mod shell;
#[cfg(test)]
mod tests;
mod unknown;

use std::path::Path;

pub use check::{CheckProgram, RunBy, check_programs};
pub use endpoint::Endpoint;
pub use files::descriptor;
pub use invoked::Invoked;
pub use request::Request;

use super::intent::{Footprint, Intent, Inverse, Probe};
use files::{Files, Stdin};
use rules::Library;

/// Gives the content of a file, named relative to where the command starts.
pub type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<Vec<u8>>;

/// The path by which [`Recognisers::recognise_argv`] asks for the invocation's standard input.
/// It asks for any other [`descriptor`] by its name. Without an answer, the effect is `dynamic`.
pub const STDIN: &str = "-";

/// The built-in recognisers and the user's own.
#[derive(Debug)]
pub struct Recognisers(Library);

/// What a command line would do.
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub effects: Vec<Recognised>,
    /// What is undone before the last effect; everything undone, if there is no effect.
    pub inverses: Vec<Inverse>,
    pub later_inverses: Vec<Inverse>,
    pub footprint: Footprint,
    /// The files that it changes on purpose, as far as its text names them.
    pub edited: Vec<String>,
    /// Those below `${HOME}`.
    pub edited_at_home: Vec<String>,
    /// Its first invocations, without the shell's own.
    pub invoked: Vec<Invoked>,
    /// It sleeps or blocks on purpose, as a poll does.
    pub waits: bool,
}

/// One external effect of an invocation.
#[derive(Clone, Debug, PartialEq)]
pub struct Recognised {
    pub intent: Intent,
    /// The program's base name.
    pub program: String,
    /// It is found through the inherited `PATH`, so a shim there sees the invocation.
    pub via_path: bool,
    /// If not, how the command's own shell could be made to call a shim.
    pub hook: Option<Hook>,
    /// It runs under `&`, `nohup`, `setsid` or the like.
    pub detached: bool,
    /// Its exit status is the whole command's.
    pub decides_status: bool,
    /// Part of its identity is known only at run time.
    pub dynamic: bool,
    /// Exit codes that prove that nothing happened.
    pub absent_on: Vec<i32>,
    /// Arguments that make the program send only once, and write response headers to `{file}`.
    pub gate_args: Vec<String>,
    pub request: Request,
    /// A lasting process that announces a URL.
    pub endpoint: Option<Endpoint>,
    pub probe: Option<Probe>,
    /// Its standard output names what was made, and an inverse may use that name.
    pub prints_handle: bool,
}

/// A shell function named `caller` would see the invocation. Both words are safe without quotes.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    /// The program itself, or the first of its wrappers.
    pub caller: String,
    /// A full path, or a name to look up in a `PATH` of the command's own.
    pub program: String,
}

impl Hook {
    fn of(caller: &str, program: &str) -> Option<Self> {
        let fits = |c: char| c.is_ascii_alphanumeric() || "/_.+-".contains(c);
        let plain = |word: &str| word.chars().all(fits) && !word.contains("..");
        // Among a wrapper's arguments, a bare name might be anything.
        let known = program.starts_with('/') || (caller == program && !program.contains('/'));
        let builtin = ["command", "builtin", "exec"].contains(&caller);
        (known && !builtin && plain(caller) && plain(program)).then(|| Self {
            caller: caller.into(),
            program: program.into(),
        })
    }
}

impl Recognised {
    /// An effect of which nothing more is known, so that the command's exit status is its outcome.
    pub fn by_status(intent: Intent, program: &str) -> Self {
        Self {
            intent,
            program: program.into(),
            via_path: false,
            hook: None,
            detached: false,
            decides_status: true,
            dynamic: false,
            absent_on: Vec::new(),
            gate_args: Vec::new(),
            request: Request::default(),
            endpoint: None,
            probe: None,
            prints_handle: false,
        }
    }
}

impl Recognisers {
    /// Costs nothing: a built-in file is parsed when a command first names one of its programs.
    pub fn built_in() -> Self {
        Self(Library::default())
    }

    /// Adds a user's file, whose rows outrank the built-in ones and those added before it.
    pub fn add(&mut self, json: &str) -> Result<(), String> {
        self.0.add(json)
    }

    pub fn analyse(&self, command: &str, read: ReadFile) -> Analysis {
        shell::follow(command, &self.0, read).analysis
    }

    /// Judges one real invocation. `read` is relative to its working folder; see also [`STDIN`].
    pub fn recognise_argv(&self, argv: &[String], read: ReadFile) -> Vec<Recognised> {
        let mut files = Files::new(read);
        files.live = true;
        let verdict = self.0.judge(argv, &files, &Stdin::Inherited);
        verdict.map(|it| it.effects).unwrap_or_default()
    }
}
