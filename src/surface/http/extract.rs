//! Reading a request's body and headers, by the schemas that the OpenAPI document gives.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use futures_util::StreamExt;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::problem::{Answer, Problem};
use crate::error::Error;
use crate::schema::Schema;
use crate::sync::lock;
use crate::text::{decode, one_line};

const MOST_BYTES: usize = 4 << 20;
/// A client that is still sending would meet a closed connection, and never see the refusal.
const MOST_DISCARDED: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(60);
pub const KEY_HEADER: &str = "Idempotency-Key";
pub const MOST_KEY_BYTES: usize = 255;

/// The schema of something that a client sends, with no references in it.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    (settings.into_generator().into_root_schema_for::<T>()).to_value()
}

pub fn compile(schema: &Value) -> Answer<Schema> {
    Ok(Schema::compile(schema).map_err(Error::failed)?)
}

pub fn validate(schema: &Schema, value: &Value) -> Answer<()> {
    match schema.errors(value).join("; ") {
        errors if errors.is_empty() => Ok(()),
        errors => Err(Problem::malformed(errors)),
    }
}

fn validate_as<T: JsonSchema>(value: &Value) -> Answer<()> {
    static COMPILED: Mutex<BTreeMap<&str, Arc<Schema>>> = Mutex::new(BTreeMap::new());
    let mut compiled = lock(&COMPILED);
    let name = std::any::type_name::<T>();
    if !compiled.contains_key(name) {
        compiled.insert(name, Arc::new(compile(&schema_of::<T>())?));
    }
    validate(&compiled[name], value)
}

/// A JSON body, whatever type it is said to have. An empty one is an empty object.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned + JsonSchema, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        let late = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took over a minute");
        let bytes = tokio::time::timeout(PATIENCE, read(request)).await;
        let value = match bytes.map_err(late)?? {
            bytes if bytes.is_empty() => json!({}),
            bytes => serde_json::from_str(&decode(&bytes))
                .map_err(|cause| Problem::malformed(format!("the body is not JSON: {cause}")))?,
        };
        validate_as::<T>(&value)?;
        let body = serde_path_to_error::deserialize(value);
        let unusable = |cause| Error::usage(one_line(&format!("{cause}"), 300));
        Ok(Self(body.map_err(unusable)?))
    }
}

async fn read(request: Request) -> Answer<Vec<u8>> {
    let (mut pieces, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
    let mut size = 0;
    while size <= MOST_DISCARDED
        && let Some(piece) = pieces.next().await
    {
        let cut = |cause| Problem::malformed(format!("cannot read the body: {cause}"));
        let piece = piece.map_err(cut)?;
        size += piece.len();
        if size <= MOST_BYTES {
            bytes.extend_from_slice(&piece);
        }
    }
    if size <= MOST_BYTES {
        return Ok(bytes);
    }
    let cause = format!("the body is over {} MiB", MOST_BYTES >> 20);
    Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
        .hint("put long input in a file of the workspace, and name that in the task"))
}

/// The parameters of the query.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned + Serialize + JsonSchema, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let bad = |text: String| Problem::malformed(one_line(&text, 300));
        let Query(params) = Query::try_from_uri(&parts.uri).map_err(|it| bad(it.body_text()))?;
        validate_as::<T>(&json!(params))?;
        Ok(Self(params))
    }
}

/// The draft standard has the key in quotes, and most clients send it bare.
pub fn idempotency_key(headers: &HeaderMap) -> Answer<Option<String>> {
    let Some(header) = headers.get(KEY_HEADER) else {
        return Ok(None);
    };
    let text = header.to_str().unwrap_or_default();
    if !(1..=MOST_KEY_BYTES).contains(&text.len()) || text.contains('\t') {
        return Err(Problem::malformed(format!(
            "{KEY_HEADER} must be 1 to {MOST_KEY_BYTES} characters of ASCII"
        )));
    }
    let quoted = text.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    Ok(Some(quoted.unwrap_or(text).into()))
}

/// Words for the model, which must say something.
pub fn words(field: &str, text: &str) -> Answer<String> {
    match text.trim() {
        "" => Err(Error::usage(format!("`{field}` is blank")).into()),
        text => Ok(text.into()),
    }
}
