//! The only writers to stdout and stderr.

use std::cell::RefCell;
use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use serde::Serialize;

use crate::error::Result;
use crate::text::printable;

thread_local! {
    /// The notes so far, while they are kept from stderr.
    static NOTES: RefCell<Option<String>> = const { RefCell::new(None) };
}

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
    let line = [&printable(text), "\n"].concat();
    NOTES.with_borrow_mut(|notes| match notes {
        Some(notes) => notes.push_str(&line),
        None => _ = io::stderr().write_all(line.as_bytes()),
    });
}

/// A page with its notes at the top, for a session, which alone may write to its terminal.
pub fn with_notes(page: impl FnOnce() -> Result<String>) -> Result<String> {
    NOTES.set(Some(String::new()));
    let page = page();
    let notes = NOTES.take().unwrap_or_default();
    Ok(notes + &page?)
}
