//! `discover` and `show`, and the catalog behind them.

mod built_in;
mod files;
mod search;
mod sources;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A scratch folder with a user's catalog and its cache.
struct Shelf(TempDir);

impl Shelf {
    fn new(entries: &Value) -> Self {
        let shelf = Self(TempDir::new().unwrap());
        shelf.write(format!("{entries:#}"));
        shelf
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, content: impl AsRef<[u8]>) {
        fs::write(self.path("tools.json"), content).unwrap();
    }

    fn command(&self, name: &str, args: &[&str]) -> Command {
        let mut command = omnius(&[name, "--catalog", "tools.json"]);
        command.args(args).current_dir(&self.0);
        command.env("OMNIUS_CACHE_DIR", self.path("cache"));
        command
    }

    fn run(&self, name: &str, args: &[&str]) -> Ran {
        run(&mut self.command(name, args))
    }

    fn find(&self, need: &str) -> Vec<String> {
        self.run("discover", &[need, "--json"]).ids()
    }
}

#[derive(Debug, PartialEq)]
struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    /// The IDs that a search found, which its exit code must agree with.
    fn ids(&self) -> Vec<String> {
        let json = self.json();
        let results = json["results"].as_array().unwrap();
        assert_eq!(self.code, Some(results.is_empty().into()), "{self:?}");
        let ids = results.iter().map(|hit| hit["id"].as_str().unwrap());
        ids.map(String::from).collect()
    }
}

/// The program, with no environment and away from its sources.
fn omnius(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_omnius"));
    command.args(args).env_clear().current_dir("/");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

fn entry(id: &str, title: &str, summary: &str) -> Value {
    json!({"id": id, "kind": id.split('.').next(), "title": title, "summary": summary})
}

fn with(mut entry: Value, field: &str, value: Value) -> Value {
    entry[field] = value;
    entry
}

fn sample() -> Value {
    json!([
        with(
            entry(
                "script.restore",
                "Restore the database",
                "Load last night's dump."
            ),
            "aliases",
            json!(["Undo Outage"])
        ),
        with(
            entry(
                "script.rotate",
                "Rotate keys",
                "Replace expiring certificates."
            ),
            "examples",
            json!(["the padlock warning appeared"])
        ),
        entry(
            "api.quote",
            "getStockPrice",
            "Quotes from the exchange, in money."
        ),
        entry("api.hooks", "GitHub webhook_config", "Lists URLs."),
        entry("api.weather", "天气", "查询城市的天气预报"),
        entry("page.cafe", "Café menu", "Меню столовой"),
        with(
            entry(
                "page.outage",
                "Outage, undo an outage",
                "Undo outage: script restore, script restore."
            ),
            "avoid_when",
            json!(["flooding"])
        ),
    ])
}
