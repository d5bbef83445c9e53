//! Hosts and URLs in one spelling, without credentials.

use url::{Host, Url};

use super::unknown;
use crate::digest::Digest;

const THIS_MACHINE: &str = "127.0.0.1";
/// Query fields that only authenticate. They are no more identity than a header is.
const CREDENTIALS: [&str; 12] = [
    "access_token",
    "api_key",
    "api-key",
    "apikey",
    "auth_token",
    "client_secret",
    "password",
    "private_token",
    "sig",
    "signature",
    "x-amz-credential",
    "x-amz-signature",
];
/// A query field whose name ends so may be secret, but may also say what is acted on.
const PERHAPS_SECRET: [&str; 5] = ["token", "key", "secret", "auth", "code"];
/// Services that keep a secret in the path, and how many segments come before it.
const SECRET_PATHS: [(&str, &str, usize); 4] = [
    ("hooks.slack.com", "/", 3),
    ("discord.com", "/api/webhooks/", 3),
    ("discordapp.com", "/api/webhooks/", 3),
    ("api.telegram.org", "/bot", 0),
];

pub fn is_loopback(host: &str) -> bool {
    Host::parse(host).is_ok_and(|host| crate::address::is_loopback(&host))
}

/// The host in lower case, with one name for this machine.
pub fn host(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "" | "localhost" | "localhost." | "0.0.0.0" | "[::1]" | "[::]" => THIS_MACHINE.into(),
        _ if unknown::is_in(host) => host.into(),
        other => other.into(),
    }
}

/// Where a request goes.
pub struct Target {
    pub text: String,
    pub scheme: String,
    pub path: String,
    pub loopback: bool,
}

impl Target {
    /// Reads an absolute URL, to whose query `extra` fields are added.
    pub fn new(url: &str, extra: &[(String, String)]) -> Self {
        let url = url.split('#').next().unwrap_or_default();
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (scheme, rest) = base.split_once("://").unwrap_or(("", base));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let authority = authority.rsplit('@').next().unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let separator = if scheme.is_empty() { "" } else { "://" };
        let mut base = format!("{scheme}{separator}{authority}{path}");
        let mut name = authority
            .rsplit_once(':')
            .map_or(authority, |(name, _)| name)
            .to_owned();
        if let Some(parsed) = Url::parse(&base).ok().filter(|_| !unknown::is_in(&base)) {
            name = host(parsed.host_str().unwrap_or_default());
            let port = parsed
                .port()
                .map(|port| format!(":{port}"))
                .unwrap_or_default();
            base = format!(
                "{scheme}://{name}{port}{}",
                masked_path(&name, parsed.path())
            );
        }
        Self {
            text: base + &canonical_query(query, extra),
            scheme,
            path: path.to_owned(),
            loopback: is_loopback(&name),
        }
    }
}

fn mask(secret: &str) -> String {
    if unknown::is_in(secret) {
        return secret.to_owned();
    }
    format!("~{}", &Digest::of(secret).short()[..8])
}

fn masked_path(host: &str, path: &str) -> String {
    let secret = SECRET_PATHS
        .iter()
        .find(|(name, start, _)| *name == host && path.starts_with(start));
    let segments = path
        .split('/')
        .enumerate()
        .map(|(n, segment)| match secret {
            Some((.., before)) if n == before + 1 => mask(segment),
            _ => segment.to_owned(),
        });
    segments.collect::<Vec<_>>().join("/")
}

fn canonical_query(query: &str, extra: &[(String, String)]) -> String {
    let given = url::form_urlencoded::parse(query.as_bytes()).into_owned();
    let encode = |text: &str| match unknown::is_in(text) {
        true => text.to_owned(),
        false => url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
    };
    let mut fields = Vec::new();
    for (name, value) in given.chain(extra.iter().cloned()) {
        let lower = name.to_ascii_lowercase();
        if !CREDENTIALS.contains(&lower.as_str()) {
            let secret = PERHAPS_SECRET.iter().any(|end| lower.ends_with(end));
            fields.push(format!(
                "{}={}",
                encode(&name),
                if secret { mask(&value) } else { encode(&value) }
            ));
        }
    }
    fields.sort();
    if fields.is_empty() {
        String::new()
    } else {
        format!("?{}", fields.join("&"))
    }
}
