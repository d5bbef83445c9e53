//! Finds the files that decide a check's verdict, so that they can be protected from the model.

use std::collections::HashSet;
use std::path::PathBuf;

use super::rules::Library;
use super::shell;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckProgram {
    /// Relative to where the check starts, unless the command gives an absolute path.
    pub path: PathBuf,
    /// Nothing ran before it that could have built it.
    pub first: bool,
    pub run_by: RunBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunBy {
    /// `./check.sh`
    Itself,
    /// `bash t/run.sh`
    Shell,
    /// `python3 test_x.py`
    Interpreter,
}

/// The files whose exit status the command's depends on; not the producer in `./app | grep ok`.
pub fn check_programs(command: &str) -> Vec<CheckProgram> {
    let mut seen = HashSet::new();
    let programs = shell::follow(command, &Library::default(), &|_| None).programs;
    programs
        .into_iter()
        .filter(|(program, counts)| *counts && seen.insert(program.path.clone()))
        .map(|(program, _)| program)
        .collect()
}
