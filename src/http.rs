//! What every HTTP client of omnius starts from.

use std::net::{Ipv4Addr, Ipv6Addr};

use reqwest::{Client, ClientBuilder, redirect};
use url::Url;

/// A client for requests to the host of `url`. It follows no redirect, so no header can stray.
pub fn client(url: &Url) -> ClientBuilder {
    // This fails only when a provider is installed already.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is light to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // The resolver would start a thread to learn this.
    let loopback = [
        (Ipv4Addr::LOCALHOST, 0).into(),
        (Ipv6Addr::LOCALHOST, 0).into(),
    ];
    let builder = Client::builder()
        .user_agent(concat!("omnius/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .resolve_to_addrs("localhost", &loopback)
        .tcp_nodelay(true);
    match is_loopback(url) {
        true => builder.no_proxy(),
        false => builder,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.host().as_ref().is_some_and(crate::address::is_loopback)
}

pub fn is_web(url: &url::Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}
