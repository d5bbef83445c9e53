//! The settings that are in force, each with the layer that set it.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::config::{Config, ModelOptions, RunOptions, dirs};
use crate::error::Result;
use crate::model::without_credentials;

#[derive(Serialize)]
pub struct Folders {
    pub workspace: String,
    pub config: String,
    pub state: String,
    pub cache: String,
}

impl Folders {
    pub fn of(workspace: PathBuf) -> Result<Self> {
        let shown = |path: PathBuf| path.display().to_string();
        Ok(Self {
            workspace: shown(workspace),
            config: shown(dirs::config()?),
            state: shown(dirs::state()?),
            cache: shown(dirs::cache()?),
        })
    }
}

#[derive(Serialize)]
pub struct Setting {
    pub name: String,
    pub value: Value,
    /// A flag, an environment variable or a file.
    pub source: String,
}

/// Those left at their defaults are not among them.
pub fn trace(flags: &ModelOptions, config: &Config) -> Vec<Setting> {
    let given = fields(flags, &RunOptions::default());
    let files = config.layers.iter();
    let files = Vec::from_iter(files.map(|file| (&file.path, fields(&file.model, &file.run))));
    let resolved = fields(&flags.clone().over(config.model.clone()), &config.run);
    let traced = resolved.into_iter().filter_map(|(name, value)| {
        let sets_it = |layer: &Map<String, Value>| layer.get(&name) == Some(&value);
        let source = if sets_it(&given) {
            flag_or_variable(&name, &value)
        } else {
            let (path, _) = files.iter().find(|(_, file)| sets_it(file))?;
            path.display().to_string()
        };
        let value = match value.as_str().filter(|_| name == "base_url") {
            Some(url) => shown_url(url).into(),
            None => value,
        };
        Some(Setting {
            name,
            value,
            source,
        })
    });
    traced.collect()
}

/// What a layer sets. A table has a field for each of its rows, since layers merge by row.
fn fields(model: &ModelOptions, run: &RunOptions) -> Map<String, Value> {
    let mut fields = Map::new();
    let unset = [json!(null), json!(false), json!([]), json!("")];
    for options in [json!(model), json!(run)] {
        for (name, value) in options.as_object().into_iter().flatten() {
            if let Value::Object(rows) = value {
                let named = |(key, row): (_, &Value)| (format!("{name}.{key}"), row.clone());
                fields.extend(rows.iter().map(named));
            } else if !unset.contains(value) {
                fields.insert(name.clone(), value.clone());
            }
        }
    }
    for (name, provider) in &model.providers {
        fields.insert(format!("providers.{name}"), json!(provider.protocol));
    }
    fields
}

fn flag_or_variable(name: &str, value: &Value) -> String {
    let command = ModelOptions::augment_args(clap::Command::new(""));
    let flag = command.get_arguments().find(|flag| flag.get_id() == name);
    match flag.and_then(clap::Arg::get_env) {
        Some(variable) if std::env::var(variable).is_ok_and(|set| *value == set) => {
            variable.display().to_string()
        }
        _ => format!("--{}", name.replace('_', "-")),
    }
}

/// Where a password sits in a broken URL cannot be known, so none of it is shown.
fn shown_url(text: &str) -> String {
    let url = url::Url::parse(text.trim()).ok().filter(url::Url::has_host);
    url.map_or_else(|| "(not a URL)".into(), |url| without_credentials(&url))
}
