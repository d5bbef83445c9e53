//! The catalog inside the program describes the program.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap::error::ErrorKind;
use omnius::catalog::{Catalog, Entry, EntryId, Query, intents, sources};
use omnius::cli::args::Cli;
use serde_json::Value;

use super::ids;
use crate::support::scratch::{Ran, Scratch};

const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --test it discovery_page";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn omnius(args: &[&str]) -> Ran {
    Ran::of(&mut Scratch::new().command(args))
}

fn entries() -> Vec<Entry> {
    Catalog::embedded()
        .unwrap()
        .iter()
        .map(Result::unwrap)
        .collect()
}

fn assert_none(problems: Vec<String>) {
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

/// The build looks again only when catalog/ or docs/ change, so it misses a source that moved.
#[test]
fn the_files_that_entries_name_still_exist() {
    assert_eq!(
        sources::load(root()).map(|all| all.len()),
        Ok(entries().len())
    );
}

/// The entries of a kind and the things of that kind in the program are the same.
fn assert_described(kind: &str, names: impl IntoIterator<Item = String>) {
    let real = BTreeSet::from_iter(names.into_iter().map(|name| format!("{kind}.{name}")));
    let of_kind = entries().into_iter().filter(|entry| entry.kind == kind);
    let described = BTreeSet::from_iter(of_kind.map(|entry| entry.id.to_string()));
    let missing = real
        .difference(&described)
        .map(|id| format!("{id} has no entry in catalog/entries/"));
    let stale = described
        .difference(&real)
        .map(|id| format!("{id} is not in the program"));
    assert_none(missing.chain(stale).collect());
}

#[test]
fn each_command_has_an_entry() {
    let grammar = Cli::command();
    let visible = grammar.get_subcommands().filter(|it| !it.is_hide_set());
    assert_described("command", visible.map(|it| it.get_name().into()));
}

#[test]
fn each_provider_has_an_entry() {
    let settings = Default::default();
    let served = omnius::model::providers(&settings).map(|(name, _)| name.into());
    // The embedded engine has no server, and so no row among the providers.
    assert_described("provider", served.chain(["local".into()]));
}

#[test]
fn each_tool_has_an_entry_that_shows_its_schema() {
    let tools = omnius::tools::specs();
    assert_described("tool", tools.iter().map(|tool| tool.name.clone()));
    for tool in tools {
        let shown = omnius(&["show", &format!("tool.{}", tool.name), "--json"]);
        assert_eq!(shown.json()["parameters"], tool.parameters, "{}", tool.name);
    }
}

#[test]
fn without_a_need_the_starting_points_are_listed() {
    let expected = Vec::from_iter(intents().unwrap().iter().map(|it| it.expand.to_string()));
    assert_eq!(ids(&omnius(&["discover", "--json"])), expected);
    assert_eq!(ids(&omnius(&["discover", " ", "--json"])), expected);
}

#[test]
fn a_command_is_shown_with_its_flags() {
    let page = omnius(&["show", "command.discover"]).stdout;
    assert!(page.contains("--limit <N>\n      List at most"), "{page}");
}

#[test]
fn a_guide_is_found_by_its_text_and_shown_whole() {
    let found = ids(&omnius(&["discover", "BM25F", "--json"]));
    assert!(found.contains(&"guide.catalog".into()), "{found:?}");
    let page = fs::read_to_string(root().join("docs/CATALOG.md")).unwrap();
    let shown = omnius(&["show", "guide.catalog"]).stdout;
    assert!(shown.contains(&page.replace("\r\n", "\n")));
}

#[test]
fn each_entry_says_when_to_use_it_and_how_it_fails() {
    let mut problems = Vec::new();
    for entry in entries().iter().filter(|entry| entry.kind != "guide") {
        let fields = [
            ("examples", entry.examples.len(), 4),
            ("use_when", entry.use_when.len(), 1),
            ("avoid_when", entry.avoid_when.len(), 1),
            ("verification", entry.verification.len(), 1),
            ("failure_modes", entry.failure_modes.len(), 1),
        ];
        for (field, _, least) in fields.iter().filter(|(_, has, least)| has < least) {
            problems.push(format!("{}: `{field}` needs at least {least}", entry.id));
        }
    }
    assert_none(problems);
}

#[test]
fn examples_and_starting_points_find_their_entries() {
    let catalog = Catalog::embedded().unwrap();
    let mut needs = Vec::from_iter(
        intents()
            .unwrap()
            .into_iter()
            .map(|it| (it.query, it.expand)),
    );
    for entry in entries() {
        needs.extend(
            entry
                .examples
                .into_iter()
                .map(|need| (need, entry.id.clone())),
        );
    }
    let miss = |(need, id): &(String, EntryId)| {
        let hits = catalog
            .search(Query {
                limit: 3,
                ..Query::new(need)
            })
            .unwrap();
        let found = Vec::from_iter(hits.iter().map(|hit| hit.id.as_str()));
        (!found.contains(&id.as_str())).then(|| format!("{id}: {need:?} finds {found:?}"))
    };
    assert_none(needs.iter().filter_map(miss).collect());
}

#[test]
fn each_command_line_in_an_entry_parses() {
    let mut problems = Vec::new();
    for entry in entries() {
        let json = serde_json::to_value(Entry {
            body: None,
            ..entry.clone()
        })
        .unwrap();
        for line in command_lines("", &json) {
            problems.extend(
                check_line(line)
                    .err()
                    .map(|why| format!("{}: {line}: {why}", entry.id)),
            );
        }
    }
    assert_none(problems);
}

#[test]
fn a_wrong_command_line_is_noticed() {
    for line in [
        "omnius discover --limit many",
        "omnius discovr x",
        "A=1 omnius show a --nope | jq",
        "true; omnius show tool.gone",
        "omnius show 'a",
    ] {
        let json = serde_json::json!({"a": [{"target": line}], "b": format!("Run `{line}`.")});
        assert_eq!(command_lines("", &json), [line, line]);
        assert!(check_line(line).is_err(), "{line}");
    }
}

/// What stands in backticks, and the whole of the fields that hold commands.
fn command_lines<'a>(field: &str, json: &'a Value) -> Vec<&'a str> {
    match json {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, it)| command_lines(name, it))
            .collect(),
        Value::Array(items) => items
            .iter()
            .flat_map(|it| command_lines(field, it))
            .collect(),
        Value::String(text) if text.contains('`') => text.split('`').skip(1).step_by(2).collect(),
        Value::String(text) if matches!(field, "target" | "interface" | "check") => vec![text],
        _ => Vec::new(),
    }
}

/// Checks each call of omnius in a line of shell.
fn check_line(line: &str) -> Result<(), String> {
    if !line.contains("omnius ") {
        return Ok(());
    }
    let words = shlex::split(&line.replace("; ", " ; ")).ok_or("its quotes do not close")?;
    let is_operator = |word: &String| {
        word.trim_start_matches('2')
            .starts_with(['|', '&', ';', '<', '>'])
    };
    for command in words.split(is_operator) {
        let start = command.iter().position(|word| !word.contains('='));
        if let Some(start) = start.filter(|&start| command[start] == "omnius") {
            check_call(&command[start..])?;
        }
    }
    Ok(())
}

fn check_call(words: &[String]) -> Result<(), String> {
    let grammar = Cli::command();
    let word = |n: usize| words.get(n).map_or("", String::as_str);
    // Clap would take a misspelled command for a task.
    let is_bare = word(1).starts_with(char::is_lowercase) && !word(1).contains(' ');
    if is_bare && grammar.find_subcommand(word(1)).is_none() {
        return Err(format!("there is no command {}", word(1)));
    }
    let shows_id =
        word(1) == "show" && word(2).contains('.') && !words.contains(&"--catalog".into());
    if shows_id && Catalog::embedded().unwrap().get(word(2)).unwrap().is_none() {
        return Err(format!("there is no entry {}", word(2)));
    }
    match grammar.try_get_matches_from(words) {
        // Prose may name a command without its arguments.
        Err(error) if error.kind() == ErrorKind::MissingRequiredArgument && words.len() == 2 => {
            Ok(())
        }
        Err(error) if error.use_stderr() => Err(error.to_string()),
        _ => Ok(()),
    }
}

#[test]
fn discovery_page_is_fresh() {
    let (file, page) = (root().join("docs/DISCOVERY.md"), discovery_page());
    let is_fresh = fs::read_to_string(&file).unwrap().replace("\r\n", "\n") == page;
    if !is_fresh && std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(file, page).unwrap();
    }
    assert!(
        is_fresh,
        "docs/DISCOVERY.md is out of date; run `{REGENERATE}`"
    );
}

fn discovery_page() -> String {
    let row = |cells: [&str; 3]| {
        let [id, a, b] = cells.map(|cell| cell.replace('|', "\\|").replace('\n', " "));
        format!("| `{id}` | {a} | {b} |\n")
    };
    let mut page = format!(
        "# Every catalog entry\n\nThe starting points, and all entries by kind.\n\n\
         Read one with `omnius show ID`. This page is generated by `{REGENERATE}`.\n\n\
         ## Starting points\n\n| ID | goal | a need that finds it |\n|---|---|---|\n"
    );
    for it in intents().unwrap() {
        page += &row([it.expand.as_str(), &it.intent, &it.query]);
    }
    let mut kinds = BTreeMap::<_, String>::new();
    for entry in entries() {
        *kinds.entry(entry.kind).or_default() +=
            &row([entry.id.as_str(), &entry.title, &entry.summary]);
    }
    for (kind, rows) in kinds {
        page += &format!("\n## {kind}\n\n| ID | title | summary |\n|---|---|---|\n{rows}");
    }
    page
}
