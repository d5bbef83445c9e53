//! Probes that the host runs itself. Their verdict comes from a status or a greeting, never prose.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::verify::Found;
use crate::exec::Sandbox;
use crate::objective::Verdict;
use crate::objective::intent::Probe;
use crate::text::one_line;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A server that waits for its client to speak first is not waited for any longer.
const SILENCE: Duration = Duration::from_millis(300);
/// What has only just been started may need a moment, in milliseconds, before it answers.
const PAUSES: [u64; 3] = [100, 400, 1_500];

/// When only `transport` matters, any answer from the service behind it will do.
pub async fn run(sandbox: &Sandbox, probe: &Probe, transport: bool) -> Found {
    let mut pauses = PAUSES.into_iter();
    loop {
        let attempt = async {
            match probe {
                Probe::Http(url) => http(sandbox, url, transport).await,
                Probe::Tcp { address, expect } => tcp(sandbox, address, expect).await,
            }
        };
        let Ok(found) = timeout(TIMEOUT, attempt).await else {
            return Found::new(Verdict::Inconclusive, "no answer came in time");
        };
        match pauses.next().filter(|_| !found.verdict.satisfies()) {
            Some(pause) => sleep(Duration::from_millis(pause)).await,
            None => return found,
        }
    }
}

async fn http(sandbox: &Sandbox, url: &str, transport: bool) -> Found {
    let Ok(url) = url::Url::parse(url) else {
        return Found::new(Verdict::VerifierInvalid, "its URL is not valid");
    };
    let bridge = match sandbox.reach(&url).await {
        Ok(bridge) => bridge,
        Err(error) => return unreached(Some(error.kind()), &error),
    };
    let response = async {
        let mut request = crate::http::client(&url).build()?.get(url.clone());
        if let Some(bridge) = &bridge {
            let mut bridged = url.clone();
            let _ = bridged.set_ip_host(bridge.address.ip());
            let _ = bridged.set_port(Some(bridge.address.port()));
            let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
            request = request.build_split().0.get(bridged).header("host", host);
        }
        request.send().await
    };
    match response.await {
        Ok(response) => {
            let status = response.status();
            let verdict = Verdict::of_status(status.as_u16(), transport);
            let login = match verdict {
                Verdict::DownstreamAuthRequired => ": it is reached, and wants a login",
                _ => "",
            };
            Found::new(verdict, format!("HTTP {status}{login}"))
        }
        Err(error) if error.is_builder() => Found::new(Verdict::VerifierInvalid, error.to_string()),
        Err(error) => {
            let error = anyhow::Error::from(error.without_url());
            let cause = error.chain().find_map(|cause| cause.downcast_ref());
            unreached(cause.map(io::Error::kind), error.root_cause())
        }
    }
}

async fn tcp(sandbox: &Sandbox, address: &str, expect: &str) -> Found {
    let greeting = async {
        let url = url::Url::parse(&format!("http://{address}")).map_err(io::Error::other)?;
        let bridge = sandbox.reach(&url).await?;
        let address = bridge
            .as_ref()
            .map_or(address.into(), |it| it.address.to_string());
        let (stream, mut greeting) = (TcpStream::connect(address).await?, Vec::new());
        let mut start = stream.take(expect.len().max(1) as u64);
        let read = start.read_to_end(&mut greeting);
        let silent = match expect.is_empty() {
            true => timeout(SILENCE, read).await.ok().transpose()?.is_none(),
            false => read.await.map(|_| false)?,
        };
        io::Result::Ok((!silent).then_some(greeting))
    };
    match greeting.await {
        Ok(None) => Found::new(Verdict::Passed, "it accepts a connection"),
        Ok(Some(greeting)) if greeting.is_empty() => Found::new(
            Verdict::ArtifactFailed,
            "it closed the connection with no greeting",
        ),
        Ok(Some(greeting)) if greeting.starts_with(expect.as_bytes()) => Found::new(
            Verdict::Passed,
            "it greets, which proves the transport whatever happens to a login",
        ),
        Ok(Some(greeting)) => {
            let greeting = one_line(&String::from_utf8_lossy(&greeting), 40);
            let text = format!("its greeting starts with {greeting:?}, not {expect:?}");
            Found::new(Verdict::ArtifactFailed, text)
        }
        Err(error) => unreached(Some(error.kind()), &error),
    }
}

/// Only a refusal comes from the far end. A name that does not resolve may be our own network.
fn unreached(kind: Option<ErrorKind>, cause: &dyn std::error::Error) -> Found {
    let verdict = match kind {
        Some(ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset) => Verdict::ArtifactFailed,
        Some(ErrorKind::PermissionDenied) => Verdict::VerifierInvalid,
        _ => Verdict::Inconclusive,
    };
    Found::new(verdict, format!("it could not be reached: {cause}"))
}
