//! `fetch`: a page as Markdown, from a host that is public or that the user has allowed.

use std::net::SocketAddr;

use encoding_rs::{Encoding, UTF_8};
use reqwest::Response;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{MOST_BYTES, failure, markdown};
use crate::digest::Digest;
use crate::http::is_web;
use crate::model::ToolSpec;
use crate::objective::Fact;
use crate::objective::urls::Provenance;
use crate::text::{one_line, printable};
use crate::tools::done::{Done, Halt, Ran};
use crate::tools::{Host, permit};

const MOST_REDIRECTS: usize = 10;
const LONGEST_URL: usize = 8 << 10;
const WANTED: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";
/// These are not even downloaded.
const NOT_TEXT: [&str; 5] = ["image/", "audio/", "video/", "font/", "application/pdf"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    url: String,
    #[serde(default)]
    offset: usize,
    #[serde(default)]
    raw: bool,
}

pub fn spec() -> ToolSpec {
    crate::tools::spec(
        "fetch",
        "Get a web page as Markdown, or any other text by its URL.",
        &["url"],
        json!({
            "url": {"type": "string"},
            "offset": {"type": "integer", "description": "where to read on in a long page"},
            "raw": {"type": "boolean", "description": "keep HTML as it is"},
        }),
    )
}

pub async fn run(host: &Host, args: Args) -> Ran {
    let url = Url::parse(&args.url).ok().filter(is_usable);
    let Some(url) = url else {
        return Ok(Done::void(
            "not run: url must start with http:// or https://, and have at most 8 KiB",
        ));
    };
    let action = Digest::of(format!("fetch {args:?}"));
    super::online(host, action, fetch(host, url, &args)).await
}

fn is_usable(url: &Url) -> bool {
    is_web(url) && url.as_str().len() <= LONGEST_URL
}

async fn fetch(host: &Host, asked: Url, args: &Args) -> Ran {
    let (url, response) = follow(host, asked.clone()).await?;
    let (status, kind) = (response.status(), header(&response, CONTENT_TYPE));
    let kind = one_line(&kind.unwrap_or_default().to_lowercase(), 100);
    let text = read(&url, response, &kind, args.raw).await;
    if !status.is_success() {
        let said = text.map(|(text, _)| one_line(&host.secrets.redact(&text), 500));
        let said = format!("HTTP {status}\n{}", said.unwrap_or_default());
        return Err(failure(&url, said.trim_end()));
    }
    let (text, cut) = text?;
    let mut page = page(&host.secrets.redact(&text), args.offset, host.shown());
    if cut {
        page += &format!("\n[only the first {} MiB were fetched]", MOST_BYTES >> 20);
    }
    let done = Done::ok(format!(
        "{}\n{}",
        one_line(url.as_str(), 500),
        printable(&page)
    ));
    let mut urls = vec![asked.into(), url.into()];
    urls.dedup();
    let receipt = Provenance::Fetched;
    Ok(done.with([Fact::Sourced { urls, receipt }]))
}

/// The first response that is no redirect, and its URL. Each step is judged as the first was.
async fn follow(host: &Host, mut url: Url) -> Result<(Url, Response), Halt> {
    for _ in 0..=MOST_REDIRECTS {
        let response = get(host, &url).await?;
        let location = header(&response, LOCATION).filter(|_| response.status().is_redirection());
        let Some(location) = location else {
            return Ok((url, response));
        };
        let next = url.join(&location).ok().filter(is_usable);
        url = next.ok_or_else(|| failure(&url, "it redirects to what is no web address"))?;
    }
    Err(failure(
        &url,
        format!("more than {MOST_REDIRECTS} redirects"),
    ))
}

async fn get(host: &Host, url: &Url) -> Result<Response, Halt> {
    let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let (addresses, unresolved) = match tokio::net::lookup_host((name, 0)).await {
        Ok(found) => (Vec::from_iter(found), None),
        // A proxy may still know the name.
        Err(cause) => (Vec::new(), Some(cause)),
    };
    permit::addresses(host, url, addresses.iter().map(SocketAddr::ip))?;
    // The client gets just what was judged, since a second look-up might answer otherwise.
    let client = crate::http::client(url).resolve_to_addrs(name, &addresses);
    let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(WANTED))]);
    let sent = super::get(client, url, headers).await;
    sent.map_err(|cause| match unresolved {
        Some(cause) => failure(url, cause),
        None => failure(url, cause.root_cause()),
    })
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    let value = response.headers().get(name)?;
    Some(String::from_utf8_lossy(value.as_bytes()).into())
}

/// The body as text, and whether it was cut short.
async fn read(
    url: &Url,
    response: Response,
    kind: &str,
    raw: bool,
) -> Result<(String, bool), Halt> {
    let not_text = || {
        failure(
            url,
            format!("it is not text ({kind}); download it with the shell"),
        )
    };
    if NOT_TEXT.iter().any(|start| kind.starts_with(start)) && !kind.contains("xml") {
        return Err(not_text());
    }
    let (bytes, cut) = super::body(response).await?;
    let opening = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_lowercase();
    let is_html = kind.contains("html") || (kind.is_empty() && opening.contains("<html"));
    // A page that could be read far enough to name its charset is not in UTF-16.
    let own = charset(&opening)
        .filter(|_| is_html)
        .map(Encoding::output_encoding);
    let text = charset(kind)
        .or(own)
        .unwrap_or(UTF_8)
        .decode(&bytes)
        .0
        .into_owned();
    let text = match is_html && !raw {
        _ if text.contains('\0') => return Err(not_text()),
        true => markdown::of(&text, url).await.map_err(|cause| {
            failure(
                url,
                format!("{cause}; \"raw\": true gives the page as it is"),
            )
        })?,
        false => text,
    };
    Ok((text, cut))
}

/// The one that a content type or a `meta` element names.
fn charset(declaration: &str) -> Option<&'static Encoding> {
    let label = declaration
        .split_once("charset=")?
        .1
        .trim_start_matches(['"', '\'']);
    let label = label.split(['"', '\'', ';', ' ', '/', '>']).next()?;
    Encoding::for_label(label.as_bytes())
}

/// At most `room` bytes from `offset`, up to the end of a line if one is near, and how to read on.
fn page(text: &str, offset: usize, room: usize) -> String {
    let (total, from) = (text.len(), text.floor_char_boundary(offset));
    let rest = &text[from..];
    if rest.trim().is_empty() {
        return match from {
            0 => "[no text; no script of the page was run]".into(),
            _ => format!("[it has only {total} bytes]"),
        };
    } else if rest.len() <= room {
        return rest.into();
    }
    let part = &rest[..rest.floor_char_boundary(room)];
    let line_end = part.rfind('\n').filter(|at| *at > room / 2);
    let part = line_end.map_or(part, |at| &part[..=at]);
    let next = from + part.len();
    format!("{part}\n[there is more, {total} bytes in all: read on with offset {next}]")
}
