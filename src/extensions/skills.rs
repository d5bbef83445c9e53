//! Skills: folders with a `SKILL.md`, found by their names and read only when they are wanted.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::front_matter::FrontMatter;
use super::listing::handle;
use crate::text::{decode, one_line};
use crate::workspace::Repository;

const PLACES: [&str; 2] = [".agents/skills", ".claude/skills"];
const FILES: [&str; 2] = ["SKILL.md", "skill.md"];
const MOST_BYTES: u64 = 256 << 10;
/// In one place.
const MOST_SKILLS: usize = 5_000;
const MOST_GROUPS: usize = 100;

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

/// From the workspace up to its repository's root, and then the user's. Of one name the first counts.
pub fn find(workspace: &Path) -> Vec<Folder> {
    let (top, home) = (Repository::top_of(workspace), std::env::home_dir());
    let within = |up: &&Path| up.starts_with(top.unwrap_or(workspace));
    let bases = workspace.ancestors().filter(within).chain(home.as_deref());
    let (mut found, mut names) = (Vec::new(), HashSet::new());
    for place in bases.flat_map(|base| PLACES.map(|place| base.join(place))) {
        for path in below(&place, true) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = handle(&name, "_-.");
            if names.insert(name.to_lowercase()) {
                found.push(Folder { name, path });
            }
        }
    }
    found
}

/// The skills in a folder, in order, and after them those that its subfolders group.
fn below(place: &Path, with_groups: bool) -> Vec<PathBuf> {
    let entries = place.read_dir().into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.take(MOST_SKILLS).map(|entry| entry.path()));
    paths.sort();
    let (mut skills, others): (Vec<_>, _) = paths.into_iter().partition(|it| file_in(it).is_some());
    // A hidden folder is a tool's own, or what its owner has put away.
    let is_shown = |it: &&PathBuf| {
        !it.file_name()
            .unwrap_or_default()
            .as_encoded_bytes()
            .starts_with(b".")
    };
    let grouped = others
        .iter()
        .filter(is_shown)
        .take(MOST_GROUPS)
        .filter(|_| with_groups);
    skills.extend(grouped.flat_map(|group| below(group, false)));
    skills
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
        let (front, body) = FrontMatter::split(text)?;
        let prose = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
        let description = front
            .description
            .as_deref()
            .filter(|it| !it.trim().is_empty());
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
