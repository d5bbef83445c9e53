//! The steps that a template applies to a value, as in `{'package.json':file:.version}`.

use std::str::FromStr;

use serde_json::Value;

use super::call::Call;
use super::git;
use crate::objective::recognise::unknown;

#[derive(Debug)]
pub enum Filter {
    /// The content of the file; `-` is standard input.
    File,
    /// The content of each file of that name, from the working folder upwards.
    Upwards,
    /// A value in JSON or TOML, by its dotted key.
    Key(String),
    /// This text, with the value in place of `%`.
    Within(String),
    First,
    /// Split at commas, sorted, and without repeats.
    Set,
    Lower,
    /// What follows the last `/` or `#`.
    Name,
    /// Only the values that are URLs.
    Link,
    /// `owner/name` from any way to write a repository.
    Repository,
    /// The path without needless `./`.
    Path,
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text {
            "file" => Self::File,
            "upwards" => Self::Upwards,
            "first" => Self::First,
            "set" => Self::Set,
            "lower" => Self::Lower,
            "name" => Self::Name,
            "repository" => Self::Repository,
            "link" => Self::Link,
            "path" => Self::Path,
            _ if text.starts_with('.') => Self::Key(text.replace('.', "/")),
            _ if text.contains('%') => Self::Within(text.trim_matches('\'').into()),
            _ => {
                let known = "file, upwards, first, set, lower, name, link, repository, path, .key and 'a%b'";
                return Err(format!("the filter {text:?} is none of {known}"));
            }
        })
    }
}

impl Filter {
    pub fn apply(&self, values: Vec<String>, call: &Call) -> Vec<String> {
        let each = values.iter();
        match self {
            Self::File => each.map(|path| call.content(path)).collect(),
            Self::Upwards => each.flat_map(|name| call.upwards(name)).collect(),
            Self::Key(pointer) => each.filter_map(|text| key(text, pointer)).collect(),
            Self::Within(frame) => each.map(|value| frame.replace('%', value)).collect(),
            Self::First => each.take(1).cloned().collect(),
            Self::Set => {
                let items = each
                    .flat_map(|value| value.split(','))
                    .map(|item| item.trim().to_owned());
                items
                    .collect::<std::collections::BTreeSet<_>>()
                    .into_iter()
                    .collect()
            }
            Self::Lower => each.map(|value| value.to_lowercase()).collect(),
            Self::Name => each
                .filter_map(|value| value.rsplit(['/', '#']).next())
                .map(Into::into)
                .collect(),
            Self::Repository => each.filter_map(|value| git::repository(value)).collect(),
            Self::Link => each
                .filter(|value| value.contains("://"))
                .cloned()
                .collect(),
            Self::Path => each
                .map(|value| value.trim_start_matches("./").into())
                .collect(),
        }
    }
}

fn key(text: &str, pointer: &str) -> Option<String> {
    if unknown::is_in(text) {
        return Some(text.to_owned());
    }
    let document: Value = serde_json::from_str(text)
        .ok()
        .or_else(|| toml::from_str(text).ok())?;
    match document.pointer(pointer)? {
        Value::String(text) => Some(text.clone()),
        Value::Object(_) | Value::Null => None,
        other => Some(other.to_string()),
    }
}
