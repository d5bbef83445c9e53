//! Events, one a line, read by every codec. A reply that is accepted can be journaled and sent on.
#![no_main]

use std::collections::HashSet;

use omnius::journal::{Entry, Step};
use omnius::model::{Message, Progress, Protocol, Reply, Request, offline};

const PROTOCOLS: [Protocol; 5] = [
    Protocol::ChatCompletions,
    Protocol::Responses,
    Protocol::Anthropic,
    Protocol::Gemini,
    Protocol::Ollama,
];

libfuzzer_sys::fuzz_target!(|events: &str| {
    for protocol in PROTOCOLS {
        let mut shown = String::new();
        let mut progress = |progress: Progress<'_>| {
            if let Progress::Text(text) = progress {
                shown.push_str(text);
            }
        };
        let request = Request::default();
        if let Some(reply) = offline::decode(protocol, &request, events.lines(), &mut progress) {
            // What may yet become `<think>` is held back.
            assert!(shown == reply.text || "<think>".starts_with(&reply.text));
            check(reply);
        }
    }
});

fn check(reply: Reply) {
    let mut ids = HashSet::new();
    for call in &reply.calls {
        assert!(!call.name.is_empty() && !call.id.0.is_empty() && ids.insert(&call.id));
    }
    let step = Step::Replied {
        reply: reply.clone(),
        usage: Default::default(),
    };
    let entry = Entry::now(step, Vec::new());
    let line = serde_json::to_string(&entry).unwrap();
    assert_eq!(serde_json::from_str::<Entry>(&line).unwrap(), entry);

    let mut messages = vec![
        Message::User("go".into()),
        Message::Assistant(reply.clone()),
    ];
    messages.extend(reply.calls.into_iter().map(|call| Message::Tool {
        call: call.id,
        name: call.name,
        text: "result".into(),
    }));
    let request = Request {
        messages: &messages,
        ..Request::default()
    };
    for protocol in PROTOCOLS {
        let body = offline::encode(protocol, &request);
        serde_json::from_slice::<serde_json::Value>(&body).unwrap();
    }
}
