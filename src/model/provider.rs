//! Finds a provider by its name, among the user's and the built-in ones.

use super::{ModelError, Settings};
use crate::config::provider::{BUILT_IN, Provider};
use crate::text::nearest;

/// The provider that has no row, since it has no server.
pub(super) const LOCAL: &str = "local";

/// Every environment variable that may hold a key of a built-in provider.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    let variables = BUILT_IN.iter().flat_map(|row| &row.key_variables);
    variables.map(String::as_str)
}

/// In order of preference: the user's providers, then the built-in ones that they do not replace.
pub fn all(settings: &Settings) -> impl Iterator<Item = (&str, &Provider)> {
    let own = settings.providers.iter();
    let built_in = BUILT_IN.iter().map(|row| (&row.name, row));
    let built_in = built_in.filter(|(name, _)| !settings.providers.contains_key(*name));
    own.chain(built_in).map(|(name, row)| (name.as_str(), row))
}

pub fn find<'a>(
    settings: &'a Settings,
    wanted: &str,
) -> Result<(&'a str, &'a Provider), ModelError> {
    if let Some(found) = all(settings).find(|(name, _)| name.eq_ignore_ascii_case(wanted)) {
        return Ok(found);
    }
    if wanted.eq_ignore_ascii_case(LOCAL) {
        let error = ModelError::bad_usage("`local` has no server to ask");
        return Err(error.with_hint("`omnius show provider.local` lists its models"));
    }
    let names: Vec<&str> = all(settings).map(|(name, _)| name).chain([LOCAL]).collect();
    let hint = match nearest(wanted, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("write PROVIDER/NAME, with one of: {}", names.join(", ")),
    };
    Err(ModelError::bad_usage(format!("there is no provider {wanted:?}")).with_hint(hint))
}
