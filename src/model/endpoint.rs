//! Where a provider is and how to prove who is asking: its URL, key and headers, all checked.

use std::fmt;
use std::process::Stdio;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::{ModelError, Protocol, Provider};
use crate::text::one_line;

/// Long enough to unlock a password manager.
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// Looks up environment variables, so that a caller can supply its own.
#[derive(Clone, Copy)]
pub struct Environment<'a>(pub &'a (dyn Fn(&str) -> Option<String> + Sync));

impl Environment<'_> {
    pub const PROCESS: Environment<'static> = Environment(&|name| std::env::var(name).ok());

    /// Space and quotes around a value come from `.env` files, and are never meant.
    pub fn get(&self, name: &str) -> Option<String> {
        let value = (self.0)(name)?;
        let value = value.trim().trim_matches(['"', '\'']).trim();
        (!value.is_empty()).then(|| value.into())
    }

    /// The first variable that holds this provider's key, and the key.
    pub(super) fn key<'p>(&self, provider: &'p Provider) -> Option<(&'p str, String)> {
        let mut names = provider.key_variables.iter();
        names.find_map(|name| Some((name.as_str(), self.get(name)?)))
    }
}

pub(super) struct Endpoint {
    pub name: String,
    pub provider: Provider,
    pub headers: HeaderMap,
    /// The variable or command that gave the key.
    pub key_source: Option<String>,
    /// Whether the user moved the URL from the provider's own.
    moved: bool,
    pub base: Url,
    secrets: Vec<String>,
}

impl Endpoint {
    pub async fn resolve(
        (name, provider): (&str, &Provider),
        base_url: Option<&str>,
        environment: Environment<'_>,
    ) -> Result<Self, ModelError> {
        let given = base_url
            .filter(|url| !url.trim().is_empty())
            .map(String::from);
        let given = given.or_else(|| url_from_variable(provider, environment));
        let Some(url) = given.as_ref().or(provider.base_url.as_ref()) else {
            let error = ModelError::bad_usage(format!("{name} needs the URL of its server"));
            let variable = provider
                .url_variable
                .as_deref()
                .unwrap_or("OMNIUS_BASE_URL");
            return Err(error.with_hint(format!("pass --base-url URL, or set {variable}")));
        };
        let base = parse_base(url, provider)?;
        let mut endpoint = Self {
            name: name.into(),
            provider: provider.clone(),
            headers: HeaderMap::new(),
            key_source: None,
            moved: given.is_some(),
            secrets: secrets_of(&base),
            base,
        };
        endpoint.authorize(environment).await?;
        for (name, value) in &provider.headers {
            endpoint.add_header(name, "", value, "the provider's headers")?;
        }
        for (header, variable) in &provider.header_variables {
            let value = environment.get(variable).ok_or_else(|| {
                ModelError::bad_usage(format!("{name} needs {variable} for its header {header:?}"))
                    .with_hint(format!("set {variable}"))
            })?;
            endpoint.add_header(header, "", &value, variable)?;
        }
        Ok(endpoint)
    }

    async fn authorize(&mut self, environment: Environment<'_>) -> Result<(), ModelError> {
        let provider = &self.provider;
        let (source, key) = match (environment.key(provider), &provider.key_command) {
            (Some((variable, key)), _) => (variable.to_owned(), key),
            (None, Some(command)) => ("`key_command`".into(), run_key_command(command).await?),
            (None, None) => {
                // A server of the user's own may well need no key.
                let needed = !provider.key_optional && !self.moved;
                return match provider.key_variables.first().filter(|_| needed) {
                    Some(variable) => Err(missing_key(&self.name, variable)),
                    None => Ok(()),
                };
            }
        };
        let (header, scheme) = match provider.key_header.clone() {
            Some(header) => (header, ""),
            None => {
                let (header, scheme) = provider.protocol.codec().key_header();
                (header.into(), scheme)
            }
        };
        self.add_header(&header, scheme, &key, &source)?;
        self.key_source = Some(source);
        Ok(())
    }

    fn add_header(
        &mut self,
        name: &str,
        scheme: &str,
        secret: &str,
        source: &str,
    ) -> Result<(), ModelError> {
        let value = HeaderValue::try_from(format!("{scheme}{secret}")).ok();
        let value = value.filter(|_| secret.is_ascii());
        let (Ok(header), Some(mut value)) = (HeaderName::try_from(name), value) else {
            let message = format!("the header {name:?}, from {source}, cannot be sent");
            let hint = "look for a line break, an invisible character or one that is not ASCII";
            return Err(ModelError::bad_usage(message).with_hint(hint));
        };
        value.set_sensitive(true);
        self.headers.insert(header, value);
        self.secrets
            .extend(secret.rsplit(' ').next().map(String::from));
        Ok(())
    }

    /// The URL of a route, which may bring a query of its own.
    pub fn url(&self, route: &str) -> Url {
        let (path, query) = route.split_once('?').unwrap_or((route, ""));
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{path}",
            self.base.path().trim_end_matches('/')
        ));
        if !query.is_empty() {
            let pairs = url::form_urlencoded::parse(query.as_bytes());
            url.query_pairs_mut().extend_pairs(pairs);
        }
        url
    }

    pub fn is_loopback(&self) -> bool {
        crate::http::is_loopback(&self.base)
    }

    /// The base URL without its credentials.
    pub fn public_url(&self) -> String {
        without_credentials(&self.base)
    }

    /// The URL that a resumed run must be given. The provider's own needs no record.
    pub fn recorded_url(&self) -> Option<String> {
        self.moved.then(|| self.public_url())
    }

    /// A server's words, fit to show: some echo the key that they turn down.
    pub fn quote(&self, words: &str) -> String {
        // A stand-in key such as "x" is no secret, and would blot out whole words.
        let secrets = self.secrets.iter().filter(|secret| secret.len() > 3);
        let clean = secrets.fold(words.to_owned(), |text, s| text.replace(s, "[redacted]"));
        one_line(&clean, 500)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.public_url())
    }
}

/// The URL as it may be shown or stored.
pub fn without_credentials(whole: &Url) -> String {
    let mut url = whole.clone();
    // These fail only for a URL without a host.
    let _ = (url.set_password(None), url.set_username(""));
    url.set_query(None);
    for (name, value) in whole.query_pairs().filter(|(n, _)| !is_secret(n)) {
        url.query_pairs_mut().append_pair(&name, &value);
    }
    url.as_str().trim_end_matches('/').into()
}

fn missing_key(provider: &str, variable: &str) -> ModelError {
    ModelError::bad_usage(format!("{provider} needs a key, and {variable} is not set")).with_hint(
        format!("set {variable}, or name another model with --model"),
    )
}

fn is_secret(parameter: &str) -> bool {
    let parameter = parameter.to_lowercase();
    let marks = ["key", "token", "secret", "pass", "sig", "auth", "code"];
    marks.iter().any(|mark| parameter.contains(mark))
}

fn secrets_of(url: &Url) -> Vec<String> {
    let in_query = url.query_pairs().filter(|(name, _)| is_secret(name));
    let in_query = in_query.map(|(_, value)| value.into_owned());
    in_query.chain(url.password().map(String::from)).collect()
}

fn url_from_variable(provider: &Provider, environment: Environment<'_>) -> Option<String> {
    let value = environment.get(provider.url_variable.as_ref()?)?;
    let is_host = provider.protocol == Protocol::Ollama && !value.contains("://");
    Some(if is_host { ollama_url(&value) } else { value })
}

/// Ollama's own client takes `host`, `host:port`, `:port` and a bare IPv6 address.
fn ollama_url(value: &str) -> String {
    let (authority, path) = value.split_once('/').unwrap_or((value, ""));
    let (host, port) = match authority.rsplit_once(':') {
        _ if authority.parse::<std::net::Ipv6Addr>().is_ok() => (format!("[{authority}]"), "11434"),
        Some((host, port)) if !port.ends_with(']') => (host.into(), port),
        _ => (authority.into(), "11434"),
    };
    let host = if host.is_empty() { "127.0.0.1" } else { &host };
    format!("http://{host}:{port}/{path}")
}

fn parse_base(text: &str, provider: &Provider) -> Result<Url, ModelError> {
    // The text is not quoted: where a password sits in a broken URL cannot be known.
    let bad = |why: &dyn fmt::Display| {
        ModelError::bad_usage(format!("the base URL is not usable: {why}"))
            .with_hint("write it in full, as in http://127.0.0.1:8080/v1")
    };
    let text = text.trim();
    let scheme = text.split_once("://").map(|(s, _)| s.to_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) {
        return Err(bad(&"it does not start with http:// or https://"));
    }
    let mut url = Url::parse(text).map_err(|why| bad(&why))?;
    let mut path = url.path().trim_end_matches('/');
    for suffix in provider.protocol.codec().route_suffixes() {
        path = path.strip_suffix(suffix).unwrap_or(path);
    }
    let default = provider.default_path.as_ref().filter(|_| path.is_empty());
    let path = default.map_or(path, String::as_str).to_owned();
    url.set_path(&path);
    url.set_fragment(None);
    Ok(url)
}

async fn run_key_command(command: &str) -> Result<String, ModelError> {
    let bad = |why: &dyn fmt::Display| {
        ModelError::bad_usage(format!("the provider's `key_command` {why}"))
            .with_hint("run it in a shell: it must print the key on its first line and exit 0")
    };
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", command]).stdin(Stdio::null());
    let output = tokio::time::timeout(KEY_COMMAND_TIMEOUT, shell.kill_on_drop(true).output())
        .await
        .map_err(|_| bad(&"did not finish in a minute"))?
        .map_err(|why| bad(&format!("did not start: {why}")))?;
    if !output.status.success() {
        return Err(bad(&format!("failed ({})", output.status)));
    }
    let printed = crate::text::decode(&output.stdout);
    let key = printed.trim().lines().next().map(|line| line.trim().into());
    key.ok_or_else(|| bad(&"printed nothing"))
}
