//! The model hub, as the variables of its own clients describe it: where it is and what it lists.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect};
use serde::Deserialize;
use url::Url;

use super::source::{Repository, is_plain};
use crate::error::{Error, Result};
use crate::model::fault::root_cause;
use crate::model::{Environment, transport};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);
/// A listing of a thousand files is about 300 kB.
const MAX_LISTING_BYTES: usize = 8 << 20;

pub struct Hub {
    pub repository: Repository,
    endpoint: Url,
    token: Option<String>,
    client: Client,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Listed {
    #[serde(rename = "path")]
    pub name: String,
    #[serde(default)]
    pub size: u64,
    #[serde(rename = "type")]
    kind: String,
    /// Git's SHA-1 of a small file.
    pub oid: String,
    pub lfs: Option<Large>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Large {
    /// The SHA-256 of the content.
    pub oid: String,
}

/// Why a request failed, and whether another try may fare better.
pub enum Failure {
    Passing(String),
    Lasting(Error),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Passing(root_cause(&error).to_string())
    }
}

impl Hub {
    pub fn new(repository: &Repository, environment: Environment<'_>) -> Result<Self> {
        if is_on(environment, "HF_HUB_OFFLINE") {
            return Err(Error::usage(format!(
                "{repository} has not been downloaded, and HF_HUB_OFFLINE is set"
            ))
            .hint("unset HF_HUB_OFFLINE for one run"));
        }
        let endpoint = environment.get("HF_ENDPOINT");
        let endpoint = Url::parse(endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT)).ok();
        let Some(endpoint) = endpoint.filter(crate::http::is_web) else {
            return Err(Error::usage("HF_ENDPOINT is not a URL")
                .hint(format!("write it as in {DEFAULT_ENDPOINT}, or unset it")));
        };
        let patience = (environment.get("HF_HUB_DOWNLOAD_TIMEOUT"))
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok())
            .filter(|patience| !patience.is_zero());
        // Files are served from another host, to which reqwest does not pass the token on.
        let builder = crate::http::client(&endpoint)
            .redirect(redirect::Policy::default())
            .read_timeout(patience.unwrap_or(DEFAULT_PATIENCE));
        // That host may need certificates even if a mirror does not.
        let secure = Url::parse(DEFAULT_ENDPOINT).expect("the URL is constant");
        Ok(Self {
            repository: repository.clone(),
            client: transport::finish(builder, &secure, environment)?,
            endpoint,
            token: token(environment),
        })
    }

    pub fn host(&self) -> &str {
        self.endpoint.host_str().unwrap_or_default()
    }

    /// The files at the top of the repository.
    pub async fn list(&self) -> Result<Vec<Listed>, Failure> {
        let Repository { id, revision, .. } = &self.repository;
        let request = self.request(&format!("api/models/{id}/tree/{revision}"));
        let mut response = self.send(request).await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend(chunk);
            if body.len() > MAX_LISTING_BYTES {
                break;
            }
        }
        let mut files: Vec<Listed> = serde_json::from_slice(&body).map_err(|_| {
            let message = format!("{} does not answer as a model hub does", self.host());
            Failure::Lasting(Error::usage(message).hint("check HF_ENDPOINT, and any proxy"))
        })?;
        // The name and the checksum become paths in the cache.
        files.retain(|it| it.kind == "file" && is_plain(&it.name) && is_plain(it.checksum()));
        Ok(files)
    }

    /// Asks for a file from byte `from` on. The status says whether the hub did start there.
    pub async fn open(&self, file: &Listed, from: u64) -> Result<Response, Failure> {
        let Repository { id, revision, .. } = &self.repository;
        let mut request = self.request(&format!("{id}/resolve/{revision}/{}", file.name));
        if from > 0 {
            request = request.header("range", format!("bytes={from}-"));
        }
        self.send(request).await
    }

    fn request(&self, route: &str) -> RequestBuilder {
        let base = self.endpoint.as_str().trim_end_matches('/');
        let request = self.client.get(format!("{base}/{route}"));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request.send().await?;
        let (status, repository) = (response.status(), &self.repository);
        if status.is_success() {
            return Ok(response);
        }
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(Failure::Passing(format!("it answered {status}")));
        }
        let hint = match status {
            _ if Path::new(&repository.id).exists() => {
                &format!("for the path of that name, write local/./{repository}")
            }
            StatusCode::NOT_FOUND => "check the repository's name and revision",
            _ if self.token.is_some() => "check the name, and that HF_TOKEN may read it",
            _ => "check the name; a gated or private model needs HF_TOKEN",
        };
        let message = format!("{} will not serve {repository}: {status}", self.host());
        Err(Failure::Lasting(Error::usage(message).hint(hint)))
    }
}

impl Listed {
    pub fn checksum(&self) -> &str {
        self.lfs.as_ref().map_or(&self.oid, |large| &large.oid)
    }
}

/// Where the hub's own clients would have put this repository's files.
pub fn snapshot(repository: &Repository, environment: Environment<'_>) -> Option<PathBuf> {
    let cache = environment.get("HF_HUB_CACHE").map(PathBuf::from);
    let cache = cache.or_else(|| Some(home(environment)?.join("hub")))?;
    let folder = cache.join(format!("models--{}", repository.id.replace('/', "--")));
    let commit = std::fs::read_to_string(folder.join("refs").join(&repository.revision));
    let commit = commit.as_deref().unwrap_or(&repository.revision).trim();
    Some(folder.join("snapshots").join(commit))
}

pub fn is_on(environment: Environment<'_>, variable: &str) -> bool {
    let value = environment.get(variable).unwrap_or_default();
    ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())
}

fn home(environment: Environment<'_>) -> Option<PathBuf> {
    let under = |variable, rest| Some(Path::new(&environment.get(variable)?).join(rest));
    under("HF_HOME", "")
        .or_else(|| under("XDG_CACHE_HOME", "huggingface"))
        .or_else(|| under("HOME", ".cache/huggingface"))
}

fn token(environment: Environment<'_>) -> Option<String> {
    if is_on(environment, "HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let saved = || {
        let path = environment.get("HF_TOKEN_PATH").map(PathBuf::from);
        let path = path.or_else(|| Some(home(environment)?.join("token")))?;
        let token = crate::text::decode(&std::fs::read(path).ok()?)
            .trim()
            .to_owned();
        (!token.is_empty()).then_some(token)
    };
    (environment.get("HF_TOKEN"))
        .or_else(|| environment.get("HUGGING_FACE_HUB_TOKEN"))
        .or_else(saved)
}
