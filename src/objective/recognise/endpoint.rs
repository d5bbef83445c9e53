//! A tunnel: what it exposes, the URL that it announces, and how to tell that it works.

use linkify::{LinkFinder, LinkKind};
use serde::{Deserialize, Serialize};
use url::Url;

use super::address;
use crate::objective::intent::Probe;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// `host:port` of the service behind it.
    origin: String,
    speaks: Protocol,
    /// Hosts that the program mentions for other reasons; `.name` covers all below `name`.
    ignore: Vec<String>,
    /// Phrases that come before a bare `host:port`.
    cues: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Protocol {
    Http,
    Ssh,
    Raw,
}

impl Endpoint {
    /// `local` is a port, `host:port`, a URL, or the `[bind:]port:host:port` of `ssh -R`.
    pub(super) fn new(local: &str, ignore: &[String], cues: &[String]) -> Self {
        let scheme = local.split_once("://").map_or("", |(scheme, _)| scheme);
        let place = local.rsplit("://").next().unwrap_or_default();
        let place = match place.split_once('/') {
            Some((authority, _)) if !scheme.is_empty() => authority,
            _ => place,
        };
        let place = place.rsplit('@').next().unwrap_or_default();
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((front, port)) if front.ends_with(']') => {
                (&front[front.rfind('[').unwrap_or(0)..], port)
            }
            Some((front, port)) => (front.rsplit(':').next().unwrap_or_default(), port),
            None if place.parse::<u16>().is_ok() => ("", place),
            None => (place, default_port(scheme)),
        };
        let speaks = match (scheme, port) {
            ("ssh", _) | (_, "22") => Protocol::Ssh,
            ("" | "http" | "https", _) => Protocol::Http,
            _ => Protocol::Raw,
        };
        let origin = format!("{}:{port}", address::host(host));
        Self {
            origin,
            speaks,
            ignore: ignore.to_vec(),
            cues: cues.to_vec(),
        }
    }

    pub(super) fn origin(&self) -> &str {
        &self.origin
    }

    pub fn origin_port(&self) -> Option<u16> {
        self.origin.rsplit(':').next()?.parse().ok()
    }

    /// The public URL in the program's output. Links to documents have a path, and it has none.
    pub fn announced(&self, output: &str) -> Option<String> {
        let output = console::strip_ansi_codes(output);
        let mut finder = LinkFinder::new();
        let links = finder
            .kinds(&[LinkKind::Url])
            .links(&output)
            .map(|link| link.as_str().to_owned());
        let cued = self
            .cues
            .iter()
            .filter_map(|cue| output.split_once(cue.as_str()));
        let cued =
            cued.filter_map(|(_, rest)| Some(format!("tcp://{}", rest.split_whitespace().next()?)));
        let public = links.chain(cued).filter(|link| self.is_public(link));
        public.min_by_key(|link| link.starts_with("http://"))
    }

    fn is_public(&self, link: &str) -> bool {
        let Ok(url) = Url::parse(link) else {
            return false;
        };
        let (host, address) = (url.host_str().unwrap_or_default(), address_of(&url));
        let ignored = |name: &String| {
            *name == host
                || *name == address
                || (name.starts_with('.') && host.ends_with(name.as_str()))
        };
        matches!(url.path(), "" | "/") && address != self.origin && !self.ignore.iter().any(ignored)
    }

    /// The test of the announced `url`. An edge that speaks only HTTP carries a raw service inside
    /// a protocol of its own, so the greeting is then sought at the origin.
    pub fn probe(&self, url: &str) -> Probe {
        let direct = Url::parse(url)
            .ok()
            .filter(|url| !matches!(url.scheme(), "http" | "https"));
        let ssh = self.speaks == Protocol::Ssh || url.starts_with("ssh://");
        let expect = if ssh { "SSH-" } else { "" }.to_owned();
        match direct {
            Some(url) => Probe::Tcp {
                address: address_of(&url),
                expect,
            },
            None if self.speaks == Protocol::Http => Probe::Http(url.to_owned()),
            None => Probe::Tcp {
                address: self.origin.clone(),
                expect,
            },
        }
    }
}

fn address_of(url: &Url) -> String {
    let port = url
        .port()
        .map_or(default_port(url.scheme()).to_owned(), |port| {
            port.to_string()
        });
    format!(
        "{}:{port}",
        address::host(url.host_str().unwrap_or_default())
    )
}

fn default_port(scheme: &str) -> &'static str {
    match scheme {
        "https" => "443",
        "ssh" => "22",
        "rdp" => "3389",
        "smb" => "445",
        _ => "80",
    }
}
