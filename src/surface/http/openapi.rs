//! Describing a route, and the OpenAPI 3.1 document of them all. Its schemas are those of the types
//! that the handlers read and write.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::StatusCode;
use axum::routing::{self, MethodRouter};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::App;
use super::events::{Closing, LAST_ID_HEADER};
use super::extract::{KEY_HEADER, MOST_KEY_BYTES, schema_of};
use super::problem::{self, Problem};
use super::status::{Run, Wait};
use crate::event::Event;

const JSON: &str = "application/json";
/// What can go wrong with a request that has a body, each of which starts a run.
const REFUSALS: [StatusCode; 7] = [
    StatusCode::NOT_FOUND,
    StatusCode::REQUEST_TIMEOUT,
    StatusCode::CONFLICT,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNPROCESSABLE_ENTITY,
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::SERVICE_UNAVAILABLE,
];

pub struct Route {
    pub path: &'static str,
    pub handler: MethodRouter<Arc<App>>,
    pub has_query: bool,
    method: &'static str,
    id: &'static str,
    summary: &'static str,
    /// These wait until the document is asked for.
    details: Vec<Detail>,
}

/// Adds to an operation of the document.
type Detail = Box<dyn Fn(&mut Value, &mut SchemaGenerator)>;

impl Route {
    pub fn get<T: 'static>(
        path: &'static str,
        id: &'static str,
        handler: impl Handler<T, Arc<App>>,
    ) -> Self {
        Self::new("get", path, id, routing::get(handler))
    }

    pub fn post<T: 'static>(
        path: &'static str,
        id: &'static str,
        handler: impl Handler<T, Arc<App>>,
    ) -> Self {
        Self::new("post", path, id, routing::post(handler))
    }

    fn new(
        method: &'static str,
        path: &'static str,
        id: &'static str,
        handler: MethodRouter<Arc<App>>,
    ) -> Self {
        let (summary, details) = ("", Vec::new());
        Self {
            path,
            handler,
            has_query: false,
            method,
            id,
            summary,
            details,
        }
    }

    pub fn needs_token(&self) -> bool {
        self.path.starts_with("/v1/")
    }

    pub fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    fn with(mut self, detail: impl Fn(&mut Value, &mut SchemaGenerator) + 'static) -> Self {
        self.details.push(Box::new(detail));
        self
    }

    pub fn query<T: JsonSchema>(mut self) -> Self {
        self.has_query = true;
        self.with(|operation, _| {
            let schema = schema_of::<T>();
            for (name, schema) in schema["properties"].as_object().into_iter().flatten() {
                let mut schema = schema.clone();
                // A query has no null: the parameter is left out.
                schema["type"] = schema["type"][0].take();
                parameter(operation, "query", name, schema);
            }
        })
    }

    pub fn keyed(self) -> Self {
        self.with(|operation, _| {
            let schema = json!({
                "description": "The same key and request again is the same run.",
                "type": "string", "maxLength": MOST_KEY_BYTES, "pattern": "^[!-~]([ -~]*[!-~])?$",
            });
            parameter(operation, "header", KEY_HEADER, schema);
        })
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        self.fails(&REFUSALS).with(|operation, _| {
            let schema = schema_of::<T>();
            let required = schema.get("required").is_some();
            operation["requestBody"] =
                json!({"required": required, "content": {JSON: {"schema": schema}}});
        })
    }

    pub fn gives<T: JsonSchema>(self) -> Self {
        self.with(|operation, types| {
            operation["responses"]["200"] = response("OK", JSON, types.subschema_for::<T>());
        })
    }

    /// It takes a `T`, and starts a run or goes on with one.
    pub fn starts<T: JsonSchema>(self) -> Self {
        self.takes::<T>().query::<Wait>().with(|operation, types| {
            let link =
                |id| json!({"operationId": id, "parameters": {"run_id": "$response.body#/run_id"}});
            let uses = ["getRun", "streamEvents", "resumeRun", "cancelRun"];
            let links = Value::from_iter(uses.map(|id| (id, link(id))));
            let replies = [
                ("200", "It has stopped within `wait`"),
                ("202", "It is accepted"),
            ];
            for (status, meaning) in replies {
                let mut reply = response(meaning, JSON, types.subschema_for::<Run>());
                reply["headers"]["Location"] =
                    json!({"required": true, "schema": {"type": "string"}});
                reply["links"] = links.clone();
                operation["responses"][status] = reply;
            }
        })
    }

    pub fn streams(self) -> Self {
        self.with(|operation, types| {
            let last = json!({
                "description": "Send only the events after this one.",
                "type": "integer", "minimum": 0, "maximum": u64::MAX,
            });
            parameter(operation, "header", LAST_ID_HEADER, last);
            let data = [types.subschema_for::<Event>(), types.subschema_for::<Closing>()];
            let event = schemars::json_schema!({
                "type": "object",
                "required": ["event", "data"],
                "properties": {
                    "id": {"type": "string"},
                    "event": {"type": "string"},
                    "data": {"type": "string", "contentMediaType": JSON, "contentSchema": {"anyOf": data}},
                },
            });
            let meaning = "Server-sent events, each named by the `type` of its data";
            operation["responses"]["200"] = response(meaning, "text/event-stream", event);
        })
    }

    pub fn fails(self, statuses: &'static [StatusCode]) -> Self {
        self.with(move |operation, types| {
            for status in statuses {
                let meaning = status.canonical_reason().unwrap_or_default();
                operation["responses"][status.as_str()] = response(
                    meaning,
                    problem::MEDIA_TYPE,
                    types.subschema_for::<Problem>(),
                );
            }
        })
    }

    fn operation(mut self, types: &mut SchemaGenerator) -> Value {
        let mut operation =
            json!({"operationId": self.id, "summary": self.summary, "parameters": []});
        let named = |part: &'static str| part.strip_prefix('{')?.strip_suffix('}');
        if let Some(name) = self.path.split('/').find_map(named) {
            parameter(&mut operation, "path", name, json!({"type": "string"}));
            self = self.fails(&[StatusCode::NOT_FOUND]);
        }
        if self.needs_token() {
            operation["security"] = json!([{"token": []}]);
            self = self.fails(&[
                StatusCode::BAD_REQUEST,
                StatusCode::UNAUTHORIZED,
                StatusCode::FORBIDDEN,
                StatusCode::INTERNAL_SERVER_ERROR,
            ]);
        }
        for detail in &self.details {
            detail(&mut operation, types);
        }
        if let Some(responses) = operation["responses"].as_object_mut() {
            responses.sort_keys();
        }
        operation
    }
}

fn parameter(operation: &mut Value, place: &str, name: &str, mut schema: Value) {
    let mut parameter = json!({"name": name, "in": place, "required": place == "path"});
    if let Some(words) = (schema.as_object_mut()).and_then(|it| it.shift_remove("description")) {
        parameter["description"] = words;
    }
    parameter["schema"] = schema;
    if let Some(all) = operation["parameters"].as_array_mut() {
        all.push(parameter);
    }
}

fn response(meaning: &str, media_type: &str, schema: Schema) -> Value {
    json!({"description": meaning, "content": {media_type: {"schema": schema}}})
}

pub fn document(routes: Vec<Route>) -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    let (mut types, mut paths) = (settings.into_generator(), json!({}));
    for route in routes {
        let (path, method) = (route.path, route.method);
        paths[path][method] = route.operation(&mut types);
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": env!("CARGO_PKG_NAME"),
            "version": env!("CARGO_PKG_VERSION"),
            "description": env!("CARGO_PKG_DESCRIPTION"),
        },
        "paths": paths,
        "components": {
            "schemas": types.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}
