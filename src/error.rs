//! An error that ends a command: its kind, its cause, and a hint that says what to do next.

use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage, configuration or input. Nothing ran.
    Usage,
    /// An internal or I/O error, or a look-up that found nothing.
    Failed,
}

#[derive(Debug)]
pub struct Error {
    pub kind: ErrorKind,
    cause: anyhow::Error,
    pub hint: Option<String>,
}

impl Error {
    pub fn usage(message: impl Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            cause: anyhow::Error::msg(message.to_string()),
            hint: None,
        }
    }

    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.cause)
    }
}

impl From<anyhow::Error> for Error {
    fn from(cause: anyhow::Error) -> Self {
        Self {
            kind: ErrorKind::Failed,
            cause,
            hint: None,
        }
    }
}
