//! Amounts of money, and the prices of tokens.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

/// US dollars, held in billionths so that sums are exact.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(from = "f64", into = "f64")]
pub struct Cost(u64);

impl Cost {
    /// A limit as people type it: `0.5` or `$0.50`.
    pub(super) fn bound(text: &str) -> Result<Self, &'static str> {
        let dollars = text.trim().trim_start_matches('$').parse::<f64>().ok();
        let cost = dollars.filter(|it| it.is_finite()).map(Self::from);
        (cost.filter(|cost| cost.0 > 0)).ok_or("expected US dollars, more than 0, such as 0.50")
    }

    pub(super) fn written_bound<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Self>, D::Error> {
        let bound = |dollars: f64| Self::bound(&dollars.to_string()).map_err(de::Error::custom);
        Option::deserialize(from)?.map(bound).transpose()
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl From<f64> for Cost {
    fn from(dollars: f64) -> Self {
        Self((dollars * 1e9).round() as u64)
    }
}

impl From<Cost> for f64 {
    fn from(cost: Cost) -> Self {
        cost.0 as f64 / 1e9
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${:.4}", f64::from(*self))
    }
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Defaults to the price of input, so that a cost bound errs towards stopping.
    pub cache_read: Option<f64>,
    /// Defaults to a quarter more than input, for the same reason.
    pub cache_write: Option<f64>,
}

impl Price {
    pub fn is_valid(&self) -> bool {
        let rates = [self.input, self.output].into_iter();
        let mut rates = rates.chain(self.cache_read).chain(self.cache_write);
        rates.all(|rate| rate.is_finite() && rate >= 0.0)
    }
}
