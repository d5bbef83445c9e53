//! A reply's text. Its calls do not depend on how it was cut into pieces, and none runs if quoted.
#![no_main]

use std::sync::LazyLock;

use omnius::model::{Protocol, Reply, Request, ToolSpec, offline};
use serde_json::json;

static TOOLS: LazyLock<Vec<ToolSpec>> = LazyLock::new(omnius::tools::listed);

libfuzzer_sys::fuzz_target!(|text: &str| {
    let whole = read([text]);
    assert_eq!(read(text.split_inclusive(['<', 'k', '>'])), whole);
    for call in whole.iter().flat_map(|reply| &reply.calls) {
        assert!(TOOLS.iter().any(|tool| tool.name == call.name));
    }
    let fence = "`".repeat(text.matches('`').count() + 3);
    let fenced = format!("{fence}\n{text}\n{fence}");
    let marked = String::from_iter(text.lines().map(|line| format!("> {line}\n")));
    for quoted in [fenced, marked] {
        let reply = read([quoted.as_str()]).expect("a quotation is no fault");
        assert_eq!((reply.text, reply.calls), (quoted, Vec::new()));
    }
});

/// Without the IDs, which are random.
fn read<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Option<Reply> {
    let event = |piece| format!(r#"{{"message":{{"content":{}}}}}"#, json!(piece));
    let events = Vec::from_iter(pieces.into_iter().map(event));
    let end = r#"{"done":true,"done_reason":"stop"}"#;
    let request = Request {
        tools: &TOOLS,
        ..Request::default()
    };
    let events = events.iter().map(String::as_str).chain([end]);
    let mut reply = offline::decode(Protocol::Ollama, &request, events, &mut |_| {})?;
    reply.calls.iter_mut().for_each(|call| call.id.0.clear());
    Some(reply)
}
