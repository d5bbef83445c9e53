//! Attachments, output schemas, completions and man pages.

mod attachments;
mod output_schema;
mod shell;

use serde_json::{Value, json};

use crate::run::{ask, assert_has, column, done, post, run_id, service, task, write};
use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};

/// The text as editors save it: plain, with a mark and CRLF, in UTF-16, and in Windows-1252.
fn as_saved(text: &str) -> [Vec<u8>; 4] {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    [
        text.into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(&windows).0.into(),
    ]
}

/// Exit 2 with this message, with no request made and no run recorded.
#[track_caller]
fn assert_refused(scratch: &Scratch, flags: &[&str], message: &str) {
    let (ran, model) = task(scratch, flags, [done()]);
    assert_eq!(ran.exits(2).warns(message).warns("hint: ").stdout, "");
    assert!(model.requests().is_empty() && !scratch.outside("state/runs").exists());
}

fn overflow() -> Response {
    Response::status(
        400,
        json!({"error": {"code": "context_length_exceeded", "message": "Too long."}}),
    )
}

const LONG_OUTPUT: &str = "seq 5000";
const SHORTENED: &str = "the conversation was shortened";
