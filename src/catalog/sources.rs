//! Gathering omnius's own entries from catalog/ and docs/, and checking them. Used by build.rs.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::analyzer::key;
use super::entry::{Entry, EntryId, Intent};
use super::parse;

type Fields = Map<String, Value>;

/// An entry and the file that defines it.
struct Source {
    file: PathBuf,
    entry: Entry,
}

/// Every entry of the package at `root`, in the order of their IDs, or what is wrong with them.
pub fn load(root: &Path) -> Result<Vec<Entry>, String> {
    let mut guides = BTreeMap::new();
    for file in files(&root.join("docs"), "md")? {
        let (id, fields) = guide(&file, &read(&file)?).map_err(in_file(&file))?;
        guides.insert(id, (file, fields));
    }
    let mut sources = Vec::new();
    for file in files(&root.join("catalog/entries"), "json")? {
        let text = read(&file)?;
        for (number, json) in (1..).zip(parse::elements(&text).map_err(in_file(&file))?) {
            let json = with_guide(json.get(), &guides).unwrap_or_else(|| json.get().into());
            let entry = parse::entry(number, &json).map_err(in_file(&file))?;
            sources.push(Source {
                file: file.clone(),
                entry,
            });
        }
    }
    for (id, (file, fields)) in guides {
        if !sources.iter().any(|source| source.entry.id.as_str() == id) {
            let entry = serde_json::from_value(fields.into()).map_err(in_file(&file))?;
            sources.push(Source { file, entry });
        }
    }
    sources.sort_by(|a, b| a.entry.id.cmp(&b.entry.id));
    let problems = problems(root, &sources)?;
    if !problems.is_empty() {
        return Err(problems.join("\n"));
    }
    Ok(sources.into_iter().map(|source| source.entry).collect())
}

/// The ID and fields of a page: its title is its first heading, its summary its first paragraph.
fn guide(file: &Path, page: &str) -> Result<(String, Fields), &'static str> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let id = format!("guide.{}", stem.to_lowercase());
    let mut lines = page.lines().map(str::trim);
    let title = lines.find_map(|line| line.strip_prefix("# "));
    let title = title.ok_or("a guide needs a `# Title` line")?;
    let is_prose = |line: &&str| {
        !line.is_empty()
            && !["#", "|", "```", "<"]
                .iter()
                .any(|mark| line.starts_with(mark))
    };
    let paragraph = lines
        .skip_while(|line| line.is_empty())
        .take_while(is_prose);
    let summary = Some(Vec::from_iter(paragraph).join(" ")).filter(|text| !text.is_empty());
    let fields = [
        ("id", json!(id)),
        ("kind", json!("guide")),
        ("title", json!(title)),
        ("summary", json!(summary.as_deref().unwrap_or(title))),
        ("source_of_truth", json!([format!("docs/{stem}.md")])),
        ("body", json!(page)),
    ];
    Ok((
        id,
        fields
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect(),
    ))
}

/// A JSON entry laid over the page with the same ID, if there is one.
fn with_guide(json: &str, guides: &BTreeMap<String, (PathBuf, Fields)>) -> Option<String> {
    let own: Fields = serde_json::from_str(json).ok()?;
    let mut fields = guides.get(own.get("id")?.as_str()?)?.1.clone();
    fields.extend(own);
    Some(Value::from(fields).to_string())
}

fn problems(root: &Path, sources: &[Source]) -> Result<Vec<String>, String> {
    let exists = |id: &EntryId| sources.iter().any(|source| source.entry.id == *id);
    let mut problems = Vec::new();
    let mut owners = HashMap::new();
    for source @ Source { file, entry } in sources {
        let mut report = |field: &str, problem: String| {
            problems.push(format!(
                "{}: {}: field `{field}`: {problem}",
                file.display(),
                entry.id
            ));
        };
        if entry.id.as_str() != format!("{}.{}", entry.kind, entry.id.name()).to_lowercase() {
            report(
                "id",
                format!("must start with `{}.` and be in lower case", entry.kind),
            );
        }
        let aliases = entry.aliases.iter().map(|alias| ("aliases", &**alias));
        for (field, name) in [("id", entry.id.as_str())].into_iter().chain(aliases) {
            if let Some(Source { file, entry }) = owners.insert(key(name), source) {
                report(
                    field,
                    format!("`{name}` already names {} in {}", entry.id, file.display()),
                );
            }
        }
        for id in entry.related.iter().filter(|&id| !exists(id)) {
            report("related", format!("there is no entry {id}"));
        }
        for (field, path) in paths(entry).filter(|(_, path)| !root.join(path).exists()) {
            report(field, format!("there is no file {path}"));
        }
    }
    let file = root.join("catalog/intents.json");
    let intents: Vec<Intent> = serde_json::from_str(&read(&file)?).map_err(in_file(&file))?;
    for Intent { expand, .. } in intents.iter().filter(|it| !exists(&it.expand)) {
        problems.push(in_file(&file)(format!(
            "field `expand`: there is no entry {expand}"
        )));
    }
    Ok(problems)
}

/// The files of the package that an entry points to, by field.
fn paths(entry: &Entry) -> impl Iterator<Item = (&'static str, &String)> {
    let references = entry.references.iter();
    let references = references.filter(|it| matches!(&*it.r#type, "source" | "guide"));
    let sources = entry
        .source_of_truth
        .iter()
        .map(|path| ("source_of_truth", path));
    sources.chain(references.map(|it| ("references", &it.target)))
}

fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, String> {
    let mut files = Vec::new();
    for file in fs::read_dir(folder).map_err(in_file(folder))? {
        let file = file.map_err(in_file(folder))?;
        // Editors leave hidden lock and backup files beside the real ones.
        let hidden = file.file_name().to_string_lossy().starts_with('.');
        if !hidden && file.path().extension().is_some_and(|it| it == extension) {
            files.push(file.path());
        }
    }
    files.sort();
    Ok(files)
}

/// The same text from any checkout, whatever git or an editor did to its line ends.
fn read(file: &Path) -> Result<String, String> {
    let text = fs::read_to_string(file).map_err(in_file(file))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn in_file<E: std::fmt::Display>(file: &Path) -> impl Fn(E) -> String {
    move |problem| format!("{}: {problem}", file.display())
}
