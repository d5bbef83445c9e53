//! `omnius serve`: the HTTP API, until a signal stops it.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use nix::libc;
use tokio::net::{TcpListener, TcpSocket};

use super::exit::Exit;
use super::flags::DeskFlags;
use super::out;
use crate::error::{Error, Result};
use crate::surface::http::{Options, Server, TOKEN_VARIABLE, Token};
use crate::surface::{Signals, block_on};
use crate::text::count;

/// A shorter token can be guessed.
const STRONG_TOKEN_BYTES: usize = 16;
/// Connections that wait to be accepted, so that none of a burst has to try again.
const BACKLOG: u32 = 4096;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The bearer token is OMNIUS_SERVE_TOKEN, or else is generated. \
    `omnius show guide.http` has the routes."
)]
pub struct Args {
    /// Where to listen: HOST:PORT, or a port of loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7411", value_parser = address)]
    listen: SocketAddr,

    /// How many runs work at once; more wait in the queue
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    max_runs: u16,

    /// How many runs may wait; more are refused with 429
    #[arg(long, value_name = "N", default_value_t = 1000)]
    max_queued: u16,

    /// Print the URL, and the token if it was generated, as one JSON document on stdout
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    desk: DeskFlags,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim().parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.trim().to_socket_addrs().into_iter().flatten();
    let first = found.min_by_key(SocketAddr::is_ipv6);
    first.ok_or("expected a port, or an address such as 127.0.0.1:7411 or [::1]:7411".into())
}

pub fn run(args: Args) -> Result<Exit> {
    let is_local = args.listen.ip().is_loopback();
    let (token, generated) = token(is_local)?;
    let desk = args.desk.desk()?;
    let options = Options {
        token,
        max_runs: args.max_runs.into(),
        max_queued: args.max_queued.into(),
        warn,
    };
    allow_many_files();
    block_on(async {
        let mut signals = Signals::listen()?;
        let workspace = desk.workspace.clone();
        let (listener, address) = listen(args.listen).map_err(|cause| {
            Error::usage(format!("cannot listen on {}: {cause}", args.listen))
                .hint("name another address with --listen")
        })?;
        let server = Server::new(listener, desk, options)?;
        let url = format!("http://{address}");
        out::note(&format!("serving {} on {url}", workspace.display()));
        if !is_local {
            warn(
                "this is plain HTTP, so the token can be overheard; put a proxy with TLS in front",
            );
        }
        if args.json {
            out::json(&serde_json::json!({"url": url, "token": generated}))?;
        } else if let Some(token) = generated {
            out::note(&format!(
                "token: {token} (set {TOKEN_VARIABLE} to choose one)"
            ));
        }
        if let owed @ 1.. = server.recover() {
            out::note(&format!("going on with {}", count(owed, "run")));
        }
        server.run(async { _ = signals.next().await }).await?;
        Ok(Exit::Success)
    })
}

fn warn(text: &str) {
    out::note(&format!("warning: {text}"));
}

/// The token, and its text if it was generated.
fn token(is_local: bool) -> Result<(Token, Option<String>)> {
    let given = std::env::var_os(TOKEN_VARIABLE).unwrap_or_default();
    let given = given.to_string_lossy();
    let weak = format!("{TOKEN_VARIABLE} has fewer than {STRONG_TOKEN_BYTES} characters");
    match given.trim().len() {
        0 => {
            let text = Token::generate()?;
            // Runs learn their secrets from the environment.
            // SAFETY: no other thread has been started yet.
            unsafe { std::env::set_var(TOKEN_VARIABLE, &text) };
            return Ok((Token::new(&text)?, Some(text)));
        }
        STRONG_TOKEN_BYTES.. => {}
        _ if is_local => warn(&weak),
        _ => return Err(Error::usage(weak).hint("beyond loopback, give a longer one or none")),
    }
    Ok((Token::new(given.trim())?, None))
}

fn listen(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, bound))
}

/// A run holds about fifteen open files, and the usual soft limit is 1,024.
fn allow_many_files() {
    const ENOUGH: libc::rlim_t = 65_536;
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: both calls take a number and a struct that outlives them.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(ENOUGH.min(limit.rlim_max));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
