//! Which of the files in a folder or a repository make up the model.

use std::fmt::Display;
use std::path::Path;

use crate::error::{Error, Result};
use crate::text::one_line;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub const TEMPLATE: &str = "chat_template.jinja";

/// Most people's balance of size and quality comes first.
const PREFERRED: [&str; 4] = ["q4_k_m", "q5_k_m", "q8_0", "q4_0"];

#[derive(Debug, PartialEq, Eq)]
pub enum Files {
    Gguf(String),
    /// The weights, and the small files that describe them.
    Safetensors(Vec<String>),
}

impl Files {
    pub fn in_folder(folder: &Path, quantisation: Option<&str>) -> Result<Self> {
        let entries = std::fs::read_dir(folder)
            .map_err(|cause| Error::usage(format!("cannot read {}: {cause}", folder.display())))?;
        let entries = entries.flatten().filter(|entry| entry.path().is_file());
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        Self::among(names.collect(), quantisation, &folder.display())
    }

    pub fn among(
        mut names: Vec<String>,
        quantisation: Option<&str>,
        place: &dyn Display,
    ) -> Result<Self> {
        names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        let ggufs = Vec::from_iter(names.iter().map(String::as_str).filter(|it| is_gguf(it)));
        let with = |wanted: &str| {
            let end = format!("{wanted}.gguf");
            let stem = |name: &str| Some(name.to_lowercase().strip_suffix(&end)?.to_owned());
            let is_whole = |stem: String| !stem.ends_with(char::is_alphanumeric);
            ggufs.iter().find(|name| stem(name).is_some_and(is_whole))
        };
        let gguf = match quantisation {
            Some(wanted) => with(wanted),
            None if ggufs.len() == 1 => ggufs.first(),
            None => PREFERRED.into_iter().find_map(with),
        };
        if let Some(name) = gguf {
            return Ok(Self::Gguf((*name).into()));
        }
        if names.iter().any(|name| is_weights(name)) {
            return Self::safetensors(names, place);
        }
        Err(match ggufs[..] {
            [] => Error::usage(format!("{place} has no model that can be run here"))
                .hint("it needs a GGUF file that is in one piece, or model.safetensors"),
            _ => Error::usage(format!(
                "{place} has no GGUF file of the quantisation {}",
                quantisation.unwrap_or(PREFERRED[0])
            ))
            .hint(format!(
                "name a file by its path, or a repository's as in OWNER/NAME:Q8_0; it has {}",
                one_line(&ggufs.join(", "), 400)
            )),
        })
    }

    fn safetensors(mut names: Vec<String>, place: &dyn Display) -> Result<Self> {
        let described = [CONFIG, TOKENIZER, TOKENIZER_CONFIG, TEMPLATE];
        names.retain(|name| is_weights(name) || described.contains(&name.as_str()));
        let lacks = |needed: &&str| !names.iter().any(|name| name == needed);
        match [CONFIG, TOKENIZER].into_iter().find(lacks) {
            Some(name) => Err(Error::usage(format!("{place} has weights, but no {name}"))
                .hint("use a model as `transformers` saves it, or a GGUF file")),
            None => Ok(Self::Safetensors(names)),
        }
    }

    pub fn names(&self) -> &[String] {
        match self {
            Self::Gguf(name) => std::slice::from_ref(name),
            Self::Safetensors(names) => names,
        }
    }
}

pub fn is_weights(name: &str) -> bool {
    name.starts_with("model") && name.ends_with(".safetensors")
}

/// Not a vision adapter, and not one piece of several.
fn is_gguf(name: &str) -> bool {
    let name = name.to_lowercase();
    name.ends_with(".gguf") && !name.contains("mmproj") && !name.contains("-of-0")
}
