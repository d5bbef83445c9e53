//! The body of a request, gathered from any client's options into one canonical form.

use serde_json::{Map, Value};
use url::form_urlencoded;

use super::call::Call;
use super::row::BodyPart;
use crate::objective::recognise::unknown;

/// Of `a[b][c]=…`; a deeper name is taken as it stands.
const MAX_KEYS: usize = 32;
/// HTTPie's separators, with each before those that it starts with.
const SEPARATORS: [&str; 7] = [":=@", ":=", "==", "=@", "=", "@", ":"];

#[derive(Default)]
pub struct Body {
    texts: Vec<String>,
    fields: Vec<(String, Value)>,
    pub query: Vec<(String, String)>,
    /// Part of it is known only at run time.
    pub dynamic: bool,
}

pub enum Payload {
    Json(Value),
    /// Sorted by name.
    Form(Vec<(String, String)>),
    Text(String),
}

impl Body {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.fields.is_empty()
    }

    pub fn text(&mut self, text: String) {
        self.dynamic |= unknown::is_in(&text);
        self.texts.push(text);
    }

    fn pair(&mut self, name: &str, value: &str) {
        self.dynamic |= unknown::is_in(name) || unknown::is_in(value);
        let mut pair = form_urlencoded::Serializer::new(String::new());
        self.texts.push(pair.append_pair(name, value).finish());
    }

    fn field(&mut self, name: &str, text: String, is_json: bool) {
        self.dynamic |= unknown::is_in(name) || unknown::is_in(&text);
        let parsed = is_json.then(|| serde_json::from_str(&text).ok()).flatten();
        self.fields
            .push((name.to_owned(), parsed.unwrap_or(Value::String(text))));
    }

    pub fn add(&mut self, part: BodyPart, value: &str, call: &Call) {
        let (name, rest) = value.split_once('=').unwrap_or(("", value));
        match part {
            BodyPart::Text => self.text(value.into()),
            BodyPart::File => self.text(call.content(if value == "." { "-" } else { value })),
            BodyPart::Data => self.text(
                value
                    .strip_prefix('@')
                    .map_or(value.into(), |path| call.content(path)),
            ),
            BodyPart::Encoded => match value.split_once('@') {
                Some((name, path)) if !value.contains('=') => self.pair(name, &call.content(path)),
                _ => self.pair(name, rest),
            },
            BodyPart::Form => match rest.strip_prefix(['@', '<']) {
                Some(path) => self.upload(name, path, call),
                None => self.pair(name, rest),
            },
            BodyPart::Field => self.field(name, rest.into(), false),
            BodyPart::TypedField => match rest.strip_prefix('@') {
                Some(path) => self.field(name, call.content(path), false),
                None => self.field(
                    name,
                    rest.into(),
                    matches!(rest, "true" | "false" | "null") || rest.parse::<i64>().is_ok(),
                ),
            },
            BodyPart::Query => self.query.push((name.into(), rest.into())),
        }
    }

    fn upload(&mut self, name: &str, path: &str, call: &Call) {
        self.pair(
            name,
            &call.content(path.split(';').next().unwrap_or_default()),
        );
    }

    /// Adds one of HTTPie's request items.
    pub fn add_item(&mut self, item: &str, call: &Call) {
        let Some((name, rest)) = item.find([':', '=', '@']).map(|at| item.split_at(at)) else {
            self.dynamic |= unknown::is_in(item);
            return;
        };
        let separator = SEPARATORS
            .into_iter()
            .find(|separator| rest.starts_with(separator));
        let value = &rest[separator.map_or(0, str::len)..];
        match separator {
            Some(":=@") => self.field(name, call.content(value), true),
            Some(":=") => self.field(name, value.into(), true),
            Some("=@") => self.field(name, call.content(value), false),
            Some("=") => self.field(name, value.into(), false),
            Some("==") => self.query.push((name.into(), value.into())),
            Some("@") if name.is_empty() => self.text(call.content(value)),
            Some("@") => self.upload(name, value, call),
            _ => {}
        }
    }

    pub fn payload(mut self, as_form: bool) -> Payload {
        let fields = std::mem::take(&mut self.fields);
        if !fields.is_empty() && self.texts.is_empty() && !as_form {
            let mut object = Value::Null;
            for (name, value) in fields {
                *slot(&mut object, &name) = value;
            }
            return Payload::json(object);
        }
        for (name, value) in fields {
            self.pair(
                &name,
                &value.as_str().map_or_else(|| value.to_string(), Into::into),
            );
        }
        // curl joins several `--json` with nothing, and several `--data` with `&`.
        if let Ok(json) = serde_json::from_str(&self.texts.concat()) {
            return Payload::json(json);
        }
        let texts = self
            .texts
            .iter()
            .map(|it| it.trim_end_matches(['\r', '\n']));
        let text = Vec::from_iter(texts).join("&");
        if !text.split('&').all(|pair| pair.contains('=')) {
            return Payload::Text(text);
        }
        let mut pairs: Vec<_> = form_urlencoded::parse(text.as_bytes())
            .into_owned()
            .collect();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        Payload::Form(pairs)
    }
}

/// The place in a JSON document that `a`, `a[b]` or `a[]` names.
fn slot<'v>(mut value: &'v mut Value, name: &str) -> &'v mut Value {
    for (n, key) in name.splitn(MAX_KEYS, '[').enumerate() {
        let key = if n == 0 {
            key
        } else {
            key.trim_end_matches(']')
        };
        if n == 0 && key.is_empty() {
            continue;
        }
        let length = value.as_array().map_or(0, Vec::len);
        let index = if key.is_empty() {
            Some(length)
        } else {
            key.parse().ok()
        };
        value = match index.filter(|index| n > 0 && *index <= length) {
            Some(index) => {
                let mut items = if let Value::Array(items) = value.take() {
                    items
                } else {
                    Vec::new()
                };
                items.resize(length.max(index + 1), Value::Null);
                *value = Value::Array(items);
                &mut value[index]
            }
            None => {
                if !value.is_object() {
                    *value = Value::Object(Map::new());
                }
                &mut value[key]
            }
        };
    }
    value
}

impl Payload {
    /// Keys are sorted here, not by RFC 8785, whose numbers would make two 64-bit IDs equal.
    fn json(mut value: Value) -> Self {
        value.sort_all_objects();
        Self::Json(value)
    }

    pub fn canonical(&self) -> String {
        match self {
            Self::Json(value) => format!("json {value}"),
            Self::Form(pairs) => form_urlencoded::Serializer::new("form ".to_owned())
                .extend_pairs(pairs)
                .finish(),
            Self::Text(text) => format!("text {text}"),
        }
    }
}
