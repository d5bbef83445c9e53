//! The effect of an HTTP client's invocation: the same for the same request, whichever sends it.

use super::body::Body;
use super::call::Call;
use super::row::Http;
use super::{Found, lookup};
use crate::objective::recognise::address::Target;
use crate::objective::recognise::unknown;

const SAFE_METHODS: [&str; 8] = [
    "GET", "HEAD", "OPTIONS", "TRACE", "PROPFIND", "REPORT", "SEARCH", "QUERY",
];

/// The request, unless it only reads.
pub fn write(http: &Http, call: &Call) -> Option<Found> {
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
        None => items(call, &mut body)?,
    };
    let method = method.unwrap_or_else(|| if body.is_empty() { "GET" } else { "POST" }.into());
    if SAFE_METHODS.contains(&method.as_str()) {
        return None;
    }
    let base = http
        .base
        .as_ref()
        .map_or("http://".into(), |base| base.fill(call));

    let mut targets: Vec<_> = urls
        .iter()
        .map(|url| Target::new(&absolute(url, &base), &body.query))
        .collect();
    let dynamic = body.dynamic || unknown::is_in(&method);
    let payload = body.payload(call.args.any(&http.form));
    targets.retain(|target| {
        target.scheme != "file" && !(method == "POST" && lookup::only_reads(&target.path, &payload))
    });
    let socket = http
        .socket
        .as_ref()
        .map(|socket| socket.fill(call))
        .filter(|path| !path.is_empty());
    let is_http = matches!(targets.first()?.scheme.as_str(), "http" | "https" | "");
    let texts = targets.iter().map(|target| target.text.clone());
    Some(Found {
        kind: match is_http {
            true if unknown::is_in(&method) => "http.post".into(),
            true => format!("http.{}", method.to_lowercase()),
            false => "upload".into(),
        },
        loopback: is_http && (socket.is_some() || targets.iter().all(|target| target.loopback)),
        target: texts
            .chain(socket.map(|path| format!("at {path}")))
            .collect::<Vec<_>>()
            .join(" "),
        identity: vec![payload.canonical()],
        dynamic,
        // With several requests, one status or exit code says nothing of the others.
        resends: urls.len() > 1 || call.args.any(&http.resends),
        gate_args: if is_http && urls.len() == 1 && !call.args.any(&http.own_headers) {
            [&http.once_args[..], &http.header_args].concat()
        } else {
            http.once_args.clone()
        },
        ..Found::default()
    })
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
