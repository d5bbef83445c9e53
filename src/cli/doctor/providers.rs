//! Asks the providers for their models, all at once. One that lacks its key is not contacted.

use futures_util::future::join_all;
use serde::{Serialize, Serializer};

use crate::error::Result;
use crate::model::{
    self, Environment, Listing, ModelError, ModelErrorKind, Protocol, Provider, Settings,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ready,
    Refused,
    Unreachable,
    NotSetUp,
}

#[derive(Serialize)]
pub struct Surveyed {
    pub name: String,
    pub protocol: Protocol,
    pub state: State,
    #[serde(flatten)]
    pub listing: Option<Listing>,
    #[serde(rename = "error", serialize_with = "message")]
    pub failure: Option<ModelError>,
}

fn message<S: Serializer>(error: &Option<ModelError>, to: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(|error| &error.message).serialize(to)
}

/// Those named, or else all of them, with the ones that work first.
pub async fn survey(settings: &Settings, names: &[String]) -> Result<Vec<Surveyed>> {
    let rows: Vec<_> = if names.is_empty() {
        model::providers(settings).collect()
    } else {
        let found = names
            .iter()
            .map(|name| model::find_provider(settings, name));
        found.collect::<Result<_, _>>()?
    };
    let mut surveyed = join_all(rows.into_iter().map(|row| ask(row, settings))).await;
    surveyed.sort_by_key(|one| one.state);
    Ok(surveyed)
}

async fn ask((name, provider): (&str, &Provider), settings: &Settings) -> Surveyed {
    let listing = Listing::of(name, settings, Environment::PROCESS).await;
    Surveyed {
        name: name.into(),
        protocol: provider.protocol,
        state: match listing.as_ref().map_err(|error| error.kind) {
            Ok(_) => State::Ready,
            Err(ModelErrorKind::Usage) => State::NotSetUp,
            Err(ModelErrorKind::Unreachable) => State::Unreachable,
            Err(_) => State::Refused,
        },
        failure: listing.as_ref().err().cloned(),
        listing: listing.ok(),
    }
}
