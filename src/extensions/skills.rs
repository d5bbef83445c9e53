//! Skills: folders with a `SKILL.md`, found by their names and read only when they are wanted.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::listing::handle;
use crate::text::{decode, one_line};
use crate::workspace::Repository;

const PLACES: [&str; 2] = [".agents/skills", ".claude/skills"];
const FILES: [&str; 2] = ["SKILL.md", "skill.md"];
const MOST_BYTES: u64 = 256 << 10;
/// In one place.
const MOST_SKILLS: usize = 5_000;

/// A skill that has not been read yet.
#[derive(Clone, Debug)]
pub struct Folder {
    /// As it stands in an ID.
    pub name: String,
    pub path: PathBuf,
}

#[derive(Debug)]
pub struct Skill {
    pub folder: Folder,
    pub file: PathBuf,
    pub title: String,
    pub description: String,
    /// A model may take it up only when the user names it.
    pub manual: bool,
    pub body: String,
    /// How many lines of the file come before the body.
    pub skipped_lines: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    disable_model_invocation: bool,
}

/// From the workspace up to its repository's root, and then the user's. Of one name the first counts.
pub fn find(workspace: &Path) -> Vec<Folder> {
    let (top, home) = (Repository::top_of(workspace), std::env::home_dir());
    let within = |up: &&Path| up.starts_with(top.unwrap_or(workspace));
    let bases = workspace.ancestors().filter(within).chain(home.as_deref());
    let (mut found, mut names) = (Vec::new(), HashSet::new());
    for place in bases.flat_map(|base| PLACES.map(|place| base.join(place))) {
        let entries = place.read_dir().into_iter().flatten().flatten();
        let mut paths = Vec::from_iter(entries.take(MOST_SKILLS).map(|entry| entry.path()));
        paths.sort();
        for path in paths.into_iter().filter(|path| file_in(path).is_some()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = handle(&name, "_-.");
            if names.insert(name.to_lowercase()) {
                found.push(Folder { name, path });
            }
        }
    }
    found
}

fn file_in(folder: &Path) -> Option<PathBuf> {
    (FILES.iter().map(|name| folder.join(name))).find(|file| file.exists())
}

impl Folder {
    pub fn id(&self) -> String {
        format!("skill.{}", self.name)
    }

    pub fn read(&self) -> Result<Skill, String> {
        let file = file_in(&self.path).unwrap_or_else(|| self.path.join(FILES[0]));
        let skill = text_of(&file).and_then(|text| self.parse(&file, &text));
        skill.map_err(|why| format!("{}: {why}", file.display()))
    }

    fn parse(&self, file: &Path, text: &str) -> Result<Skill, String> {
        let (front, body) = split(text)?;
        let prose = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
        let description = front.description.as_deref().filter(prose);
        let description = description.or_else(|| body.lines().find(prose));
        Ok(Skill {
            folder: self.clone(),
            file: file.into(),
            title: one_line(front.name.as_deref().unwrap_or(&self.name), 200),
            description: one_line(description.ok_or("it has no description")?, 1_500),
            manual: front.disable_model_invocation,
            body: body.trim_end().into(),
            skipped_lines: text[..text.len() - body.len()].lines().count(),
        })
    }
}

fn text_of(file: &Path) -> Result<String, String> {
    // A link in a cloned repository must not send some other file of the user's to the model.
    let real = file.canonicalize().map_err(|cause| cause.to_string())?;
    let fits = (real.metadata()).is_ok_and(|it| it.is_file() && it.len() <= MOST_BYTES);
    if !FILES.iter().any(|name| real.ends_with(name)) {
        return Err("it is a link to a file of another name".into());
    } else if !fits {
        return Err(format!(
            "it is not a file of at most {} KiB",
            MOST_BYTES >> 10
        ));
    }
    let bytes = std::fs::read(real).map_err(|cause| cause.to_string())?;
    let text = decode(&bytes).replace("\r\n", "\n").replace('\r', "\n");
    match text.contains('\0') {
        true => Err("it is not text; save it as UTF-8".into()),
        false => Ok(text),
    }
}

/// The front matter, and all that follows it.
fn split(text: &str) -> Result<(FrontMatter, &str), String> {
    let text = text.trim_start();
    let is_rule = |line: &str| line.trim_end() == "---";
    let Some((_, rest)) = text.split_once('\n').filter(|(first, _)| is_rule(first)) else {
        return Ok((FrontMatter::default(), text));
    };
    let inside = rest.split_inclusive('\n').take_while(|line| !is_rule(line));
    let (yaml, rest) = rest.split_at(inside.map(str::len).sum());
    if rest.is_empty() {
        return Err("its front matter has no closing `---`".into());
    }
    let body = rest.split_once('\n').map_or("", |(_, body)| body);
    // Text that was copied from a web page has no-break spaces.
    let yaml = &yaml.replace('\u{a0}', " ");
    let front = serde_saphyr::from_str::<Option<FrontMatter>>(yaml).or_else(|error| {
        let why = one_line(error.to_string().lines().next().unwrap_or_default(), 200);
        serde_saphyr::from_str(&quoted(yaml))
            .map_err(|_| format!("its front matter is not valid YAML: {why}"))
    })?;
    Ok((front.unwrap_or_default(), body.trim_start_matches('\n')))
}

/// Other agents take `description: Use when: …` and `argument-hint: [a] [b]`, which YAML does not.
fn quoted(yaml: &str) -> String {
    let quote = |line: &str| match line.split_once(": ") {
        Some((key @ ("description" | "argument-hint"), value))
            if !value.trim_start().starts_with(['"', '\'', '|', '>']) =>
        {
            format!("{key}: >-\n {}\n", value.trim())
        }
        _ => format!("{line}\n"),
    };
    yaml.lines().map(quote).collect()
}
