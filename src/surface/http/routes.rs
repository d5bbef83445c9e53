//! Every route, once: the router and the OpenAPI document are both made from this list.

use std::sync::{Arc, LazyLock};

use axum::http::StatusCode;
use axum::middleware::{from_extractor, from_fn, from_fn_with_state};
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::extract::Params;
use super::openapi::{self, Route};
use super::status::{Run, Wait};
use super::{App, auth, chat, discovery, events, problem, runs, tools};
use crate::catalog::Found;

fn all() -> Vec<Route> {
    vec![
        Route::post("/v1/run", "startRun", runs::start)
            .summary("Start a run, which is journaled before the reply")
            .starts::<runs::NewRun>()
            .keyed(),
        Route::get("/v1/runs", "listRuns", runs::list)
            .summary("List the workspace's runs, newest first")
            .query::<runs::Page>()
            .gives::<runs::Runs>(),
        Route::get("/v1/runs/{run_id}", "getRun", runs::show)
            .summary("A run's status, and its result once it has stopped")
            .query::<Wait>()
            .gives::<Run>(),
        Route::get("/v1/runs/{run_id}/events", "streamEvents", events::stream)
            .summary("A run's events, past and to come, until it stops")
            .streams(),
        Route::post("/v1/runs/{run_id}/resume", "resumeRun", runs::resume)
            .summary("Go on with a run that stopped, or answer its question")
            .starts::<runs::Resume>(),
        Route::post("/v1/runs/{run_id}/cancel", "cancelRun", runs::cancel)
            .summary("Stop a run and its processes; it can be resumed")
            .gives::<Run>()
            .fails(&[StatusCode::CONFLICT]),
        Route::post("/v1/chat", "sendMessage", chat::send)
            .summary("Send the agent a message, and wait for its answer unless `wait` is 0")
            .starts::<chat::NewMessage>()
            .keyed(),
        Route::get("/v1/chats/{chat_id}", "getChat", chat::show)
            .summary("The messages of a chat")
            .gives::<chat::Chat>()
            .fails(&[StatusCode::UNPROCESSABLE_ENTITY]),
        Route::get("/v1/tools", "listTools", tools::list)
            .summary("The tools that can be called with no agent")
            .gives::<tools::Tools>(),
        Route::get("/v1/tools/{name}", "getTool", tools::show)
            .summary("One such tool, with the schema of its arguments")
            .gives::<tools::Tool>(),
        Route::post("/v1/tools/{name}/call", "callTool", tools::call)
            .summary("Call a tool under the sandbox, and wait for its result")
            .takes::<tools::NewCall>()
            .gives::<tools::Called>()
            .keyed(),
        Route::get("/v1/discovery", "searchCatalog", discovery::search)
            .summary("Search the catalog of what omnius can do")
            .query::<discovery::Search>()
            .gives::<Found>(),
        Route::get(
            "/v1/discovery/bootstrap",
            "getIntents",
            discovery::bootstrap,
        )
        .summary("The starting points, each with the entry to read first")
        .gives::<Found>(),
        Route::get("/v1/discovery/{id}", "getEntry", discovery::show)
            .summary("One entry of the catalog, by its ID or an alias")
            .gives::<discovery::Shown>(),
        Route::get("/health", "getHealth", async || Json(Health::Ok))
            .summary("Whether the server is up")
            .gives::<Health>(),
        Route::get("/version", "getVersion", async || Json(VERSION))
            .summary("The version of omnius")
            .gives::<Version>(),
        Route::get("/openapi.json", "getOpenApi", document)
            .summary("This document")
            .gives::<Map<String, Value>>(),
    ]
}

/// The query of a route that takes none.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
enum Health {
    Ok,
}

#[derive(Serialize, JsonSchema)]
struct Version {
    name: &'static str,
    version: &'static str,
}

const VERSION: Version = Version {
    name: env!("CARGO_PKG_NAME"),
    version: env!("CARGO_PKG_VERSION"),
};

async fn document() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| openapi::document(all()));
    Json(&DOCUMENT)
}

pub fn router(app: Arc<App>) -> Router {
    let add = |router: Router<_>, route: Route| {
        let token = from_fn_with_state(Arc::clone(&app), auth::require);
        let handler = match route.needs_token() {
            true if route.has_query => route.handler.route_layer(token),
            true => (route
                .handler
                .route_layer(from_extractor::<Params<Nothing>>()))
            .route_layer(token),
            false => route.handler,
        };
        router.route(route.path, handler)
    };
    let router = all().into_iter().fold(Router::new(), add);
    router.layer(from_fn(problem::uniform)).with_state(app)
}
