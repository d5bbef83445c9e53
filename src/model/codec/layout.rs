//! The order of a reply's parts, for protocols that sign their reasoning and want it back in place.
//!
//! Only the opaque parts are stored. Text and calls are places that the reply's own fields fill, so
//! nothing is held twice and what a caller redacts there stays redacted.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::Target;
use super::replay::{Access, call_id};
use crate::model::{Call, Reply};

const FIELD: &str = "layout";

type Fields = Map<String, Value>;

enum Slot {
    Kept(Fields),
    /// So many bytes of the text, and the opaque fields that came with them.
    Text(usize, Fields),
    Call,
}

#[derive(Default)]
pub struct Layout(Vec<Slot>);

impl Layout {
    pub fn keep(&mut self, part: Fields) {
        self.0.push(Slot::Kept(part));
    }

    /// The part that is still arriving, if it is an opaque one.
    pub fn last_kept(&mut self) -> Option<&mut Fields> {
        match self.0.last_mut()? {
            Slot::Kept(part) => Some(part),
            _ => None,
        }
    }

    pub fn add_call(&mut self) {
        self.0.push(Slot::Call);
    }

    /// Text that follows is a part of its own.
    pub fn begin_text(&mut self) {
        self.0.push(Slot::Text(0, Fields::new()));
    }

    pub fn add_text(&mut self, bytes: usize) {
        match self.0.last_mut() {
            Some(Slot::Text(length, fields)) if fields.is_empty() => *length += bytes,
            _ if bytes > 0 => self.0.push(Slot::Text(bytes, Fields::new())),
            _ => {}
        }
    }

    /// Whether text has come since the last part was closed.
    pub fn has_open_text(&self) -> bool {
        matches!(self.0.last(), Some(Slot::Text(1.., fields)) if fields.is_empty())
    }

    /// Closes the text that is arriving, and attaches opaque fields to it.
    pub fn close_text(&mut self, with: Fields) {
        match self.0.last_mut() {
            Some(Slot::Text(_, fields)) if fields.is_empty() => *fields = with,
            _ => self.0.push(Slot::Text(0, with)),
        }
    }

    pub fn store(self, reply: &mut Reply) {
        let is_opaque = |slot: &Slot| match slot {
            Slot::Kept(fields) | Slot::Text(_, fields) => !fields.is_empty(),
            Slot::Call => false,
        };
        if self.0.iter().any(is_opaque) {
            let slots = self.0.into_iter().map(|slot| match slot {
                Slot::Kept(part) => json!({"kept": part}),
                Slot::Text(bytes, fields) => json!({"text": bytes, "with": fields}),
                Slot::Call => "call".into(),
            });
            reply.opaque.insert(FIELD.into(), slots.collect());
        }
    }
}

pub enum Part<'a> {
    Kept(&'a Value),
    /// With its opaque fields, or null.
    Text(&'a str, &'a Value),
    Call(&'a Call, Cow<'a, str>),
}

/// The parts of a past reply, in their order. All of its text and calls are among them, even if a
/// caller has changed those since the layout was stored. An empty reply has none.
pub fn parts<'a>(reply: &'a Reply, target: &Target<'_>) -> Vec<Part<'a>> {
    if reply.text.trim().is_empty() && reply.calls.is_empty() {
        return Vec::new();
    }
    let slots = Access::to(reply, target).get(&reply.opaque, FIELD);
    let slots = slots
        .and_then(Value::as_array)
        .map_or(&[][..], Vec::as_slice);
    let last_text = slots
        .iter()
        .rposition(|slot| slot["text"].as_u64() > Some(0));
    let mut text = reply.text.as_str();
    let calls = reply.calls.iter();
    let mut calls = calls.map(|call| Part::Call(call, call_id(&call.id, target)));
    let mut parts = Vec::new();
    for (at, slot) in slots.iter().enumerate() {
        if let Some(kept) = slot.get("kept") {
            parts.push(Part::Kept(kept));
        } else if let Some(bytes) = slot["text"].as_u64() {
            let bytes = if Some(at) == last_text {
                text.len()
            } else {
                bytes as usize
            };
            let (here, rest) = text.split_at(text.floor_char_boundary(bytes));
            parts.push(Part::Text(here, &slot["with"]));
            text = rest;
        } else {
            parts.extend(calls.next());
        }
    }
    if !text.is_empty() {
        parts.push(Part::Text(text, &Value::Null));
    }
    parts.extend(calls);
    // Providers turn down reasoning that leads to nothing.
    while let Some(Part::Kept(_)) = parts.last() {
        parts.pop();
    }
    parts
}
