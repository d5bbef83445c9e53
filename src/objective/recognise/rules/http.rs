//! The effect of an HTTP client's invocation: the same for the same request, whichever sends it.

use super::body::Body;
use super::call::Call;
use super::row::Http;
use super::template::Template;
use super::{Found, is_met, lookup};
use crate::objective::recognise::address::Target;
use crate::objective::recognise::{Request, unknown};

const SAFE_METHODS: [&str; 8] = [
    "GET", "HEAD", "OPTIONS", "TRACE", "PROPFIND", "REPORT", "SEARCH", "QUERY",
];

/// One effect for each URL, unless the request only reads.
pub fn writes(http: &Http, call: &Call) -> Vec<Found> {
    let mut body = Body::default();
    let parts: Vec<_> = http
        .body
        .iter()
        .map(|(name, part)| (call.args.look_up(name).0, *part))
        .collect();
    for (name, value) in &call.args.options {
        if let Some((_, part)) = parts.iter().find(|(known, _)| known == name) {
            body.add(*part, value, call);
        }
    }
    let (method, urls) = match &http.url {
        Some(url) => (stated_method(http, call), url.each(call)),
        None => items(call, &mut body).unwrap_or_default(),
    };
    let method = method.unwrap_or_else(|| if body.is_empty() { "GET" } else { "POST" }.into());
    if SAFE_METHODS.contains(&method.as_str()) {
        return Vec::new();
    }
    let base = http
        .base
        .as_ref()
        .map_or("http://".into(), |base| base.fill(call));

    let target = |url: &String| Target::new(&absolute(url, &base), &body.query);
    let targets = Vec::from_iter(urls.iter().map(target));
    let dynamic = body.dynamic || unknown::is_in(&method);
    let payload = body.payload(call.args.any(&http.form));
    let socket = http.socket.as_ref().map(|socket| socket.fill(call));
    let socket = socket.filter(|path| !path.is_empty());
    let at_socket = socket.as_ref().map(|path| format!(" at {path}"));
    let (part, canonical) = (part(http, call, &urls, &targets), payload.canonical());
    // With several requests, one exit code says nothing of the others.
    let resends = urls.len() > 1 || part.unordered || call.args.any(&http.resends);
    let header_args = if part.watched {
        &http.header_args[..]
    } else {
        &[]
    };
    let acts = |(_, target): &(usize, &Target)| {
        target.scheme != "file" && !(method == "POST" && lookup::only_reads(&target.path, &payload))
    };
    let write = |(index, target): (usize, &Target)| Found {
        kind: match is_http(target) {
            true if unknown::is_in(&method) => "http.post".into(),
            true => format!("http.{}", method.to_lowercase()),
            false => "upload".into(),
        },
        loopback: is_http(target) && (socket.is_some() || target.loopback),
        target: target.text.clone() + at_socket.as_deref().unwrap_or_default(),
        identity: vec![canonical.clone()],
        dynamic,
        resends,
        gate_args: [&http.once_args, header_args].concat(),
        request: Request {
            index,
            ..part.clone()
        },
        ..Found::default()
    };
    targets.iter().enumerate().filter(acts).map(write).collect()
}

fn is_http(target: &Target) -> bool {
    matches!(target.scheme.as_str(), "http" | "https" | "")
}

/// What the requests of these arguments have in common.
fn part(http: &Http, call: &Call, urls: &[String], targets: &[Target]) -> Request {
    let holds = |url: &str, open, within, close| {
        let after = url.split(open).skip(1);
        (after.filter_map(|rest| rest.split_once(close)))
            .any(|(inside, _): (&str, _)| inside.contains(within))
    };
    // As in `/{a,b}` and `/[1-3]`.
    let is_many = |url: &String| holds(url, '{', ',', '}') || holds(url, '[', '-', ']');
    let is_set =
        |settings: &(Template, _)| !settings.0.fill(call).is_empty() && is_met(settings, call);
    Request {
        watched: !http.header_args.is_empty()
            && targets.iter().all(is_http)
            && !call.args.any(&http.own_headers)
            && !http.own_settings.as_ref().is_some_and(is_set),
        headers_to: http.header_file.as_ref().and_then(|it| it.each(call).pop()),
        count: urls.len(),
        unordered: urls.iter().any(is_many) || (urls.len() > 1 && call.args.any(&http.parallel)),
        follows_redirects: call.args.any(&http.follows),
        ..Request::default()
    }
}

fn stated_method(http: &Http, call: &Call) -> Option<String> {
    let stated = http
        .method
        .as_ref()
        .and_then(|method| method.each(call).pop());
    let implied = || {
        http.implies
            .iter()
            .find(|(option, _)| call.args.has(option))
            .map(|(_, method)| method.clone())
    };
    stated.or_else(implied).map(|method| method.to_uppercase())
}

/// Reads HTTPie's `[METHOD] URL [ITEM…]`, where piped input is a body too.
fn items(call: &Call, body: &mut Body) -> Option<(Option<String>, Vec<String>)> {
    let is_method = |word: &str, next: &str| {
        let known = ["post", "put", "patch", "delete", "get", "head", "options"]
            .contains(&word.to_lowercase().as_str());
        known
            || word.bytes().all(|byte| byte.is_ascii_uppercase())
            || (unknown::is_in(word) && next.contains("://") && !next.contains('='))
    };
    let (method, url, items) = match call.args.operands.as_slice() {
        [method, url, items @ ..] if is_method(method, url) => {
            (Some(method.to_uppercase()), url, items)
        }
        [url, items @ ..] => (None, url, items),
        [] => return None,
    };
    for item in items {
        body.add_item(item, call);
    }
    let reads = method
        .as_deref()
        .is_some_and(|method| SAFE_METHODS.contains(&method));
    if body.is_empty() && !reads && !call.args.has("--ignore-stdin") {
        match call.input() {
            Some(text) if !text.is_empty() => body.text(text),
            Some(_) => {}
            None => body.dynamic = true,
        }
    }
    Some((method, vec![(*url).to_owned()]))
}

fn absolute(url: &str, base: &str) -> String {
    let has_scheme = url
        .split_once("://")
        .is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    match url.strip_prefix(':') {
        Some(rest) if rest.starts_with("//") => format!("{base}{}", &rest[2..]),
        // HTTPie's `:3000/path` and `:/path`.
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{base}localhost{rest}"),
        Some(_) => format!("{base}localhost{url}"),
        None if has_scheme || (unknown::starts(url) && base.ends_with("://")) => url.to_owned(),
        None => format!("{base}{}", url.trim_start_matches('/')),
    }
}
