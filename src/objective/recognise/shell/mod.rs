//! Follows a command line as a shell would, without running anything, down to its invocations.

mod builtins;
mod expand;
mod flow;
mod invoke;
mod redirect;
mod script;
mod tokens;
mod variables;
mod word;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use brush_parser::ast;

use super::check::CheckProgram;
use super::files::{Files, Stdin};
use super::rules::Library;
use super::{Analysis, ReadFile, Recognised, unknown};
use crate::digest::Digest;
use crate::objective::intent::{Footprint, Identity, Intent};
use script::{Script, Words};
use variables::Variables;

/// Of commands, functions, wrappers and scripts in one another.
const MAX_DEPTH: usize = 64;

pub struct Findings {
    pub analysis: Analysis,
    /// Each file that is run, and whether the command's verdict depends on its status.
    pub programs: Vec<(CheckProgram, bool)>,
}

/// Where a command stands in the whole.
#[derive(Clone)]
struct Place {
    stdin: Stdin,
    detached: bool,
    via_path: bool,
    /// The word that the outermost shell runs to get here, unless its environment is lost on the way.
    caller: Option<Rc<str>>,
    status: Status,
    /// Its input comes from an effect, so a file that it writes is a log.
    logs: bool,
}

/// How a command's exit status bears on that of the whole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    /// Its output is wanted, not its status.
    Producer,
    Ignored,
    Counts,
    Decides,
}

impl Place {
    fn at_most(&self, status: Status) -> Self {
        Self {
            status: self.status.min(status),
            ..self.clone()
        }
    }
}

/// What a command prints, which is mostly unknown.
type Output = String;

fn unforeseen() -> Output {
    unknown::mark("output")
}

struct Function {
    body: ast::FunctionBody,
    words: Rc<Words>,
}

struct Walk<'a> {
    library: &'a Library,
    files: Files<'a>,
    variables: Variables,
    /// `$1` and so on, if they are known.
    arguments: Option<Rc<[String]>>,
    functions: HashMap<String, Rc<Function>>,
    /// The table of the script being walked.
    words: Rc<Words>,
    /// The functions and files being walked, and all that ever were.
    active: Vec<String>,
    visited: HashSet<String>,
    /// The commands of `trap`, which run last.
    traps: Vec<String>,
    /// `set -e` and `set -o pipefail`.
    stops_on_error: bool,
    pipes_fail: bool,
    /// How many process substitutions have been given a name.
    pipes: usize,
    depth: usize,
    too_deep: bool,
    found: Findings,
}

pub fn follow(command: &str, library: &Library, read: ReadFile) -> Findings {
    let analysis = Analysis {
        effects: Vec::new(),
        inverses: Vec::new(),
        later_inverses: Vec::new(),
        footprint: Footprint::Reads,
        edited: Vec::new(),
        edited_at_home: Vec::new(),
        invoked: Vec::new(),
        waits: false,
    };
    let mut walk = Walk {
        library,
        files: Files::new(read),
        variables: Variables::default(),
        arguments: Some(Rc::from([])),
        functions: HashMap::new(),
        words: Rc::default(),
        active: Vec::new(),
        visited: HashSet::new(),
        traps: Vec::new(),
        stops_on_error: false,
        pipes_fail: false,
        pipes: 0,
        depth: 0,
        too_deep: false,
        found: Findings {
            analysis,
            programs: Vec::new(),
        },
    };
    let place = Place {
        stdin: Stdin::Empty,
        detached: false,
        via_path: true,
        caller: None,
        status: Status::Decides,
        logs: false,
    };
    walk.source(command, &place);
    for trap in std::mem::take(&mut walk.traps) {
        walk.source(&trap, &place.at_most(Status::Ignored));
    }
    if walk.too_deep {
        walk.record(unreadable(command));
    }
    let analysis = &mut walk.found.analysis;
    if analysis.effects.is_empty() {
        analysis.inverses.append(&mut analysis.later_inverses);
    }
    walk.found
}

/// What cannot be followed could do anything, so it counts as an effect of its own.
fn unreadable(command: &str) -> Recognised {
    let identity = Identity {
        kind: "shell.unreadable".into(),
        target: "a command that is nested too deeply to follow".into(),
        payload: Digest::of(command),
    };
    let loopback = false;
    Recognised::by_status(Intent { identity, loopback }, "sh")
}

impl Walk<'_> {
    fn source(&mut self, source: &str, place: &Place) -> Output {
        let Ok(script) = Script::parse(source) else {
            self.too_deep = true;
            return unforeseen();
        };
        self.script(&script, place)
    }

    fn script(&mut self, script: &Script, place: &Place) -> Output {
        let outer = std::mem::replace(&mut self.words, script.words.clone());
        let output = if script.broken {
            self.touch(Footprint::MayWrite);
            self.list(&script.commands, &place.at_most(Status::Counts))
        } else {
            self.list(&script.commands, place)
        };
        self.words = outer;
        output
    }

    /// Every recursion of the walk passes through here.
    fn deeper(&mut self, walk: impl FnOnce(&mut Self) -> Output) -> Output {
        if self.depth >= MAX_DEPTH {
            self.too_deep = true;
            return unforeseen();
        }
        self.depth += 1;
        let output = walk(self);
        self.depth -= 1;
        output
    }

    /// Walks something whose variables and working folder end with it.
    fn subshell(&mut self, walk: impl FnOnce(&mut Self) -> Output) -> Output {
        let (moment, folder) = (self.variables.now(), self.files.folder.clone());
        let settings = (self.arguments.clone(), self.stops_on_error, self.pipes_fail);
        let output = walk(self);
        self.variables.rewind(moment);
        self.files.folder = folder;
        (self.arguments, self.stops_on_error, self.pipes_fail) = settings;
        output
    }

    /// Walks a function or a file, but not within itself, and only once when the budget is spent.
    fn call(&mut self, name: &str, walk: impl FnOnce(&mut Self) -> Output) -> Output {
        let first = self.visited.insert(name.to_owned());
        if self.active.iter().any(|active| active == name) || !(first || self.files.afford(1)) {
            self.touch(Footprint::MayWrite);
            return unforeseen();
        }
        self.active.push(name.to_owned());
        let output = walk(self);
        self.active.pop();
        output
    }

    fn touch(&mut self, footprint: Footprint) {
        let total = &mut self.found.analysis.footprint;
        *total = footprint.max(*total);
        self.files.disturbed |= footprint != Footprint::Reads;
    }

    fn record(&mut self, effect: Recognised) {
        self.touch(Footprint::MayWrite);
        let analysis = &mut self.found.analysis;
        analysis.inverses.append(&mut analysis.later_inverses);
        analysis.effects.push(effect);
    }

    fn effects_so_far(&self) -> usize {
        self.found.analysis.effects.len()
    }
}
