//! The routes that serve the catalog.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::Params;
use super::problem::{Answer, Problem};
use super::{App, blocking};
use crate::catalog::{Catalog, Entry, Found, Query};
use crate::text::one_line;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// What you want to do, in your own words. Without it, entries are listed in their order.
    #[schemars(length(max = 2_000))]
    q: Option<String>,
    /// Only entries of this kind, such as command, tool, api, workflow or guide.
    kind: Option<String>,
    /// At most so many entries; 5 for a need, if it is left out.
    #[schemars(range(min = 1, max = 1_000))]
    limit: Option<usize>,
}

pub async fn search(
    State(app): State<Arc<App>>,
    Params(search): Params<Search>,
) -> Answer<Json<Found>> {
    blocking(&app, move |_| {
        let need = search.q.as_deref().unwrap_or_default().trim();
        let usual = (!need.is_empty()).then_some(Query::DEFAULT_LIMIT);
        let results = Catalog::embedded()?.search(Query {
            need,
            kind: search.kind.as_deref(),
            limit: search.limit.or(usual).unwrap_or(usize::MAX),
        })?;
        let intents = Vec::new();
        Ok(Json(Found { results, intents }))
    })
    .await
}

pub async fn bootstrap(State(app): State<Arc<App>>) -> Answer<Json<Found>> {
    let found = |_: &App| Ok(Catalog::embedded()?.starting_points(usize::MAX)?);
    blocking(&app, found).await.map(Json)
}

pub async fn show(State(app): State<Arc<App>>, Path(id): Path<String>) -> Answer<Json<Entry>> {
    blocking(&app, move |_| {
        let (catalog, id) = (Catalog::embedded()?, one_line(&id, 200));
        if let Some(entry) = catalog.get(&id)? {
            return Ok(Json(entry));
        }
        let near = Vec::from_iter(catalog.suggest(&id)?.iter().map(ToString::to_string));
        let hint = match near.join(" or ") {
            near if near.is_empty() => "GET /v1/discovery?q= searches by need".into(),
            near => format!("did you mean {near}?"),
        };
        Err(Problem::missing(format!("there is no entry {id:?}")).hint(hint))
    })
    .await
}
