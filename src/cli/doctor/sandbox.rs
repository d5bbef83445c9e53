//! What the sandbox can enforce on this machine.

use serde::Serialize;

use super::Problem;
use crate::cli::exit::Exit;
use crate::config::{RunOptions, SandboxMode};

#[derive(Serialize)]
pub struct Enforcement {
    pub mode: SandboxMode,
    /// Whether this machine can confine commands, whatever the mode.
    pub available: bool,
    /// How it falls short here.
    pub shortfall: Option<String>,
}

/// Builds the sandbox as a run does.
pub fn examine(options: &RunOptions, problems: &mut Vec<Problem>) -> Enforcement {
    let mode = options.sandbox.unwrap_or_default();
    let (shortfall, failure) = match crate::exec::survey() {
        Ok(shortfall) => (shortfall, None),
        Err(error) => (None, Some(error)),
    };
    let available = failure.is_none();
    let failure = failure.filter(|_| mode != SandboxMode::None);
    problems.extend(failure.map(|error| Problem {
        message: error.to_string(),
        hint: error.hint,
        exit: Exit::Usage,
    }));
    Enforcement {
        mode,
        available,
        shortfall,
    }
}
