//! One invocation as a rule sees it: its arguments, and the files and input that they name.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::args::Args;
use crate::objective::recognise::files::{Files, Stdin};
use crate::objective::recognise::unknown;

/// How many folders up a manifest or a repository is sought.
pub const MAX_PARENTS: usize = 8;

pub struct Call<'a> {
    pub args: Args<'a>,
    pub aliases: &'a BTreeMap<String, String>,
    pub files: &'a Files<'a>,
    pub stdin: &'a Stdin,
    /// Something was read that may be different by the time the invocation runs.
    pub unsettled: Cell<bool>,
}

impl Call<'_> {
    /// An operand. The first gets its usual name, also in the form `alias/rest`.
    pub fn operand(&self, n: usize) -> String {
        let operand = self.args.operands[n];
        let (head, rest) = operand.split_at(operand.find('/').unwrap_or(operand.len()));
        match self.aliases.get(head) {
            Some(name) if n == 0 => format!("{name}{rest}"),
            _ => operand.to_owned(),
        }
    }

    /// The content of a file or, for `-`, of standard input. A missing file is known by its name.
    pub fn content(&self, path: &str) -> String {
        if matches!(path, "-" | "/dev/stdin") {
            return self.input().unwrap_or_else(|| unknown::mark("stdin"));
        }
        self.existing(path)
            .unwrap_or_else(|| format!("no file {path}"))
    }

    pub fn input(&self) -> Option<String> {
        self.files.input(self.stdin).map(|text| text.to_string())
    }

    pub fn existing(&self, path: &str) -> Option<String> {
        let content = self.files.get(path);
        if content
            .as_ref()
            .map_or(self.files.disturbed, |content| !content.settled)
        {
            self.unsettled.set(true);
        }
        content.map(|content| content.text.to_string())
    }

    pub fn upwards(&self, name: &str) -> Vec<String> {
        (0..=MAX_PARENTS)
            .filter_map(|n| self.existing(&("../".repeat(n) + name)))
            .collect()
    }
}
