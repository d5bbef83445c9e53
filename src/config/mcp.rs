//! MCP servers as people declare them: in `.mcp.json` and its like, or as `[mcp.NAME]` tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};

use super::file::{self, Source};
use super::span::Span;
use crate::error::{Error, Result};
use crate::text::{fits, one_line};

/// In the workspace.
pub const PROJECT_FILE: &str = ".mcp.json";
const LISTS: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];
const HELP: &str = "`omnius show guide.mcp` describes the format";

#[derive(Clone, Debug)]
pub struct Declared {
    pub name: String,
    pub source: PathBuf,
    /// A fault in one entry of a JSON file costs only that server.
    pub definition: Result<Definition, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Definition {
    pub r#type: Option<String>,
    pub command: Option<String>,
    pub args: Vec<Word>,
    pub env: BTreeMap<String, Word>,
    pub cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub url: Option<String>,
    pub headers: BTreeMap<String, Word>,
    disabled: bool,
    enabled: Option<bool>,
    pub startup_timeout: Option<Span>,
    pub tool_timeout: Option<Span>,
    /// Tools that the user vouches for, where the server does not mark them.
    pub read_only: Vec<String>,
    pub idempotent: Vec<String>,
    #[serde(alias = "includeTools")]
    pub enabled_tools: Option<Vec<String>>,
    #[serde(alias = "disabledTools", alias = "excludeTools")]
    pub disabled_tools: Vec<String>,
    /// Other programs keep settings of their own in the same file.
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// Text, or a number or a boolean that was written without quotes.
#[derive(Clone, Debug)]
pub struct Word(pub String);

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::String(text) => Ok(Self(text)),
            plain @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(plain.to_string())),
            _ => Err(de::Error::custom("expected a string")),
        }
    }
}

impl Definition {
    fn of(mut written: Value) -> Result<Self, String> {
        drop_nulls(&mut written);
        serde_path_to_error::deserialize(written).map_err(|error| {
            // Serde quotes the value that it found, which may be a secret.
            let message = error.inner().to_string();
            let what = match error.path().iter().next() {
                Some(_) => format!("`{}`", one_line(&error.path().to_string(), 80)),
                None => "it".into(),
            };
            match message.rsplit_once("expected ") {
                Some((_, "a sequence")) => format!("{what} must be an array"),
                Some((_, "a map")) => format!("{what} must be an object"),
                Some((_, wanted)) => format!("{what} must be {wanted}"),
                None => format!("{what}: {message}"),
            }
        })
    }

    pub fn is_disabled(&self) -> bool {
        self.disabled || self.enabled == Some(false)
    }

    /// Whether the user has left this tool on.
    pub fn offers(&self, tool: &str) -> bool {
        let names = |patterns: &[String]| patterns.iter().any(|it| fits(it, tool));
        self.enabled_tools.as_deref().is_none_or(names) && !names(&self.disabled_tools)
    }
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

/// The servers of a file in the format of `.mcp.json`.
pub fn in_json(source: &Source) -> Result<Vec<Declared>> {
    let bad = |why: &dyn std::fmt::Display| {
        Error::usage(format!("{}: {why}", source.path.display())).hint(HELP)
    };
    // Editors allow comments and trailing commas. What is wrong beyond those, the parser says.
    let mut text = source.text.clone();
    let _ = json_strip_comments::strip(&mut text);
    let json: Value =
        serde_json::from_str(&text).map_err(|cause| bad(&format!("not valid JSON: {cause}")))?;
    // A plugin's file has its servers at the top.
    let is_server = |it: &Value| it["command"].is_string() || it["url"].is_string();
    let at_top = json.as_object().filter(|all| all.values().all(is_server));
    let list = LISTS.iter().find_map(|place| json.pointer(place));
    let servers = list.map_or(at_top, Value::as_object).cloned();
    let servers = servers.ok_or_else(|| bad(&"it has no `mcpServers` object"))?;
    let declared = |(name, written)| Declared {
        name,
        source: source.path.clone(),
        definition: Definition::of(written),
    };
    Ok(servers.into_iter().map(declared).collect())
}

/// The servers of the files that `--mcp-config` names, the last file's first.
pub fn in_files(workspace: &Path, paths: &[PathBuf]) -> Result<Vec<Declared>> {
    let mut all = Vec::new();
    for path in paths.iter().rev().map(|path| place(workspace, path)) {
        let missing = Error::usage(format!("--mcp-config: there is no {}", path.display()))
            .hint("give the path of a file in the format of .mcp.json");
        all.extend(in_json(&file::read(path)?.ok_or(missing)?)?);
    }
    Ok(all)
}

/// The `[mcp.NAME]` tables of a `config.toml`, where any fault is an error.
pub(super) fn in_toml(source: &Source) -> Result<Vec<Declared>> {
    #[derive(Deserialize)]
    struct Tables {
        #[serde(default)]
        mcp: Map<String, Value>,
    }
    if !source.text.contains("mcp") {
        return Ok(Vec::new());
    }
    let declared = |(name, written): (String, Value)| {
        let checked = Definition::of(written).and_then(|it| match it.others.keys().next() {
            Some(key) => Err(format!("`{key}` is not a setting")),
            None => Ok(it),
        });
        let definition = checked.map_err(|why| {
            let path = source.path.display();
            Error::usage(format!("{path}: in [mcp.{name}], {why}")).hint(HELP)
        })?;
        Ok(Declared {
            name,
            source: source.path.clone(),
            definition: Ok(definition),
        })
    };
    let Tables { mcp } = file::parse(source)?;
    mcp.into_iter().map(declared).collect()
}

/// A path as settings write it: from the home folder after `~`, and else from `base`.
pub fn place(base: &Path, path: &Path) -> PathBuf {
    let home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    home.map_or_else(|| base.join(path), |(rest, home)| home.join(rest))
}

/// Fills in `${NAME}`, `${NAME:-default}` and the editors' own names. Any other `$` stays as it is.
pub fn expand(text: &str, workspace: &Path) -> Result<String, String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        filled += before;
        rest = after;
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let name = name.strip_prefix("env:").unwrap_or(name);
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let value = match name {
            "workspaceFolder" | "workspaceRoot" => Some(workspace.to_string_lossy().into()),
            "userHome" => std::env::home_dir().map(|home| home.to_string_lossy().into()),
            _ if name.starts_with("input:") => {
                let name = one_line(name, 80);
                return Err(format!(
                    "nobody can be asked for ${{{name}}}; use a variable"
                ));
            }
            _ if is_name => std::env::var(name).ok(),
            _ => Some(format!("${{{inside}}}")),
        };
        let value = value.filter(|value| !value.is_empty() || default.is_none());
        filled += (value.as_deref().or(default))
            .ok_or_else(|| format!("it needs the variable {name}, which is not set"))?;
    }
    Ok(filled + rest)
}
