//! `web_search`: ask the user's SearXNG instance, or Brave's search API.

use reqwest::StatusCode;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{failure, markdown};
use crate::config::{Engine, WebSearch};
use crate::digest::Digest;
use crate::http::is_web;
use crate::model::{Environment, ToolSpec};
use crate::objective::Fact;
use crate::objective::urls::Provenance;
use crate::text::{self, one_line};
use crate::tools::Host;
use crate::tools::done::{Done, Halt, Ran};

/// These bounds are Brave's.
const LONGEST_QUERY: usize = 400;
const MOST_RESULTS: usize = 20;
const LAST_PAGE: usize = 10;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    query: String,
    count: Option<usize>,
    page: Option<usize>,
}

/// SearXNG has `results`, and Brave has them within `web`, which it leaves out if there are none.
#[derive(Deserialize)]
struct Reply {
    results: Option<Vec<Hit>>,
    web: Option<Box<Reply>>,
    /// Each with its trouble.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct Hit {
    url: Option<String>,
    title: Option<String>,
    content: Option<String>,
    description: Option<String>,
}

pub fn spec() -> ToolSpec {
    crate::tools::spec(
        "web_search",
        "Search the web, for titles, URLs and snippets. `fetch` reads a result.",
        &["query"],
        json!({
            "query": {"type": "string"},
            "count": {"type": "integer", "description": "default 10, at most 20"},
            "page": {"type": "integer", "description": "from 1"},
        }),
    )
}

pub async fn run(host: &Host, args: Args) -> Ran {
    if !(1..=LONGEST_QUERY).contains(&args.query.trim().chars().count()) {
        let text = format!("not run: a query has from 1 to {LONGEST_QUERY} characters");
        return Ok(Done::void(text));
    }
    let action = Digest::of(format!("web_search {args:?}"));
    super::online(host, action, search(host, &args)).await
}

async fn search(host: &Host, args: &Args) -> Ran {
    let Some(service) = &host.state().settings.options.web_search else {
        return Ok(Done::failed(
            "this run has no search engine without --web-search brave or --web-search searxng=URL",
        ));
    };
    let count = args
        .count
        .filter(|n| *n > 0)
        .unwrap_or(10)
        .min(MOST_RESULTS);
    let page = args.page.unwrap_or(1).clamp(1, LAST_PAGE);
    let reply = ask(service, &url(service, args.query.trim(), count, page)).await?;
    let hits = (reply.web.and_then(|web| web.results)).or(reply.results);
    let (mut text, mut urls) = (String::new(), Vec::new());
    for hit in hits.into_iter().flatten() {
        let url = hit.url.as_deref().and_then(|url| Url::parse(url).ok());
        let Some(url) = url.filter(is_web) else {
            continue;
        };
        let entry = format!("{}. {}\n", urls.len() + 1, hit.describe(host, &url).await);
        if urls.len() == count || text.len() + entry.len() > host.shown() {
            break;
        }
        text += &entry;
        urls.push(url.into());
    }
    if !urls.is_empty() {
        let receipt = Provenance::Listed;
        return Ok(Done::ok(text.trim_end()).with([Fact::Sourced { urls, receipt }]));
    }
    let troubles = Vec::from_iter(reply.unresponsive_engines.iter().map(|it| it.join(": ")));
    Ok(match one_line(&troubles.join("; "), 300).as_str() {
        "" => Done::ok("no results"),
        troubles => Done::failed(format!("no results, and these engines failed: {troubles}")),
    })
}

impl Hit {
    async fn describe(self, host: &Host, url: &Url) -> String {
        // Brave's is a piece of HTML, and SearXNG's is text.
        let snippet = match self.description.filter(|_| self.content.is_none()) {
            Some(html) => markdown::of(&html, url).await.ok(),
            None => self.content,
        };
        let line = |text: Option<String>, width| {
            one_line(&host.secrets.redact(&text.unwrap_or_default()), width)
        };
        format!("{}\n{url}\n{}", line(self.title, 200), line(snippet, 400))
    }
}

fn url(service: &WebSearch, query: &str, count: usize, page: usize) -> Url {
    let mut url = service.url.clone();
    let path = url.path().trim_end_matches('/').to_owned();
    let (route, fields) = match service.engine {
        Engine::Searxng => ("/search", format!("format=json&pageno={page}")),
        Engine::Brave => (
            "/res/v1/web/search",
            format!("count={count}&offset={}&text_decorations=false", page - 1),
        ),
    };
    match path.ends_with("/search") {
        true => url.set_path(&path),
        false => url.set_path(&(path + route)),
    }
    url.set_query(Some(&fields));
    url.query_pairs_mut().append_pair("q", query);
    url
}

/// Their names mark them as secrets, so commands do not inherit them and no output shows them.
fn key_variables(engine: Engine) -> &'static [&'static str] {
    match engine {
        Engine::Searxng => &["SEARXNG_API_KEY"],
        Engine::Brave => &["BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY"],
    }
}

fn headers(engine: Engine) -> Result<HeaderMap, String> {
    let variables = key_variables(engine);
    let key = variables.iter().find_map(|it| Environment::PROCESS.get(it));
    let mut headers =
        HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
    let (name, value) = match (engine, key) {
        (Engine::Searxng, None) => return Ok(headers),
        (Engine::Searxng, Some(key)) => (AUTHORIZATION, format!("Bearer {key}")),
        (Engine::Brave, None) => return Err(format!("{} is not set", variables[0])),
        (Engine::Brave, Some(key)) => (HeaderName::from_static("x-subscription-token"), key),
    };
    let value = HeaderValue::try_from(value);
    headers.insert(
        name,
        value.map_err(|_| format!("{} holds no key", variables[0]))?,
    );
    Ok(headers)
}

async fn ask(service: &WebSearch, url: &Url) -> Result<Reply, Halt> {
    let (engine, endpoint) = (service.engine, &service.url);
    let headers = headers(engine).map_err(|cause| failure(endpoint, cause))?;
    let sent = super::get(crate::http::client(url), url, headers).await;
    let response = sent.map_err(|cause| failure(endpoint, cause.root_cause()))?;
    let status = response.status();
    if !status.is_success() {
        return Err(failure(
            endpoint,
            format!("HTTP {status}{}", advice(engine, status)),
        ));
    }
    let (body, _) = super::body(response).await?;
    let reply = serde_json::from_str::<Reply>(&text::decode(&body)).ok();
    let reply = reply.filter(|reply| engine == Engine::Brave || reply.results.is_some());
    reply.ok_or_else(|| failure(endpoint, format!("that is not a reply of {engine}")))
}

fn advice(engine: Engine, status: StatusCode) -> String {
    match (engine, status.as_u16()) {
        (_, 300..=399) => "; no redirect is followed, so --web-search needs the final URL".into(),
        (Engine::Searxng, 403) => "; its settings.yml must list json under search.formats".into(),
        (_, 401 | 403) => format!("; check {}", key_variables(engine)[0]),
        (_, 422) => format!("; check {}, or use fewer words", key_variables(engine)[0]),
        (_, 429) => "; wait before the next search".into(),
        _ => String::new(),
    }
}
