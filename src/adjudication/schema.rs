//! The JSON Schemas of the three replies. Citations come first, so that the outcome follows from them.

use serde_json::{Value, json};

use super::quote;
use super::record::{Evidence, Record};
use crate::schema::{object, one_of};

/// Past these a grammar is slow to build and hosted providers refuse the enums.
const MAX_PASSAGES: usize = 250;
const MAX_PASSAGE_BYTES: usize = 24 << 10;

/// What a provider does with a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// The subset that every strict mode takes: closed objects and enums, with no bounds.
    Portable,
    /// The schema becomes a grammar, so bounds hold and keep a small model from running on.
    Grammar,
}

pub fn plan(record: &Record, dialect: Dialect) -> Value {
    let ids = Vec::from_iter(record.evidence.iter().map(|item| item.id.0.as_str()));
    if dialect == Dialect::Portable {
        let seat = object([("focus", text()), ("evidence_ids", list(one_of(&ids)))]);
        return object([("assignments", list(seat))]);
    }
    // A small model seldom covers the record unaided, so its first seat has the whole of it.
    let focus = short_text(120);
    let some =
        json!({"type": "array", "items": one_of(&ids), "minItems": 1, "maxItems": ids.len()});
    let count = record.constituents.seats();
    let seats = (0..count).map(|at| {
        let ids = if at == 0 {
            json!({"const": ids})
        } else {
            some.clone()
        };
        object([("focus", focus.clone()), ("evidence_ids", ids)])
    });
    let seats = Vec::from_iter(seats);
    let assignments =
        json!({"type": "array", "prefixItems": seats, "minItems": count, "maxItems": count});
    object([("assignments", assignments)])
}

/// With `pin`, a quote can only be one of its item's passages.
pub fn finding(record: &Record, scope: &[&Evidence], dialect: Dialect, pin: bool) -> Value {
    let ids = Vec::from_iter(scope.iter().map(|item| item.id.0.as_str()));
    let quote = match dialect {
        Dialect::Portable => text(),
        Dialect::Grammar => short_text(300),
    };
    let free = || object([("evidence_id", one_of(&ids)), ("quote", quote)]);
    let mut citations = list(pin.then(|| pinned(scope)).flatten().unwrap_or_else(free));
    let mut reasoning = text();
    if dialect == Dialect::Grammar {
        let quotable = scope.iter().any(|item| !item.content.trim().is_empty());
        citations["minItems"] = usize::from(quotable).into();
        citations["maxItems"] = scope.len().clamp(2, 3).into();
        reasoning = short_text(600);
    }
    let outcome = one_of(&Vec::from_iter(record.choices()));
    object([
        ("citations", citations),
        ("reasoning", reasoning),
        ("outcome", outcome),
    ])
}

fn pinned(scope: &[&Evidence]) -> Option<Value> {
    if scope.iter().map(|item| item.content.len()).sum::<usize>() > MAX_PASSAGE_BYTES {
        return None;
    }
    let mut count = 0;
    let mut choices = Vec::new();
    for item in scope {
        let passages = quote::passages(&item.content);
        count += passages.len();
        if !passages.is_empty() {
            choices.push(object([
                ("evidence_id", one_of(&[&item.id.0])),
                ("quote", one_of(&passages)),
            ]));
        }
    }
    (1..=MAX_PASSAGES)
        .contains(&count)
        .then(|| json!({"anyOf": choices}))
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn text() -> Value {
    json!({"type": "string"})
}

fn short_text(most: usize) -> Value {
    json!({"type": "string", "minLength": 1, "maxLength": most})
}
