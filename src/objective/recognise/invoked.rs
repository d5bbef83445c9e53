//! One invocation within a command line, for those who judge it against the sandbox.

use super::rules::base_name;

/// How many invocations of one command are kept.
pub(super) const MOST: usize = 256;

/// A part that is known only at run time reads `${NAME}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Invoked {
    /// Never empty.
    pub argv: Vec<String>,
    /// Relative to where the command starts.
    pub folder: String,
    /// It stands in the command itself, and not in a script or a function.
    pub direct: bool,
    pub detached: bool,
    /// The place of its effect among the command's. Of several, one that leaves this machine.
    pub effect: Option<usize>,
}

impl Invoked {
    pub fn program(&self) -> &str {
        base_name(&self.argv[0])
    }

    /// The arguments that are no options. The value of an option is among them.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let words = self.argv[1..].iter().map(String::as_str);
        words.filter(|word| !word.starts_with('-'))
    }

    pub fn has(&self, options: &[&str]) -> bool {
        self.argv
            .iter()
            .any(|word| options.contains(&word.as_str()))
    }
}
