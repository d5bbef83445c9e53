//! The variables that a command line sets itself. All others are unknown.

use std::collections::HashMap;
use std::rc::Rc;

use crate::objective::recognise::unknown;

#[derive(Clone)]
struct Variable {
    /// One value, or those of an array.
    values: Rc<[String]>,
    exported: bool,
    /// The shell that set it; a child shell sees only what is exported.
    shell: usize,
}

#[derive(Default)]
pub struct Variables {
    current: HashMap<String, Variable>,
    /// Each change with what it replaced, so that a subshell's changes can be taken back.
    changes: Vec<(String, Option<Variable>)>,
    /// How many `sh -c` and scripts deep the walk is.
    pub shell: usize,
}

/// A point in the history of changes.
#[derive(Clone, Copy)]
pub struct Moment(usize);

impl Variables {
    pub fn get(&self, name: &str) -> Option<Rc<[String]>> {
        let variable = self.current.get(name)?;
        (variable.exported || variable.shell == self.shell).then(|| variable.values.clone())
    }

    pub fn set(&mut self, name: &str, values: impl Into<Rc<[String]>>, export: bool) {
        let variable = Variable {
            values: values.into(),
            exported: export || self.current.get(name).is_some_and(|old| old.exported),
            shell: self.shell,
        };
        let old = self.current.insert(name.to_owned(), variable);
        self.changes.push((name.to_owned(), old));
    }

    pub fn forget(&mut self, name: &str) {
        self.set(name, [unknown::mark(name)], false);
    }

    /// Whether the inherited `PATH` is still searched first.
    pub fn path_is_inherited(&self) -> bool {
        let inherited = |path: &String| path.starts_with(&unknown::mark("PATH"));
        self.get("PATH")
            .is_none_or(|path| path.first().is_some_and(inherited))
    }

    pub fn now(&self) -> Moment {
        Moment(self.changes.len())
    }

    /// Takes back the changes since then, and names the variables concerned.
    pub fn rewind(&mut self, to: Moment) -> Vec<String> {
        let mut names = Vec::new();
        for (name, old) in self.changes.drain(to.0..).rev() {
            match old {
                Some(old) => self.current.insert(name.clone(), old),
                None => self.current.remove(&name),
            };
            names.push(name);
        }
        names
    }

    /// Makes unknown whatever changed since then, as after a branch that may not have run.
    /// Tells whether any of it had a value before.
    pub fn doubt(&mut self, since: Moment) -> bool {
        let path_kept = self.path_is_inherited();
        let names = self.rewind(since);
        let replaced = names.iter().any(|name| self.current.contains_key(name));
        for name in names {
            self.forget(&name);
        }
        if !path_kept {
            self.set("PATH", [unknown::mark("other")], false);
        }
        replaced
    }
}
