//! Keeping secrets out of a run's events.

use std::sync::{Arc, Mutex};

use crate::event::{Event, Sink};
use crate::secrets::{Redactor, Secrets};
use crate::sync::lock;

pub fn events(sink: Sink, secrets: Secrets) -> Sink {
    let deltas = Mutex::new(Redactor::new(&secrets));
    Arc::new(move |event| {
        let mut deltas = lock(&deltas);
        let safe = match event {
            Event::Delta { text } => deltas.push(text.as_bytes()),
            _ => deltas.finish(),
        };
        drop(deltas);
        if !safe.is_empty() {
            let text = &String::from_utf8_lossy(&safe);
            sink(Event::Delta { text });
        }
        if !matches!(event, Event::Delta { .. }) {
            pass(event, &sink, &secrets);
        }
    })
}

fn pass(event: Event, sink: &Sink, secrets: &Secrets) {
    // The texts that replace the event's must outlive it.
    let (first, second, scrubbed);
    let mut event = event;
    match &mut event {
        Event::Notice { text }
        | Event::Warning { text }
        | Event::Reply { text, .. }
        | Event::CallResult { text, .. }
        | Event::AgentReply { text, .. }
        | Event::AgentResult { text, .. }
        | Event::Elevating { command: text }
        | Event::Hearing { text, .. }
        | Event::Criterion {
            description: text, ..
        }
        | Event::Retry { cause: text, .. }
        | Event::Effect { target: text, .. }
        | Event::Check {
            description: text, ..
        } => {
            first = secrets.redact(text);
            *text = &first;
        }
        Event::CheckResult {
            description, text, ..
        } => {
            (first, second) = (secrets.redact(description), secrets.redact(text));
            (*description, *text) = (&first, &second);
        }
        Event::Edited { before, after, .. } => {
            (first, second) = (secrets.redact(before), secrets.redact(after));
            (*before, *after) = (&first, &second);
        }
        Event::Call { arguments, .. } => {
            scrubbed = secrets.scrubbed(*arguments);
            *arguments = scrubbed.as_ref().unwrap_or(arguments);
        }
        _ => {}
    }
    sink(event);
}
