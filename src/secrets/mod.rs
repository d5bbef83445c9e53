//! The secret values that a run knows of, and the placeholders that stand for them.

mod names;
mod sources;
mod stream;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::sources::withheld;
pub use self::stream::Redactor;

const OPENING: &str = "[secret:";

pub fn has_placeholder(text: &str) -> bool {
    text.contains(OPENING)
}

/// A handle: what one clone learns, all know.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    secrets: Vec<Secret>,
    values: HashSet<String>,
    /// How many secrets have each name.
    namesakes: HashMap<String, usize>,
    finder: Option<AhoCorasick>,
    /// The workspace's path, no part of which can be kept secret.
    public: String,
    /// The workspace's subfolders have been searched.
    searched: bool,
}

/// A value of one line.
#[derive(Clone)]
pub struct Secret {
    pub placeholder: String,
    value: String,
}

impl Secret {
    pub fn is_in(&self, content: &[u8]) -> bool {
        memchr::memmem::find(content, self.value.as_bytes()).is_some()
    }

    pub fn restore(&self, text: &str) -> String {
        text.replace(&self.placeholder, &self.value)
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} secrets", self.known().secrets.len())
    }
}

impl Secrets {
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.occur_in(text.as_bytes()) {
            return Cow::Borrowed(text);
        }
        let mut redacted = Vec::new();
        self.known().replace(text.as_bytes(), false, &mut redacted);
        Cow::Owned(String::from_utf8_lossy(&redacted).into())
    }

    pub fn hide(&self, text: &mut String) {
        if let Cow::Owned(redacted) = self.redact(text) {
            *text = redacted;
        }
    }

    /// Binary data stays as it is, since a change of length would break it.
    pub fn redact_if_text(&self, bytes: Vec<u8>) -> Vec<u8> {
        match str::from_utf8(&bytes).map(|text| self.redact(text)) {
            Ok(Cow::Owned(redacted)) => redacted.into(),
            _ => bytes,
        }
    }

    fn occur_in(&self, bytes: &[u8]) -> bool {
        (self.known().finder.as_ref()).is_some_and(|finder| finder.is_match(bytes))
    }

    /// The secrets whose placeholders are in the text.
    pub fn named_in(&self, text: &str) -> Vec<Secret> {
        if !has_placeholder(text) {
            return Vec::new();
        }
        let named = |secret: &&Secret| text.contains(&secret.placeholder);
        self.known().secrets.iter().filter(named).cloned().collect()
    }

    /// The text with each value back in its place. Only for words that the user wrote.
    pub fn restore(&self, text: &str) -> String {
        (self.named_in(text).iter()).fold(text.into(), |text, secret| secret.restore(&text))
    }

    /// The value with its strings redacted, if any needs it. A provider's `opaque` fields are
    /// signed and stay whole, as does a string that its type would not take back changed.
    pub fn scrubbed<T: Serialize + DeserializeOwned>(&self, value: &T) -> Option<T> {
        self.known().finder.as_ref()?;
        // Text that is JSON already is escaped twice here, which the finder does not know.
        let plain = serde_json::to_vec(value).ok()?;
        if !self.occur_in(&plain) && memchr::memmem::find(&plain, br"\\").is_none() {
            return None;
        }
        let (mut json, mut changes) = (serde_json::to_value(value).ok()?, Vec::new());
        self.changes(&json, "", &mut changes);
        changes.first()?;
        for (pointer, redacted) in changes {
            let old = std::mem::replace(json.pointer_mut(&pointer)?, redacted.into());
            if T::deserialize(&json).is_err() {
                *json.pointer_mut(&pointer)? = old;
            }
        }
        T::deserialize(json).ok()
    }

    pub fn scrub<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        self.scrubbed(&value).unwrap_or(value)
    }

    fn changes(&self, json: &Value, pointer: &str, found: &mut Vec<(String, String)>) {
        match json {
            Value::String(text) => {
                if let Cow::Owned(redacted) = self.redact(text) {
                    found.push((pointer.into(), redacted));
                }
            }
            Value::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    self.changes(item, &format!("{pointer}/{at}"), found);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields.iter().filter(|(key, _)| *key != "opaque") {
                    let key = key.replace('~', "~0").replace('/', "~1");
                    self.changes(field, &format!("{pointer}/{key}"), found);
                }
            }
            _ => {}
        }
    }

    /// Takes in names with their values. Each value is also known as JSON and a URL would spell it.
    fn learn(&self, found: Vec<(String, String)>) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let before = known.secrets.len();
        for (name, value) in found {
            for line in names::lines(&value) {
                if !names::is_distinctive(line) || known.public.contains(line) {
                    continue;
                }
                let json = Value::from(line).to_string();
                let url: String = url::form_urlencoded::byte_serialize(line.as_bytes()).collect();
                for spelling in [line, &json[1..json.len() - 1], &url] {
                    known.add(&name, spelling);
                }
            }
        }
        if known.secrets.len() > before {
            known.finder = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                // The quickest to build, which is on the way to the first request.
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(known.secrets.iter().map(|secret| &secret.value))
                .ok();
        }
    }

    fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Known {
    fn add(&mut self, name: &str, value: &str) {
        if value.contains(OPENING) || !self.values.insert(value.into()) {
            return;
        }
        let count = self.namesakes.entry(name.into()).or_default();
        *count += 1;
        let placeholder = match *count {
            1 => format!("{OPENING}{name}]"),
            count => format!("{OPENING}{name}:{count}]"),
        };
        let value = value.into();
        self.secrets.push(Secret { placeholder, value });
    }

    /// Appends the redacted bytes to `out`, and says how many it took. When `more` may follow, it
    /// leaves an end that could be the start of a secret.
    fn replace(&self, bytes: &[u8], more: bool, out: &mut Vec<u8>) -> usize {
        let open = |from| match more {
            true => self.open_end(bytes, from),
            false => bytes.len(),
        };
        let (mut taken, mut end) = (0, open(0));
        for found in self.finder.iter().flat_map(|all| all.find_iter(bytes)) {
            if found.start() >= end {
                break;
            }
            out.extend(&bytes[taken..found.start()]);
            out.extend(self.secrets[found.pattern()].placeholder.as_bytes());
            taken = found.end();
            if taken > end {
                end = open(taken);
            }
        }
        out.extend(&bytes[taken..end]);
        end
    }

    fn open_end(&self, bytes: &[u8], from: usize) -> usize {
        let start = |secret: &Secret| {
            let value = secret.value.as_bytes();
            let earliest = (bytes.len() + 1).saturating_sub(value.len()).max(from);
            let starts = memchr::memchr_iter(value[0], &bytes[earliest..]);
            (starts.map(|at| earliest + at)).find(|at| value.starts_with(&bytes[*at..]))
        };
        let starts = self.secrets.iter().filter_map(start);
        starts.min().unwrap_or(bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), ..Config::default() })]

        #[test]
        fn pieces_redact_as_the_whole_does_and_restore_exactly(
            values in prop::collection::vec("[a1]{3}a1[a1é]{1,4}", 1..4),
            pieces in prop::collection::vec("[a1é ]{0,9}|a1a1a1|aaaa1", 0..12),
        ) {
            let secrets = Secrets::default();
            secrets.learn(values.iter().map(|value| ("KEY".into(), value.clone())).collect());
            let text = pieces.concat() + &values[0];
            let mut redactor = Redactor::new(&secrets);
            let pieces = pieces.iter().chain(&values[..1]);
            let mut streamed: Vec<u8> = pieces.flat_map(|p| redactor.push(p.as_bytes())).collect();
            streamed.extend(redactor.finish());
            let whole = secrets.redact(&text);
            prop_assert_eq!(String::from_utf8(streamed).unwrap(), &*whole);
            prop_assert!(values.iter().all(|value| !whole.contains(value)));
            prop_assert_eq!(secrets.restore(&whole), text.clone());
        }
    }
}
