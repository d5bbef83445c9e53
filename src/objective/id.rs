//! Short numbered IDs. Each kind is its own type, so that one cannot pass for another.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

macro_rules! numbered_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, JsonSchema)]
        #[schemars(with = "String", extend("pattern" = concat!("^", $prefix, "[1-9][0-9]*$")))]
        pub struct $name(std::num::NonZeroU32);

        impl $name {
            /// The ID of the item at this position of its list.
            pub fn at(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                (text.trim().to_ascii_lowercase().strip_prefix($prefix))
                    .and_then(|number| number.parse().ok())
                    .map(Self)
                    .ok_or_else(|| format!("{text:?} is not an ID such as {}1", $prefix))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

numbered_id!(
    /// A tool call and its result.
    EvidenceId,
    "r"
);
numbered_id!(
    /// An entry of the effect ledger.
    EffectId,
    "fx"
);
numbered_id!(
    /// A criterion of the contract.
    CriterionId,
    "c"
);
