//! What went wrong with one attempt, before it is retried or explained to the user.

use std::error::Error;
use std::time::Duration;

use super::report::Report;

#[derive(Debug)]
pub(super) enum Fault {
    /// No connection could be made.
    Connect {
        cause: String,
        timed_out: bool,
    },
    /// The server's certificate was not accepted.
    Certificate(String),
    /// The connection failed once it was made.
    Dropped(String),
    NoFirstByte(Duration),
    Stalled(Duration),
    /// The stream ended before its terminal event.
    Cut,
    /// An event that the protocol does not allow.
    Garbled(String),
    /// A success that is no reply at all, such as a web page.
    NotAnApi,
    /// Past a limit of so many bytes.
    TooLarge(usize),
    Redirected(String),
    /// The provider said what is wrong, by a status or inside a stream.
    Reported(Box<Report>),
    /// The server read only this many tokens of a longer prompt, and did not say so.
    PromptCut(u64),
    /// The reply ran into the end of the context window.
    WindowFull,
    Truncated,
    Malformed(String),
    Refused(String),
}

impl From<Report> for Fault {
    fn from(report: Report) -> Self {
        Self::Reported(Box::new(report))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() {
            Self::Cut
        } else {
            Self::Garbled(error.to_string())
        }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        // The outer messages hold the URL, and say no more than that a request failed.
        let error = error.without_url();
        let cause = root_cause(&error).to_string();
        if !error.is_connect() {
            Self::Dropped(cause)
        } else if cause.contains("certificate") {
            Self::Certificate(cause)
        } else {
            let timed_out = error.is_timeout();
            let cause = if timed_out { "timed out".into() } else { cause };
            Self::Connect { cause, timed_out }
        }
    }
}

pub(super) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}
