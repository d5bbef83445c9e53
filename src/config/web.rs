//! The settings of the tools that use the web. Each is one word, as a flag and in a file alike.

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

const BRAVE: &str = "https://api.search.brave.com/res/v1/web/search";

/// A host that `fetch` may reach wherever it is: on one port, or on all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllowedHost {
    host: Host,
    port: Option<u16>,
}

impl AllowedHost {
    /// Whether it names the URL's host, or the address that the host has resolved to.
    pub fn covers(&self, url: &Url, address: IpAddr) -> bool {
        let same = match &self.host {
            Host::Domain(name) => url.domain().map(|it| it.trim_end_matches('.')) == Some(name),
            Host::Ipv4(own) => *own == address.to_canonical(),
            Host::Ipv6(own) => own.to_canonical() == address.to_canonical(),
        };
        same && (self.port.is_none() || self.port == url.port_or_known_default())
    }
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "give one host, as in wiki.internal, 10.0.0.7:8080 or [fd00::1]";
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().or(Err(FORM))?)),
            None => (text, None),
        };
        let parsed = Host::parse(host.trim_end_matches('.')).ok();
        let host = parsed.filter(|_| !host.contains(['*', ','])).ok_or(FORM)?;
        Ok(Self { host, port })
    }
}

impl Display for AllowedHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

serde_plain::derive_serialize_from_display!(AllowedHost);
serde_plain::derive_deserialize_from_fromstr!(AllowedHost, "a host");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Searxng,
    Brave,
}

serde_plain::derive_display_from_serialize!(Engine);

/// An engine and its URL are one setting, so that no layer sends one engine's key to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebSearch {
    pub engine: Engine,
    pub url: Url,
}

impl FromStr for WebSearch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "give brave, or searxng=URL as in searxng=http://localhost:8888";
        let (name, url) = text.split_once('=').unzip();
        let name = name.unwrap_or(text).trim().to_lowercase();
        let engine = serde_plain::from_str(&name).or(Err(FORM))?;
        let url = url.or((engine == Engine::Brave).then_some(BRAVE));
        let url = url.and_then(|url| Url::parse(url).ok());
        let url = url.filter(crate::http::is_web).ok_or(FORM)?;
        // Settings are journaled.
        match url.authority().contains('@') || url.query().is_some() {
            true => Err("the URL takes no login or query; a key goes in the environment"),
            false => Ok(Self { engine, url }),
        }
    }
}

impl Display for WebSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.engine, self.url)
    }
}

serde_plain::derive_serialize_from_display!(WebSearch);
serde_plain::derive_deserialize_from_fromstr!(WebSearch, "a search engine");
