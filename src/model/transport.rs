//! The one HTTP client: it sends a request and delivers the events of the reply, in bounded time
//! and space.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt, future};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Certificate, Client, ClientBuilder, Response};
use serde::de::DeserializeOwned;
use sse_stream::SseByteStream;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;
use url::Url;

use super::draft::MAX_CONTENT_BYTES;
use super::endpoint::{Endpoint, Environment};
use super::fault::{Fault, root_cause};
use super::report::Report;
use super::{ModelError, Protocol};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// For a question about the server, which runs no model.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// For what follows a reply that is already whole, and for the body of an error.
pub(super) const GRACE: Duration = Duration::from_secs(2);
/// Each token comes wrapped in some 300 bytes, and a reply may have 128,000 tokens.
const MAX_REPLY_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

type Chunks = BoxStream<'static, io::Result<Bytes>>;

pub(super) struct Transport {
    pub endpoint: Endpoint,
    client: Client,
    reached: AtomicBool,
}

impl Transport {
    pub fn new(endpoint: Endpoint, environment: Environment<'_>) -> Result<Self, ModelError> {
        let builder = crate::http::client(&endpoint.base)
            .default_headers(endpoint.headers.clone())
            .connect_timeout(CONNECT_TIMEOUT);
        let client = finish(builder, &endpoint.base, environment)?;
        Ok(Self {
            endpoint,
            client,
            reached: AtomicBool::new(false),
        })
    }

    /// Whether the server has ever answered.
    pub fn was_reached(&self) -> bool {
        self.reached.load(Ordering::Relaxed)
    }

    /// Posts a request, and returns once the body of a successful response has begun.
    pub async fn stream(&self, route: &str, body: Bytes) -> Result<Events, Fault> {
        let mut chunks = chunks(self.send(route, Some(body)).await?, MAX_REPLY_BYTES);
        let first = loop {
            let chunk = chunks.next().await.ok_or(Fault::Cut)?.map_err(broken)?;
            let chunk =
                chunk.slice_ref(chunk.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&chunk));
            if !chunk.trim_ascii().is_empty() {
                break chunk;
            }
        };
        // Servers and proxies mislabel their bodies, so the first byte picks the framing.
        let start = first.trim_ascii()[0];
        let chunks = stream::iter([Ok(first)]).chain(chunks).boxed();
        Ok(Events(match start {
            b'<' => return Err(Fault::NotAnApi),
            b'{' if self.endpoint.provider.protocol == Protocol::Ollama => lines(chunks),
            b'{' => document(chunks),
            _ => server_sent(chunks),
        }))
    }

    /// One try at a small JSON document: a GET, or a POST of `body`.
    pub async fn look_up<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Option<Bytes>,
    ) -> Result<T, Fault> {
        let fetch = async { whole(chunks(self.send(route, body).await?, MAX_REPLY_BYTES)).await };
        let text = timeout(LOOKUP_TIMEOUT, fetch).await;
        let text = text.map_err(|_| Fault::NoFirstByte(LOOKUP_TIMEOUT))??;
        serde_json::from_str(&text).map_err(|_| Fault::NotAnApi)
    }

    async fn send(&self, route: &str, body: Option<Bytes>) -> Result<Response, Fault> {
        let url = self.endpoint.url(route);
        let mut request = match body {
            Some(body) => self
                .client
                .post(url)
                .header(CONTENT_TYPE, "application/json")
                .body(body),
            None => self.client.get(url),
        };
        for (name, value) in self.endpoint.provider.protocol.codec().headers() {
            request = request.header(*name, *value);
        }
        let response = request.send().await?;
        self.reached.store(true, Ordering::Relaxed);
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(failure(response).await)
        }
    }
}

/// Builds a client for `url`, with the user's certificates.
pub fn finish(
    builder: ClientBuilder,
    url: &Url,
    environment: Environment<'_>,
) -> Result<Client, ModelError> {
    trust(builder, url, environment)?.build().map_err(|error| {
        ModelError::bad_usage(format!("cannot set up HTTPS: {}", root_cause(&error)))
            .with_hint("install the system's CA certificates, or set SSL_CERT_FILE")
    })
}

/// Loading the system's roots takes milliseconds, so it is skipped where no TLS is spoken.
fn trust(
    builder: ClientBuilder,
    url: &Url,
    environment: Environment<'_>,
) -> Result<ClientBuilder, ModelError> {
    let proxies = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].into_iter();
    let mut proxies = proxies.filter_map(|name| environment.get(name));
    let tls_proxy = !crate::http::is_loopback(url) && proxies.any(|it| it.starts_with("https:"));
    if url.scheme() != "https" && !tls_proxy {
        return Ok(builder.tls_certs_only([]));
    }
    let mut variables = ["CURL_CA_BUNDLE", "SSL_CERT_FILE"].into_iter();
    let Some((variable, path)) = variables.find_map(|v| Some((v, environment.get(v)?))) else {
        return Ok(builder);
    };
    let bad = |why: &dyn std::fmt::Display| {
        ModelError::bad_usage(format!("cannot use the certificates in {path:?}: {why}"))
            .with_hint(format!("point {variable} at a PEM file, or unset it"))
    };
    let pem = std::fs::read(&path).map_err(|why| bad(&why))?;
    match Certificate::from_pem_bundle(crate::text::decode(&pem).as_bytes()) {
        Ok(roots) if !roots.is_empty() => Ok(builder.tls_certs_only(roots)),
        _ => Err(bad(&"it holds none")),
    }
}

async fn failure(response: Response) -> Fault {
    let (status, headers) = (response.status(), response.headers().clone());
    if let Some(location) = headers.get(LOCATION).filter(|_| status.is_redirection()) {
        let location = String::from_utf8_lossy(location.as_bytes());
        return Fault::Redirected(location.split('?').next().unwrap_or_default().into());
    }
    // The status says enough when the body does not come.
    let body = timeout(GRACE, whole(chunks(response, MAX_ERROR_BYTES))).await;
    let body = body.ok().and_then(Result::ok).unwrap_or_default();
    Report::of_response(status.as_u16(), &headers, &body).into()
}

fn chunks(response: Response, limit: usize) -> Chunks {
    let (mut total, mut line) = (0, 0);
    let counted = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        total += chunk.len();
        // A line is held whole, and parsed, before the draft can weigh it.
        line = memchr::memrchr(b'\n', &chunk).map_or(line + chunk.len(), |at| chunk.len() - at);
        match (total > limit, line > MAX_CONTENT_BYTES) {
            (true, _) => Err(io::Error::other(Past(limit))),
            (_, true) => Err(io::Error::other(Past(MAX_CONTENT_BYTES))),
            _ => Ok(chunk),
        }
    });
    counted.boxed()
}

#[derive(Debug, thiserror::Error)]
#[error("more than {0} bytes")]
struct Past(usize);

fn broken(error: io::Error) -> Fault {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Past(limit)) => Fault::TooLarge(*limit),
        None => Fault::Dropped(root_cause(&error).to_string()),
    }
}

async fn whole(mut chunks: Chunks) -> Result<String, Fault> {
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8(body).map_err(|error| Fault::Garbled(error.to_string()))
}

/// A body that is one JSON document is one event. To ask for a second means that it was no reply.
fn document(chunks: Chunks) -> BoxStream<'static, Result<String, Fault>> {
    let beyond = stream::iter([Err(Fault::NotAnApi)]);
    stream::once(whole(chunks)).chain(beyond).boxed()
}

fn lines(chunks: Chunks) -> BoxStream<'static, Result<String, Fault>> {
    let lines = FramedRead::new(StreamReader::new(chunks), LinesCodec::new());
    let lines = lines.map_err(|error| match error {
        LinesCodecError::Io(error) => broken(error),
        LinesCodecError::MaxLineLengthExceeded => Fault::TooLarge(MAX_CONTENT_BYTES),
    });
    lines.boxed()
}

fn server_sent(chunks: Chunks) -> BoxStream<'static, Result<String, Fault>> {
    // Some servers leave out the blank line after their last event.
    let closed = chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    let events = SseByteStream::new(closed).map_err(|error| match error {
        sse_stream::Error::Body(cause) => cause.downcast().map_or(Fault::Cut, |io| broken(*io)),
        other => Fault::Garbled(other.to_string()),
    });
    events
        .try_filter_map(|event| future::ok(event.data))
        .boxed()
}

/// The payloads of a reply. Dropping this closes the connection, which stops the model.
pub(super) struct Events(BoxStream<'static, Result<String, Fault>>);

impl Events {
    /// Comments and blank lines are not events, so a server cannot hang a run by sending only them.
    pub async fn next(&mut self) -> Result<Option<String>, Fault> {
        loop {
            match self.0.try_next().await? {
                Some(event) if event.trim().is_empty() => {}
                event => return Ok(event),
            }
        }
    }

    /// Reads the end of the body in the background, so that the connection can be used again.
    pub fn release(mut self) {
        let drain = async move { while let Ok(Some(_)) = self.next().await {} };
        tokio::spawn(timeout(GRACE, drain));
    }
}
