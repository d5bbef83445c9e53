//! Reading one folder of configuration: its `config.toml` and its `effects/*.json`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use serde::de::DeserializeOwned;

use super::mcp::{self, Declared};
use super::options::{ModelOptions, RunOptions};
use crate::error::{Error, Result};
use crate::text;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Folder {
    pub config: Option<Source>,
    pub effects: Vec<Source>,
}

impl Folder {
    pub fn read(folder: &Path) -> Result<Self> {
        let listing = std::fs::read_dir(folder.join("effects")).into_iter();
        let mut paths: Vec<PathBuf> = listing.flatten().flatten().map(|e| e.path()).collect();
        paths.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        });
        paths.sort();
        Ok(Self {
            config: read(folder.join("config.toml"))?,
            effects: (paths.into_iter().filter_map(|path| read(path).transpose()))
                .collect::<Result<_>>()?,
        })
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.config.iter().chain(&self.effects)
    }

    pub fn servers(&self) -> Result<Vec<Declared>> {
        self.config.as_ref().map_or(Ok(Vec::new()), mcp::in_toml)
    }

    pub fn options(&self) -> Result<(ModelOptions, RunOptions)> {
        let Some(source) = &self.config else {
            return Ok(Default::default());
        };
        reject_unknown_keys(source)?;
        Ok((parse(source)?, parse(source)?))
    }
}

pub(super) fn read(path: PathBuf) -> Result<Option<Source>> {
    let load = || {
        // A pipe or a device in a cloned repository must not hang the start.
        let metadata = std::fs::metadata(&path)?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(io::Error::other("it is not a file of at most 1 MiB"));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(&path)?.read_to_end(&mut bytes)?;
        Ok(text::decode(&bytes).into_owned())
    };
    match load() {
        Ok(text) => Ok(Some(Source { path, text })),
        Err(e)
            if matches!(
                e.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        Err(e) => Err(Error::usage(format!("cannot read {}: {e}", path.display()))
            .hint("repair the file, or move it away")),
    }
}

pub(super) fn parse<T: DeserializeOwned>(source: &Source) -> Result<T> {
    toml::from_str(&source.text).map_err(|error| {
        let (path, error) = (source.path.display(), error.to_string());
        Error::usage(format!("{path}: {}", error.trim_end()))
            .hint("correct that line; `omnius show guide.configuration` lists the settings")
    })
}

/// A misspelt `check` that was ignored would let a run end unchecked.
fn reject_unknown_keys(source: &Source) -> Result<()> {
    let flags = RunOptions::augment_args(ModelOptions::augment_args(clap::Command::new("")));
    let flags = flags.get_arguments().map(|flag| flag.get_id().as_str());
    let known: Vec<&str> = flags
        .chain(ModelOptions::TABLES)
        .chain(["profiles", "mcp"])
        .collect();
    let table: toml::Table = parse(source)?;
    let Some(key) = table.keys().find(|key| !known.contains(&key.as_str())) else {
        return Ok(());
    };
    let hint = match text::nearest(&key.replace('-', "_"), known) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "`omnius show guide.configuration` lists the settings".into(),
    };
    Err(Error::usage(format!(
        "{}: unknown setting `{key}`",
        source.path.display()
    ))
    .hint(hint))
}
