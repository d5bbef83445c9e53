//! What a user can set about the model.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Audience, Effort, ModelError, Price, Provider, provider};
use crate::config::ModelOptions;

/// Each field is unset until a flag, the environment or a configuration file sets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    /// How hard the model thinks. Unset leaves it to the provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Effort>,
    /// By `PROVIDER/NAME`, or by `PROVIDER` for all of its models.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prices: BTreeMap<String, Price>,
    /// The user's own providers. Their headers may hold secrets, so they are never written out,
    /// and a resumed run takes them from the configuration again.
    #[serde(skip_serializing)]
    pub providers: BTreeMap<String, Provider>,
    /// Who is told of a download, and asked about one.
    #[serde(skip)]
    pub audience: Audience,
}

impl Settings {
    pub(super) fn check(&self) -> Result<(), ModelError> {
        let zeros = [
            (
                "first_byte_timeout",
                self.first_byte_timeout == Some(Duration::ZERO),
            ),
            ("idle_timeout", self.idle_timeout == Some(Duration::ZERO)),
            ("context_size", self.context_size == Some(0)),
        ];
        let mut prices = self.prices.values();
        let message = match zeros.iter().find(|(_, is_zero)| *is_zero) {
            Some((name, _)) => format!("`{name}` cannot be 0"),
            None if prices.all(Price::is_valid) => return Ok(()),
            None => "a price must be dollars for a million tokens, 0 or more".into(),
        };
        Err(ModelError::bad_usage(message).with_hint("correct the setting, or leave it out"))
    }

    /// The price of the model called `PROVIDER/NAME`.
    pub(super) fn price_of(&self, model: &str) -> Option<Price> {
        let of_provider = || self.prices.get(model.split('/').next()?);
        self.prices.get(model).or_else(of_provider).copied()
    }

    /// Like [`super::key_variables`], with those of the user's own providers.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        let rows = self.providers.values();
        let own = rows.flat_map(|row| {
            row.key_variables
                .iter()
                .chain(row.header_variables.values())
        });
        let built_in = provider::key_variables().map(|name| -> &str { name });
        own.map(String::as_str).chain(built_in)
    }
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
            reasoning: options.reasoning,
            prices: options.prices.clone(),
            providers: options.providers.clone(),
            audience: Audience::default(),
        }
    }
}
