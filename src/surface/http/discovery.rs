//! The routes that serve the catalog, with the MCP tools and skills that the server's runs may use.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::extract::Params;
use super::problem::{Answer, Problem};
use super::{App, blocking};
use crate::catalog::{Catalog, Entry, Found, Query};
use crate::error::Result;
use crate::extensions::Stock;
use crate::model::ToolSpec;
use crate::text::one_line;
use crate::tools::{self, permit::selection};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// What you want to do, in your own words. Without it, entries are listed in their order.
    #[schemars(length(max = 2_000))]
    q: Option<String>,
    /// Only entries of this kind, such as command, tool, api, workflow, guide, mcp or skill.
    kind: Option<String>,
    /// At most so many entries; 5 for a need, if it is left out.
    #[schemars(range(min = 1, max = 1_000))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Shown {
    #[serde(flatten)]
    entry: Entry,
    /// The JSON Schema of a tool's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Value>,
}

fn catalog(app: &App, stock: &Stock) -> Result<Catalog> {
    stock.catalog(|id| selection::admits(app.ceiling.options(), id))
}

pub async fn search(
    State(app): State<Arc<App>>,
    Params(search): Params<Search>,
) -> Answer<Json<Found>> {
    blocking(&app, move |app| {
        let need = search.q.as_deref().unwrap_or_default().trim();
        let usual = (!need.is_empty()).then_some(Query::DEFAULT_LIMIT);
        let results = catalog(app, &app.ceiling.stock()?)?.search(Query {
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

pub async fn show(State(app): State<Arc<App>>, Path(id): Path<String>) -> Answer<Json<Shown>> {
    blocking(&app, move |app| {
        let id = one_line(&id, 200);
        // No server or skill can take a name of omnius's own.
        if let Some(entry) = Catalog::embedded()?.get(&id)? {
            let is_its = |it: &ToolSpec| entry.kind == "tool" && it.name == entry.id.name();
            let parameters = tools::specs()
                .into_iter()
                .find(is_its)
                .map(|it| it.parameters);
            return Ok(Json(Shown { entry, parameters }));
        }
        let stock = app.ceiling.stock()?;
        let catalog = catalog(app, &stock)?;
        if let Some(mut entry) = catalog.get(&id)? {
            let parameters = stock.complete(&mut entry);
            return Ok(Json(Shown { entry, parameters }));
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
