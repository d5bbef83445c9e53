//! An error that ends a command: its kind, its cause, and a hint that says what to do next.

use std::fmt::{self, Display};
use std::io;

use nix::libc;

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

    /// Like [`Self::hint`], unless the `cause` is a shortage, which has a hint of its own.
    pub fn hint_for(self, cause: &io::Error, hint: &str) -> Self {
        self.hint(shortage(cause).unwrap_or(hint))
    }
}

/// What to do, if the machine has run out of space or of open files.
pub fn shortage(cause: &io::Error) -> Option<&'static str> {
    Some(match (cause.kind(), os_code(cause)) {
        (io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded, _) => {
            "free some space on that disk, and try again"
        }
        (_, Some(libc::EMFILE | libc::ENFILE)) => {
            "allow more open files with `ulimit -n`, and try again"
        }
        _ => return None,
    })
}

/// The system's own code, also from under a library's error.
pub fn os_code(cause: &io::Error) -> Option<i32> {
    let mut causes = std::iter::successors(Some(cause as &dyn std::error::Error), |it| it.source());
    causes.find_map(|it| it.downcast_ref::<io::Error>()?.raw_os_error())
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.cause)
    }
}

impl From<anyhow::Error> for Error {
    fn from(cause: anyhow::Error) -> Self {
        let hint = (cause.chain()).find_map(|it| shortage(it.downcast_ref()?));
        Self {
            kind: ErrorKind::Failed,
            hint: hint.map(String::from),
            cause,
        }
    }
}
