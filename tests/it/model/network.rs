//! Proxies and private CAs. They are set by the environment, so these tests run the binary.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;
use crate::support::scratch::{Ran, Scratch};

const MODELS: &str = r#"{"data":[{"id":"behind-it"}]}"#;

/// Lists the models at `url`, with a key.
fn list(url: &str, variables: &[(&str, &str)]) -> Ran {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["doctor", "vllm", "-m", "vllm/m", "--base-url", url]);
    Ran::of(
        command
            .env("VLLM_API_KEY", "sk-secret")
            .envs(variables.to_vec()),
    )
}

fn proxy(status: u16) -> Server {
    Server::listing(move |_| Response::status(status, MODELS))
}

#[test]
fn a_proxy_carries_requests_with_its_own_password() {
    for variable in ["http_proxy", "HTTP_PROXY", "ALL_PROXY"] {
        let proxy = proxy(200);
        let url = proxy.url().replace("//", "//me:pw@");
        list("http://llm.test/v1", &[(variable, &url)]).exits(0);
        let sent = &proxy.requests()[0];
        assert_eq!(sent.path, "http://llm.test/v1/models");
        assert_eq!(sent.header("proxy-authorization"), Some("Basic bWU6cHc="));
    }
}

#[test]
fn https_goes_through_a_tunnel_that_never_sees_the_key() {
    let proxy = proxy(407);
    let ran = list("https://llm.test/v1", &[("HTTPS_PROXY", &proxy.url())]).exits(6);
    assert!(ran.stdout.contains("proxy"), "{ran:?}");
    let sent = &proxy.requests()[0];
    assert_eq!((&*sent.method, &*sent.path), ("CONNECT", "llm.test:443"));
    assert_eq!(sent.header("authorization"), None);
}

#[test]
fn a_loopback_server_is_reached_without_the_proxy() {
    let (proxy, server) = (proxy(502), proxy(200));
    list(&server.base_url(), &[("ALL_PROXY", &proxy.url())]).exits(0);
    assert_eq!(proxy.connections(), 0);
}

#[test]
fn a_socks_proxy_is_asked_for_the_host_by_name() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5h://{}", listener.local_addr().unwrap());
    let proxy = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let (mut greeting, mut connect) = ([0; 3], [0; 15]);
        stream.read_exact(&mut greeting).unwrap();
        stream.write_all(&[5, 0]).unwrap();
        stream.read_exact(&mut connect).unwrap();
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        answer(stream).unwrap();
        connect
    });
    list("http://llm.test/v1", &[("ALL_PROXY", &url)]).exits(0);
    assert_eq!(&proxy.join().unwrap()[5..13], b"llm.test");
}

fn answer(stream: impl Read + Write) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    while reader.read_line(&mut String::new())? > 2 {}
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}", MODELS.len());
    write!(reader.get_mut(), "{head}\r\n\r\n{MODELS}")?;
    reader.get_mut().flush()
}

/// The URL of a server that takes so many connections, and the PEM of its certificate.
fn private_server(connections: usize) -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
    #[allow(deprecated, reason = "it is the provider that the product uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().unwrap();
    let config = config.with_no_client_auth();
    let config = Arc::new(
        config
            .with_single_cert(vec![made.cert.der().clone()], key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "https://localhost:{}/v1",
        listener.local_addr().unwrap().port()
    );
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten().take(connections) {
            let session = ServerConnection::new(config.clone()).unwrap();
            // A client that does not trust the certificate hangs up.
            let _ = answer(StreamOwned::new(session, stream));
        }
    });
    (url, made.cert.pem())
}

#[test]
fn a_private_certificate_is_trusted_only_when_a_variable_names_it() {
    let (url, pem) = private_server(4);
    let files = Scratch::new();
    files.write("ca/own.pem", pem.replace('\n', "\r\n"));
    let (file, folder) = (files.path("ca/own.pem"), files.path("ca"));
    let refused = list(&url, &[]).exits(6);
    assert!(refused.stdout.contains("set SSL_CERT_FILE"), "{refused:?}");
    for (variable, path) in [
        ("SSL_CERT_FILE", &file),
        ("CURL_CA_BUNDLE", &file),
        ("SSL_CERT_DIR", &folder),
    ] {
        let ran = list(&url, &[(variable, path.to_str().unwrap())]).exits(0);
        assert!(ran.stdout.contains("behind-it"));
    }
}
