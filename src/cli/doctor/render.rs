//! The findings as a person reads them.

use comfy_table::{Table, presets};
use serde_json::Value;

use super::Findings;
use super::model::{Chosen, Outcome, Probe};
use super::providers::{State, Surveyed};
use super::sandbox::Enforcement;
use crate::config::SandboxMode;
use crate::model::Listing;
use crate::text::{count, one_line};

/// A gateway serves hundreds.
const MODELS_SHOWN: usize = 3;

type Rows = Vec<Vec<String>>;

fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(|cell| one_line(cell, 300)).into()
}

pub fn text(findings: &Findings, all_models: bool) -> String {
    let mut sections = vec![format!("omnius {}", findings.version)];
    let providers = findings.providers.iter();
    if all_models {
        for provider in providers.filter(|provider| provider.state == State::Ready) {
            sections.extend(provider.listing.as_ref().map(|it| models(provider, it)));
        }
    } else {
        sections.push(section("Folders", folders(findings)));
        sections.push(section("Settings", settings(findings)));
        sections.push(section("Providers", providers.map(provider).collect()));
        let extensions = [
            ("MCP servers", servers(findings)),
            ("Skills", skills(findings)),
        ];
        let filled = extensions.into_iter().filter(|(_, rows)| !rows.is_empty());
        sections.extend(filled.map(|(title, rows)| section(title, rows)));
    }
    sections.extend((findings.model.as_ref()).map(|chosen| section("Model", model(chosen))));
    sections.extend((findings.sandbox.as_ref()).map(|it| section("Sandbox", sandbox(it))));
    for problem in &findings.problems {
        let hint = problem.hint.as_ref().map(|hint| format!("\nhint: {hint}"));
        let (message, hint) = (&problem.message, hint.unwrap_or_default());
        sections.push(format!("problem: {message}{hint}"));
    }
    if findings.problems.is_empty() {
        sections.push("No problem found.".into());
    }
    sections.join("\n\n")
}

fn section(title: &str, rows: Rows) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    (table.column_iter_mut()).for_each(|column| _ = column.set_padding((2, 0)));
    format!("{title}\n{}", table.trim_fmt())
}

fn folders(findings: &Findings) -> Rows {
    let folders = &findings.folders;
    vec![
        row(["workspace", &folders.workspace]),
        row(["config", &folders.config]),
        row(["state", &folders.state]),
        row(["cache", &folders.cache]),
    ]
}

fn settings(findings: &Findings) -> Rows {
    let set = findings.settings.iter().map(|setting| {
        let value = match &setting.value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        row([&setting.name, &value, &format!("from {}", setting.source)])
    });
    let untrusted = findings.untrusted.iter();
    let untrusted = untrusted.map(|name| row([name, "(skipped)", "until you run `omnius trust`"]));
    let mut rows: Rows = set.chain(untrusted).collect();
    if rows.is_empty() {
        rows.push(row(["all at their defaults"]));
    }
    rows
}

fn servers(findings: &Findings) -> Rows {
    let servers = findings.mcp_servers.iter();
    (servers.map(|it| row([&it.name, &it.state.to_string(), &it.detail()]))).collect()
}

fn skills(findings: &Findings) -> Rows {
    let skills = findings.skills.iter().map(|skill| match &skill.error {
        Some(why) => row([&skill.id, &format!("skipped: {why}")]),
        None => row([&skill.id, &skill.folder]),
    });
    skills.collect()
}

fn provider(provider: &Surveyed) -> Vec<String> {
    let state = match provider.state {
        State::Ready => "ready",
        State::Refused => "refused",
        State::Unreachable => "unreachable",
        State::NotSetUp => "not set up",
    };
    let failure = provider.failure.as_ref().map(ToString::to_string);
    let detail = provider.listing.as_ref().map(summary).or(failure);
    row([&provider.name, state, &detail.unwrap_or_default()])
}

fn summary(listing: &Listing) -> String {
    let mut text = listing.url.clone();
    if let Some(source) = &listing.key_source {
        text += &format!(", key from {source}");
    }
    text += &format!(", {}", count(listing.models.len(), "model"));
    if (1..=MODELS_SHOWN).contains(&listing.models.len()) {
        let names = Vec::from_iter(listing.models.iter().map(|model| model.name.as_str()));
        text += &format!(": {}", names.join(", "));
    }
    text
}

fn models(provider: &Surveyed, listing: &Listing) -> String {
    let rows = listing.models.iter().map(|model| {
        let window = model.context_size.map(|size| format!("{size} tokens"));
        let name = format!("{}/{}", provider.name, model.name);
        row([&name, &window.unwrap_or_default()])
    });
    let (name, url) = (&provider.name, &listing.url);
    let served = count(listing.models.len(), "model");
    section(&format!("{name} at {url} has {served}"), rows.collect())
}

fn model(chosen: &Chosen) -> Rows {
    let mut name = chosen.name.clone();
    if let Some(because) = &chosen.because {
        name += &format!(", because {because}");
    }
    if chosen.listed == Some(false) {
        name += ", which its provider does not list";
    }
    let window = match chosen.context_size {
        Some(size) => format!("{size} tokens"),
        None => "not told: learnt at the first overflow, unless you set `context_size`".into(),
    };
    let price = match chosen.price {
        Some(price) => format!(
            "${} in, ${} out, a million tokens",
            price.input, price.output
        ),
        None if chosen.knows_cost => "reported with each reply".into(),
        None => "not known: set it under [prices] to count or bound the cost".into(),
    };
    let probe = (chosen.probe.as_ref()).map_or_else(|| "not tried: pass --probe".into(), probe);
    vec![
        row(["name", &name]),
        row(["window", &window]),
        row(["price", &price]),
        row(["tool calls", &probe]),
    ]
}

fn probe(probe: &Probe) -> String {
    let outcome = match probe.outcome {
        Outcome::Passed => "work",
        Outcome::IgnoredResult => "are made, but the answer ignored the result",
        Outcome::NoCall => "were not made; `--actions schema` may do better",
        Outcome::NoTools => "are not offered; a run asks for actions by schema",
    };
    let (time, tokens) = (probe.milliseconds, probe.usage.total());
    format!("{outcome} ({time} ms, {tokens} tokens)")
}

fn sandbox(enforcement: &Enforcement) -> Rows {
    let writes = match (enforcement.mode, enforcement.available) {
        (_, false) => "cannot be confined on this machine",
        (SandboxMode::None, true) => "are not confined, though they could be",
        (SandboxMode::ReadOnly, true) => "are confined to a temporary folder",
        (SandboxMode::WorkspaceWrite, true) => {
            "are confined to the workspace, a temporary folder and package caches"
        }
    };
    let shortfall = enforcement.shortfall.iter().map(|it| row(["warning", it]));
    [row(["writes", writes])]
        .into_iter()
        .chain(shortfall)
        .collect()
}
