//! Why a model gave no reply, in the terms that a caller acts on.

use std::fmt::Display;

use super::{Trouble, Usage};
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// A bad name or URL, a missing key, or no model to be found. Nothing was asked.
    Usage,
    /// No whole reply came, even after retries.
    Unreachable,
    /// The provider turned the request down: a bad key, an unknown model, a spent quota.
    Rejected,
    /// The model or its server cannot call tools.
    NoTools,
    /// The conversation does not fit the context window.
    Overflow { window: Option<u32> },
    /// The reply hit the output limit.
    Truncated,
    /// The model wrote a call that cannot be read. The message is fit to send back to it.
    Malformed,
    /// The model declined, or a content filter stopped it.
    Refused,
}

/// The message and the hint are printable, and hold no credential.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ModelErrorKind,
    pub message: String,
    pub hint: Option<String>,
    /// What the failed attempts spent.
    pub usage: Usage,
    /// The finer class, when the provider itself reported the failure.
    pub trouble: Option<Trouble>,
}

impl ModelError {
    pub fn new(kind: ModelErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            hint: None,
            usage: Usage::default(),
            trouble: None,
        }
    }

    pub(super) fn bad_usage(message: impl Display) -> Self {
        Self::new(ModelErrorKind::Usage, message)
    }

    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        let mut converted = match error.kind {
            ModelErrorKind::Usage => Self::usage(error.message),
            _ => Self::failed(error.message),
        };
        converted.hint = error.hint;
        converted
    }
}
