//! `discover` and `show`, and the catalog behind them.

mod built_in;
mod files;
mod search;
mod sources;

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::scratch::{Ran, Scratch};

/// A scratch folder with a user's catalog and its cache.
struct Shelf(Scratch);

impl Shelf {
    fn new(entries: &Value) -> Self {
        let shelf = Self(Scratch::new());
        shelf.write(format!("{entries:#}"));
        shelf
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    fn write(&self, content: impl AsRef<[u8]>) {
        self.0.write("tools.json", content);
    }

    fn command(&self, name: &str, args: &[&str]) -> Command {
        let mut command = self.0.command(&[name, "--catalog", "tools.json"]);
        command.args(args).env("OMNIUS_CACHE_DIR", "cache");
        command
    }

    fn run(&self, name: &str, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(name, args))
    }

    fn find(&self, need: &str) -> Vec<String> {
        ids(&self.run("discover", &[need, "--json"]))
    }
}

/// The IDs that a search found, which its exit code must agree with.
fn ids(ran: &Ran) -> Vec<String> {
    let json = ran.json();
    let results = json["results"].as_array().unwrap();
    assert_eq!(ran.code, i32::from(results.is_empty()), "{ran:?}");
    let ids = results.iter().map(|hit| hit["id"].as_str().unwrap());
    ids.map(String::from).collect()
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
