//! Tells the POSTs that only ask for something from those that change something.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::body::Payload;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lookups {
    /// Ends of paths.
    paths: Vec<String>,
    /// Words that start the name of a JSON-RPC method, after any namespace.
    rpc_verbs: Vec<String>,
    rpc_methods: Vec<String>,
}

static LOOKUPS: LazyLock<Lookups> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../../catalog/effects/lookups.json"))
        .unwrap_or_default()
});

pub fn only_reads(path: &str, payload: &Payload) -> bool {
    let path = path.trim_end_matches('/');
    if LOOKUPS.paths.iter().any(|end| path.ends_with(end.as_str())) {
        return true;
    }
    let graphql = path.ends_with("graphql");
    match payload {
        Payload::Json(Value::Array(batch)) => {
            !batch.is_empty() && batch.iter().all(|one| json_reads(one, graphql))
        }
        Payload::Json(one) => json_reads(one, graphql),
        Payload::Form(pairs) => {
            graphql
                && pairs
                    .iter()
                    .any(|(name, text)| name == "query" && is_query(text))
        }
        Payload::Text(text) => {
            graphql
                && is_query(
                    text.trim_start()
                        .trim_start_matches("{\"query\":")
                        .trim_start()
                        .trim_start_matches('"'),
                )
        }
    }
}

fn json_reads(request: &Value, graphql: bool) -> bool {
    if request.get("jsonrpc").is_some() {
        return request["method"].as_str().is_some_and(method_reads);
    }
    // Elsewhere `query` may be one field of something that is being saved.
    let envelope = |key: &String| {
        matches!(
            key.as_str(),
            "query" | "variables" | "operationName" | "extensions"
        )
    };
    let is_graphql = graphql
        || request
            .as_object()
            .is_some_and(|object| object.keys().all(envelope));
    is_graphql && request["query"].as_str().is_some_and(is_query)
}

/// `eth_getBalance`, `tools/list` and `getblockcount` read; `getOrCreate` does not.
fn method_reads(method: &str) -> bool {
    let name = method.rsplit(['.', '/']).next().unwrap_or_default();
    let names = [
        name,
        name.split_once('_')
            .filter(|_| name.contains(char::is_uppercase))
            .map_or(name, |(_, rest)| rest),
    ];
    let reads = |name: &&str| {
        LOOKUPS
            .rpc_verbs
            .iter()
            .any(|verb| name.to_lowercase().starts_with(verb.as_str()))
    };
    let also_writes = ["Or", "And", "_or_", "_and_"].iter().any(|joint| {
        name.split(joint)
            .skip(1)
            .any(|rest| joint.starts_with('_') || rest.starts_with(char::is_uppercase))
    });
    LOOKUPS.rpc_methods.iter().any(|known| known == method)
        || (names.iter().any(reads) && !also_writes)
}

/// Whether the text is a GraphQL document without a mutation.
fn is_query(document: &str) -> bool {
    let mut outside = String::new();
    let (mut depth, mut quoted, mut comment, mut escaped) = (0_usize, false, false, false);
    for c in document.chars() {
        match c {
            _ if comment => comment = c != '\n',
            _ if quoted => (quoted, escaped) = (escaped || c != '"', !escaped && c == '\\'),
            '#' => comment = true,
            '"' => quoted = true,
            '{' | '(' => {
                outside += if depth == 0 && c == '{' { " { " } else { " " };
                depth += 1;
            }
            '}' | ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outside.push(c),
            _ => {}
        }
    }
    let words: Vec<&str> = outside
        .split(|c: char| c.is_whitespace() || c == ',' || c == '@')
        .filter(|word| !word.is_empty())
        .collect();
    matches!(
        words.first(),
        Some(&("{" | "query" | "fragment" | "subscription"))
    ) && words.contains(&"{")
        && !words.contains(&"mutation")
}
