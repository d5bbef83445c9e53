//! What the sandbox can enforce on this machine.

use std::path::Path;

use serde::Serialize;

use super::Problem;
use crate::cli::exit::Exit;
use crate::config::{RunOptions, SandboxMode};
use crate::exec::Sandbox;

#[derive(Serialize)]
pub struct Enforcement {
    pub mode: SandboxMode,
    /// Whether this machine can confine commands, whatever the mode.
    pub available: bool,
}

/// Builds the sandbox as a run does.
pub fn examine(workspace: &Path, options: &RunOptions, problems: &mut Vec<Problem>) -> Enforcement {
    let mode = options.sandbox.unwrap_or_default();
    let failure = Sandbox::new(SandboxMode::default(), workspace, Vec::new()).err();
    let available = failure.is_none();
    let failure = failure.filter(|_| mode != SandboxMode::None);
    problems.extend(failure.map(|error| Problem {
        message: error.to_string(),
        hint: error.hint,
        exit: Exit::Usage,
    }));
    Enforcement { mode, available }
}
