//! The one place that picks exit codes.

use std::process::ExitCode;

use crate::adjudication::proceedings::Status;
use crate::error::ErrorKind;
use crate::journal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    NeedsInput = 3,
    Blocked = 4,
    Paused = 5,
    ProviderError = 6,
    Held = 7,
    InsufficientEvidence = 8,
    HungUp = 129,
    Interrupted = 130,
    Terminated = 143,
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Failed => Self::Failed,
        }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Decided => Self::Success,
            Status::InsufficientEvidence => Self::InsufficientEvidence,
            Status::Held => Self::Held,
            Status::ProviderError => Self::ProviderError,
            Status::Interrupted => Self::Interrupted,
        }
    }
}

impl From<journal::Status> for Exit {
    fn from(status: journal::Status) -> Self {
        use journal::Status;
        match status {
            Status::Verified | Status::Answered => Self::Success,
            Status::Failed => Self::Failed,
            Status::NeedsInput => Self::NeedsInput,
            Status::Blocked => Self::Blocked,
            Status::Paused => Self::Paused,
            Status::ProviderError => Self::ProviderError,
            Status::Interrupted => Self::Interrupted,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
