//! What a user can set about the model.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Each field is unset until a flag, the environment or a configuration file sets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// `PROVIDER/NAME`.
    pub model: Option<String>,
    pub base_url: Option<String>,
    /// How long the server may take to start a reply.
    #[serde(with = "humantime_serde")]
    pub first_byte_timeout: Option<Duration>,
    /// How long a reply that has begun may be silent.
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Option<Duration>,
    /// How many times a failed request is tried again.
    pub retries: Option<u32>,
    /// The context size in tokens, for a server that is told it or does not tell.
    pub context_size: Option<u32>,
}
