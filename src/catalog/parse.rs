//! Reading entries from JSON, with errors that name the entry and the field.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::analyzer::key;
use super::entry::Entry;

/// Names are index terms, and go on command lines.
pub const MAX_NAME_BYTES: usize = 512;

#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    #[error("not valid JSON: {0}")]
    Syntax(serde_json::Error),
    #[error("not a JSON array of entries: it starts with {0:?}, not with `[`")]
    NotAnArray(String),
    #[error("the file is empty")]
    Empty,
    #[error("{entry}: {problem}")]
    Entry { entry: String, problem: String },
}

/// The entries of one file, each with an ID of its own.
pub fn entries(text: &str) -> Result<Vec<Entry>, Invalid> {
    let numbered = (1..).zip(elements(text)?);
    let entries = numbered
        .map(|(number, json)| entry(number, json.get()))
        .collect::<Result<Vec<_>, _>>()?;
    let mut seen = HashMap::new();
    for (number, entry) in (1..).zip(&entries) {
        if let Some(first) = seen.insert(key(entry.id.as_str()), number) {
            let problem = format!("field `id`: entry {first} has the same ID");
            return Err(invalid(number, Some(entry.id.as_str()), problem));
        }
    }
    Ok(entries)
}

/// The elements of the file's array, still as text.
pub fn elements(text: &str) -> Result<Vec<&RawValue>, Invalid> {
    match text.trim_start() {
        "" => Err(Invalid::Empty),
        start if start.starts_with('[') => serde_json::from_str(text).map_err(Invalid::Syntax),
        start => Err(Invalid::NotAnArray(start.chars().take(12).collect())),
    }
}

/// The entry that stands at `number` in its file, counting from 1.
pub fn entry(number: usize, json: &str) -> Result<Entry, Invalid> {
    // Serde would take an array too, as the fields in order.
    if !json.starts_with('{') {
        return Err(invalid(number, None, "not a JSON object".into()));
    }
    let refuse = |problem| invalid(number, id_of(json).as_deref(), problem);
    let entry = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| refuse(describe(&error)))?;
    check_names(&entry).map_err(refuse)?;
    Ok(entry)
}

fn check_names(entry: &Entry) -> Result<(), String> {
    let aliases = entry.aliases.iter().map(|alias| ("aliases", &**alias));
    let names = [("id", entry.id.as_str()), ("kind", &entry.kind)];
    for (field, name) in names.into_iter().chain(aliases) {
        if name.trim().is_empty() {
            return Err(format!("field `{field}`: must not be blank"));
        } else if name.len() > MAX_NAME_BYTES {
            return Err(format!("field `{field}`: over {MAX_NAME_BYTES} bytes"));
        } else if field == "id" && name.contains(char::is_control) {
            return Err("field `id`: holds a control character".into());
        }
    }
    Ok(())
}

fn describe(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    // The position counts from the start of the entry, not of the file, so it would mislead.
    let message = error.inner().to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(what, _)| what);
    let message = message.replace("expected a sequence", "expected an array");
    match error.path().iter().next() {
        Some(_) => format!("field `{}`: {message}", error.path()),
        None => message,
    }
}

fn id_of(json: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Named {
        id: String,
    }
    serde_json::from_str(json).ok().map(|Named { id }| id)
}

fn invalid(number: usize, id: Option<&str>, problem: String) -> Invalid {
    let entry = match id {
        Some(id) if (1..=MAX_NAME_BYTES).contains(&id.len()) => format!("entry {number} ({id})"),
        _ => format!("entry {number}"),
    };
    Invalid::Entry { entry, problem }
}
