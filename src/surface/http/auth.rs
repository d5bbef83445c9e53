//! Who may use the server: whoever has its token, and is not one of its own runs.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::anyhow;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::IncomingStream;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

use super::problem::{Answer, Problem};
use super::{App, blocking};
use crate::digest::Digest;
use crate::error::{Error, Result};

/// Its name makes it a secret: commands do not inherit it, and its value is redacted.
pub const TOKEN_VARIABLE: &str = "OMNIUS_SERVE_TOKEN";

/// Held as a digest, so that a comparison takes the same time whatever the lengths.
pub struct Token(String);

impl Token {
    pub fn new(text: &str) -> Result<Self> {
        if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause = format!("{TOKEN_VARIABLE} holds a space, or a character that is not ASCII");
            return Err(Error::usage(cause).hint("unset it to have a token generated"));
        }
        Ok(Self(Digest::of(text).to_string()))
    }

    pub fn generate() -> Result<String> {
        let mut bytes = [0; 24];
        getrandom::fill(&mut bytes).map_err(|cause| anyhow!("cannot make a token: {cause}"))?;
        Ok(hex::encode(bytes))
    }

    fn is(&self, given: &str) -> bool {
        let given = Digest::of(given).to_string();
        given.as_bytes().ct_eq(self.0.as_bytes()).into()
    }
}

/// The other end of a connection.
#[derive(Clone)]
pub struct Peer {
    address: SocketAddr,
    is_own: Arc<OnceCell<bool>>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        // An event must not wait for the one before it to be acknowledged.
        let _ = stream.io().set_nodelay(true);
        Self {
            address: *stream.remote_addr(),
            is_own: Arc::default(),
        }
    }
}

pub async fn require(
    State(app): State<Arc<App>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let header = request.headers().get(AUTHORIZATION);
    let given = header.and_then(|header| header.to_str().ok()?.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    if !given.is_some_and(|(_, token)| app.token.is(token.trim())) {
        let fault = given.map_or("the request has no bearer token", |_| "the token is wrong");
        return Err(Problem::new(StatusCode::UNAUTHORIZED, fault).hint(format!(
            "send `Authorization: Bearer TOKEN`, with the server's {TOKEN_VARIABLE} or the token that it printed"
        )));
    }
    // A command may come by the token, say in a file, and a run may have less than the server has.
    let port = peer.address.port();
    let is_own = || {
        blocking(&app, move |app| {
            Ok(crate::exec::is_own_client(port, app.port))
        })
    };
    if app.ceiling.lets_commands_reach(app.port) && *peer.is_own.get_or_try_init(is_own).await? {
        let cause = "a run's commands may not use the server that runs them";
        return Err(Problem::new(StatusCode::FORBIDDEN, cause));
    }
    Ok(next.run(request).await)
}
