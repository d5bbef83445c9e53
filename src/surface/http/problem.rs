//! Errors as RFC 9457 has them.

use std::fmt::Display;

use axum::Json;
use axum::extract::Request;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, ErrorKind};
use crate::text::one_line;

pub const MEDIA_TYPE: &str = "application/problem+json";

pub type Answer<T> = Result<T, Problem>;

/// An error, as in RFC 9457.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    /// Always `about:blank`: the status says what kind of error it is.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    pub detail: String,
    /// What to do next.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: detail.to_string(),
            hint: None,
        }
    }

    /// The request does not fit the OpenAPI document.
    pub fn malformed(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail).hint("GET /openapi.json describes each request")
    }

    /// The request asks for more than the server has.
    pub fn wider(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
            .hint("a request can only narrow what `omnius serve` was started with")
    }

    pub fn missing(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    /// The run is not in a state for this.
    pub fn conflict(detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn is_conflict(&self) -> bool {
        self.status == StatusCode::CONFLICT.as_u16()
    }

    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    pub fn hint_of(self, error: Error) -> Self {
        let hint = error.hint;
        Self { hint, ..self }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind {
            ErrorKind::Usage => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, &error).hint_of(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "5"),
            _ => return response,
        };
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
        response
    }
}

/// Rewrites the errors that axum itself gives, so that none leaves in another form.
pub async fn uniform(request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = next.run(request).await;
    let (status, kind) = (response.status(), response.headers().get(CONTENT_TYPE));
    if status.as_u16() < 400 || kind.is_some_and(|kind| kind == MEDIA_TYPE) {
        return response;
    }
    let words = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    let detail = match words.unwrap_or_default() {
        words if words.is_empty() => format!("there is no route {method} {}", uri.path()),
        words => String::from_utf8_lossy(&words).into(),
    };
    let problem = Problem::new(status, one_line(&detail, 300));
    (problem.hint("GET /openapi.json describes the routes")).into_response()
}
