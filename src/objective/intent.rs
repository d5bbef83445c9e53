//! What a command is about to do, as far as the host can tell before it runs.

use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// How a call bears on the workspace's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Footprint {
    /// Known to change nothing.
    Reads,
    /// Runs a program that the host knows nothing about.
    MayWrite,
    /// Changes a file on purpose.
    Edits,
}

/// What makes two external effects the same effect.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// Such as `http.post` or `tunnel`; the same whichever program does it.
    pub kind: String,
    /// What is acted on, readable and free of credentials.
    pub target: String,
    /// The remaining fields of identity, in canonical form.
    pub payload: Digest,
}

/// One external effect that a command would have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    #[serde(flatten)]
    pub identity: Identity,
    /// A request to this machine, which may repeat after an edit.
    pub loopback: bool,
}

/// An earlier effect that a command undoes, as `docker rm` undoes `docker run -d`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inverse {
    pub kind: String,
    /// The effect's target, or the start of the handle that its command printed.
    pub name: String,
}

/// A test that the host runs itself, with an outcome that is typed and not read from prose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    /// The status of a GET of this URL.
    Http(String),
    /// The first bytes that `host:port` sends, which must start with `expect`.
    Tcp { address: String, expect: String },
}
