//! The only writers to stdout and stderr.

use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use serde::Serialize;

use crate::error::Result;
use crate::text::printable;

/// Prints text and a final newline. A pipe gets the exact text; a terminal gets no raw escapes.
pub fn text(text: &str) -> Result<()> {
    if io::stdout().is_terminal() {
        styled(&printable(text))
    } else {
        styled(text)
    }
}

/// Prints text whose foreign parts the caller has already made printable.
pub fn styled(text: &str) -> Result<()> {
    let newline = if text.ends_with('\n') { "" } else { "\n" };
    match io::stdout().write_all([text, newline].concat().as_bytes()) {
        // A reader that has seen enough, such as `head`, is not an error.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written.context("cannot write to stdout")?),
    }
}

/// Prints one JSON document on one line.
pub fn json(value: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_string(value).context("cannot encode the output")?;
    // JSON lets the controls above ASCII through, and a terminal acts on them.
    while let Some(control) = line.chars().find(|c| c.is_control()) {
        line = line.replace(control, &format!("\\u{:04x}", u32::from(control)));
    }
    styled(&line)
}

/// Prints a line on stderr. There is nowhere to report a failure to do so.
pub fn note(text: &str) {
    let _ = io::stderr().write_all([&printable(text), "\n"].concat().as_bytes());
}
