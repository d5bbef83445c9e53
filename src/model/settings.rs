//! What a user can set about the model.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::ModelOptions;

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

impl From<&ModelOptions> for Settings {
    fn from(options: &ModelOptions) -> Self {
        Self {
            model: options.model.clone(),
            base_url: options.base_url.clone(),
            first_byte_timeout: options.first_byte_timeout.map(Into::into),
            idle_timeout: options.idle_timeout.map(Into::into),
            retries: options.retries,
            context_size: options.context_size,
        }
    }
}
