//! What the tools that use the web share: one GET, in bounded time and space.

pub mod fetch;
mod markdown;
pub mod search;

use std::io::Read;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderMap};
use reqwest::{ClientBuilder, Response};
use url::Url;

pub use self::markdown::CONVERTER;
use super::done::{Done, Halt, Ran};
use super::host::Host;
use super::permit::Barrier;
use crate::digest::Digest;
use crate::model::{self, Environment};
use crate::objective::Outcome;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MOST_BYTES: usize = 5 << 20;

/// Does a call's work, if the run has the network, for no longer than the run lets a command take.
async fn online(host: &Host, action: Digest, work: impl Future<Output = Ran>) -> Ran {
    let limit = TIME_LIMIT.min(host.state().settings.options.command_timeout());
    let ran = match host.sandbox.has_network() {
        true => tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            let text = format!("timed out after {}", humantime::format_duration(limit));
            Ok(Done::new(Outcome::TimedOut, text))
        }),
        false => Err(Barrier::Network.refuse(host)),
    };
    ran.map(|done| done.of(action))
        .map_err(|halt| halt.of(action))
}

/// No redirect is followed.
async fn get(builder: ClientBuilder, url: &Url, headers: HeaderMap) -> anyhow::Result<Response> {
    let client = model::finish_client(builder, url, Environment::PROCESS)?;
    let request = client.get(url.clone()).headers(headers);
    Ok(request.header(ACCEPT_ENCODING, "identity").send().await?)
}

/// The body up to [`MOST_BYTES`], and whether there was more.
async fn body(mut response: Response) -> Result<(Vec<u8>, bool), Halt> {
    let (mut body, url) = (Vec::new(), response.url().clone());
    let broken = |cause: reqwest::Error| failure(&url, anyhow::Error::new(cause).root_cause());
    while body.len() <= MOST_BYTES
        && let Some(chunk) = response.chunk().await.map_err(broken)?
    {
        body.extend_from_slice(&chunk);
    }
    let mut cut = body.len() > MOST_BYTES;
    // Object stores and some caches send what they hold, whatever was asked for.
    let coding = response.headers().get(CONTENT_ENCODING);
    if coding.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"gzip")) {
        let packed = std::mem::take(&mut body);
        let mut plain = MultiGzDecoder::new(&packed[..]).take(MOST_BYTES as u64 + 1);
        if let Err(cause) = plain.read_to_end(&mut body)
            && !cut
        {
            return Err(failure(&url, cause));
        }
        cut |= body.len() > MOST_BYTES;
    }
    body.truncate(MOST_BYTES);
    Ok((body, cut))
}

fn failure(url: &Url, cause: impl std::fmt::Display) -> Halt {
    let url = crate::text::one_line(&model::without_credentials(url), 200);
    Done::failed(format!("{url}: {cause}")).into()
}
