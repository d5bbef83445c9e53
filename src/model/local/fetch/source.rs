//! What the NAME of `local/NAME` stands for: a row of the catalog, a hub repository or a path.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::model::Environment;
use crate::text::nearest;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub name: String,
    repository: String,
    /// About how much, for a person who decides whether to fetch it.
    pub download: String,
}

/// The first row is the default.
pub static CATALOG: LazyLock<Vec<Row>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../../catalog/local-models.json"))
        .expect("every test of a local model parses this file")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// `OWNER/NAME`.
    pub id: String,
    pub revision: String,
    /// In lower case.
    pub quantisation: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    Hub(Repository),
    /// A GGUF file, or a folder.
    Path(PathBuf),
}

impl Source {
    /// The source, and a name that means it from any folder.
    pub fn parse(name: &str, environment: Environment<'_>) -> Result<(Self, String)> {
        if name.starts_with(['.', '/', '~']) {
            let path = resolve(name, environment)?;
            let name = path.to_string_lossy().into_owned();
            return Ok((Self::Path(path), name));
        }
        let (short, suffix) = name.split_at(name.find(':').unwrap_or(name.len()));
        let row = (CATALOG.iter()).find(|row| row.name.eq_ignore_ascii_case(short));
        let repository = match row {
            Some(row) if suffix.is_empty() => Repository::parse(&row.repository),
            Some(row) => (row.repository.split(':').next())
                .and_then(|repository| Repository::parse(&[repository, suffix].concat())),
            None => Repository::parse(name),
        };
        let repository = repository.ok_or_else(|| unknown(name))?;
        let name = row.map_or(short, |row| &row.name).to_owned() + suffix;
        Ok((Self::Hub(repository), name))
    }
}

impl Repository {
    /// `OWNER/NAME[@REVISION][:QUANTISATION]`. Each part is safe in a URL and as a file's name.
    pub fn parse(text: &str) -> Option<Self> {
        let (text, quantisation) = match text.split_once(':') {
            Some((text, quantisation)) => (text, Some(quantisation)),
            None => (text, None),
        };
        let (id, revision) = text.split_once('@').unwrap_or((text, "main"));
        let (owner, name) = id.split_once('/')?;
        let mut parts = [owner, name, revision].into_iter().chain(quantisation);
        parts.all(is_plain).then(|| Self {
            id: id.into(),
            revision: revision.into(),
            quantisation: quantisation.map(str::to_lowercase),
        })
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id)
    }
}

pub fn is_plain(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=128).contains(&name.len()) && name.chars().all(plain) && !name.starts_with('.')
}

fn resolve(name: &str, environment: Environment<'_>) -> Result<PathBuf> {
    // A shell leaves the tilde of `local/~/…` alone.
    let path = match (name.strip_prefix("~/"), environment.get("HOME")) {
        (Some(rest), Some(home)) => Path::new(&home).join(rest),
        _ => name.into(),
    };
    // Links are kept: in the hub's cache they lead to files without a telling name.
    let found = path.metadata().and_then(|_| std::path::absolute(&path));
    found.map_err(|cause| {
        Error::usage(format!("there is no model at {name:?}: {cause}"))
            .hint("name a GGUF file, or a folder with one or with safetensors")
    })
}

fn unknown(name: &str) -> Error {
    let names = Vec::from_iter(CATALOG.iter().map(|row| row.name.as_str()));
    let hint = match nearest(name, names.iter().copied()) {
        _ if Path::new(name).exists() => format!("write a path as in local/./{name}"),
        Some(near) => format!("did you mean `local/{near}`?"),
        None => format!(
            "name one of {}; a hub repository, as in local/OWNER/NAME; or a path, as in local/./FOLDER",
            names.join(", ")
        ),
    };
    Error::usage(format!("there is no local model {name:?}")).hint(hint)
}
