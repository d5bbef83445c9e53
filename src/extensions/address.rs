//! How to reach one MCP server: its definition with the variables filled in.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use crate::config::mcp::{Definition, Word, expand, place};

pub enum Address {
    Program {
        program: PathBuf,
        args: Vec<String>,
        env: Vec<(String, String)>,
        folder: PathBuf,
    },
    Http {
        url: Url,
        headers: HashMap<HeaderName, HeaderValue>,
    },
}

impl Address {
    pub fn of(definition: &Definition, workspace: &Path) -> Result<Self, String> {
        let fill = |text: &str| expand(text, workspace);
        let pairs = |table: &BTreeMap<String, Word>| {
            let pair = |(name, value): (&String, &Word)| Ok((name.clone(), fill(&value.0)?));
            table.iter().map(pair).collect::<Result<Vec<_>, String>>()
        };
        let kind = definition.r#type.as_deref().unwrap_or_default();
        let kind = kind.to_lowercase().replace(['-', '_'], "");
        match (kind.trim(), &definition.command, &definition.url) {
            ("" | "stdio" | "local", Some(command), _) => {
                let cwd = fill(definition.cwd.as_deref().unwrap_or_default())?;
                let (folder, command) = (place(workspace, cwd.as_ref()), fill(command)?);
                let args = definition.args.iter().map(|word| fill(&word.0));
                Ok(Self::Program {
                    program: match command.contains('/') {
                        true => place(&folder, command.trim().as_ref()),
                        false => command.trim().into(),
                    },
                    args: args.collect::<Result<_, _>>()?,
                    env: pairs(&definition.env)?,
                    folder,
                })
            }
            ("" | "http" | "streamablehttp", _, Some(url)) => {
                let url = Url::parse(fill(url)?.trim()).ok();
                let url = url.filter(crate::http::is_web);
                let headers = pairs(&definition.headers)?.into_iter().map(header);
                Ok(Self::Http {
                    url: url.ok_or("its `url` is not an http or https URL")?,
                    headers: headers.collect::<Result<_, _>>()?,
                })
            }
            ("" | "stdio" | "local", ..) => {
                Err("it needs a `command`, or a `url` of the type http".into())
            }
            ("http" | "streamablehttp", ..) => Err("it needs a `url`".into()),
            _ => Err("its `type` must be stdio or http; the older sse is not spoken".into()),
        }
    }

    /// Without the arguments or the URL's path, where a secret may be.
    pub fn describe(&self) -> String {
        match self {
            Self::Program { program, .. } => program.display().to_string(),
            Self::Http { url, .. } => url.origin().ascii_serialization(),
        }
    }

    /// What would keep it from starting, as far as can be told without trying.
    pub fn obstacle(&self) -> Option<String> {
        let Self::Program {
            program,
            env,
            folder,
            ..
        } = self
        else {
            return None;
        };
        if !folder.is_dir() {
            return Some(format!("its `cwd` {} is not a folder", folder.display()));
        }
        let found = match program.is_absolute() {
            true => program.is_file(),
            false if env.iter().any(|(name, _)| name == "PATH") => true,
            false => crate::exec::which(&program.to_string_lossy()).is_some(),
        };
        (!found).then(|| match program.to_string_lossy().contains(' ') {
            true => "its `command` is not a program; arguments go in `args`".into(),
            false => format!("there is no program {}", program.display()),
        })
    }
}

fn header((name, value): (String, String)) -> Result<(HeaderName, HeaderValue), String> {
    let bad = || format!("its header {name:?} is not valid HTTP");
    let mut value = HeaderValue::from_str(value.trim()).map_err(|_| bad())?;
    value.set_sensitive(true);
    Ok((name.trim().parse().map_err(|_| bad())?, value))
}

/// Each value of a definition that could be a secret, with the name that it goes by.
pub fn settings(definition: &Definition, workspace: &Path) -> Vec<(String, String)> {
    let fill = |text: &str| expand(text, workspace).unwrap_or_default();
    let env = definition.env.iter();
    let mut found = Vec::from_iter(env.map(|(name, value)| (name.clone(), fill(&value.0))));
    let headers = definition.headers.iter();
    found.extend(headers.map(|(name, value)| token(name, &fill(&value.0))));
    let mut flag = None;
    for arg in definition.args.iter().map(|word| fill(&word.0)) {
        let named = |name: &str| name.trim_start_matches('-').to_owned();
        let after = flag.take().unwrap_or_else(|| "argument".into());
        match arg
            .split_once('=')
            .filter(|(name, _)| !name.contains([':', ' ']))
        {
            Some((name, value)) => found.push((named(name), value.into())),
            None if arg.starts_with('-') => flag = Some(named(&arg)),
            None => found.push((after, arg)),
        }
    }
    if let Some(url) = definition.url.as_deref().map(fill) {
        if let Ok(parsed) = Url::parse(&url) {
            found.extend(parsed.query_pairs().into_owned());
            found.extend(
                parsed
                    .path()
                    .split('/')
                    .map(|part| ("url".into(), part.into())),
            );
        }
        found.push(("url".into(), url));
    }
    // Some servers take their headers, or all their settings, as one JSON object.
    let objects = found
        .iter()
        .flat_map(|(_, value)| serde_json::from_str::<Value>(value));
    let inner = Vec::from_iter(objects.flat_map(|object| fields(&object)));
    [found, inner].concat()
}

/// Without a scheme such as `Bearer`.
fn token(name: &str, value: &str) -> (String, String) {
    let token = value.split_whitespace().next_back().unwrap_or_default();
    (name.into(), token.into())
}

fn fields(object: &Value) -> Vec<(String, String)> {
    let field = |(name, value): (&String, &Value)| match value {
        Value::String(text) => vec![token(name, text)],
        other => fields(other),
    };
    let all = object.as_object().into_iter().flatten();
    all.flat_map(field).collect()
}
