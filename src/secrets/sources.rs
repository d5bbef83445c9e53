//! Where secrets are found: the environment, `.env` files, and the settings of git and npm.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use super::{Secrets, names};
use crate::text;
use crate::workspace::Repository;

const MOST_BYTES: u64 = 1 << 20;
/// How many names a search for `.env` files reads, before the first request and before the first call.
const FIRST_LOOK: usize = 200;
const SEARCH: usize = 3_000;
const TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];
const UNSEARCHED: [&str; 5] = ["node_modules", "target", "vendor", "venv", "__pycache__"];
/// Nothing is fetched without these, so they pass with `--network` even if they hold a login.
const ROUTES: [&str; 3] = ["_proxy", "_index_url", "_registry"];

/// The variables that commands do not inherit. `keys` are the providers', and `passed` the user's.
pub fn withheld(keys: &[&str], passed: &[String], network: bool) -> Vec<String> {
    let hides = |name: &str, value: &str| {
        let lower = name.to_ascii_lowercase();
        let route = network && ROUTES.iter().any(|end| lower.ends_with(end));
        // Git fails if one of its numbered settings is missing.
        let needed = route || name.starts_with("GIT_CONFIG_");
        let holds = !needed && names::secret_part(name, value).is_some();
        holds || keys.contains(&name) || names::is_secret(name)
    };
    let hidden = environment().filter(|(name, value)| hides(name, value) && !passed.contains(name));
    hidden.map(|(name, _)| name).collect()
}

fn environment() -> impl Iterator<Item = (String, String)> {
    let text = |word: OsString| word.to_string_lossy().into_owned();
    std::env::vars_os().map(move |(name, value)| (text(name), text(value)))
}

impl Secrets {
    /// Those of the environment, of the workspace's top level, and of its repository.
    pub fn around(root: &Path, keys: &[&str]) -> Self {
        let secrets = Self::default();
        let mut known = secrets.0.write().unwrap_or_else(PoisonError::into_inner);
        known.public = root.to_string_lossy().into();
        drop(known);
        let secret = |(name, value): (String, String)| {
            let key = keys.contains(&name.as_str()).then_some(value.as_str());
            let part = key.or_else(|| names::secret_part(&name, &value))?.into();
            Some((name, part))
        };
        let mut found: Vec<_> = environment().filter_map(secret).collect();
        let mut files = vec![root.join(".env")];
        files.extend(search(root, FIRST_LOOK, false));
        if let Some(repository) = Repository::around(root) {
            files.extend([
                repository.common.join("config"),
                repository.top.join(".env"),
            ]);
        }
        let home = std::env::home_dir();
        files.extend((home.iter()).flat_map(|home| [".npmrc", ".gitconfig"].map(|f| home.join(f))));
        found.extend(files.iter().flat_map(|file| in_file(file)));
        secrets.learn(found);
        secrets
    }

    /// Learns from the `.env` files of the workspace's subfolders, the first time that it is called.
    pub fn search(&self, root: &Path) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if !std::mem::replace(&mut known.searched, true) {
            drop(known);
            let files = search(root, SEARCH, true);
            self.learn(files.iter().flat_map(|file| in_file(file)).collect());
        }
    }

    /// Learns from a file that is about to be shown, if it is of a kind that holds secrets.
    pub fn mind(&self, path: &Path) {
        if holds_secrets(path) {
            self.learn(in_file(path));
        }
    }

    /// The same, for content that a file once had.
    pub fn mind_content(&self, path: &Path, content: &[u8]) {
        if holds_secrets(path) {
            self.learn(in_text(content));
        }
    }

    /// Learns from settings, by their names and by how their values look.
    pub fn mind_settings(&self, settings: impl Iterator<Item = (String, String)>) {
        let secret = |(name, value): (String, String)| {
            let part = names::secret_part(&name, &value);
            let part = part.or(names::looks_random(&value).then_some(&value))?;
            Some((label(&name), part.into()))
        };
        self.learn(settings.filter_map(secret).collect());
    }

    /// Learns from the files that a command names.
    pub fn mind_command(&self, root: &Path, command: &str) {
        let words = command.split(|c: char| c.is_whitespace() || "'\"<>|;&()=".contains(c));
        for word in words.filter(|word| holds_secrets(Path::new(word))) {
            self.learn(in_file(&root.join(word)));
        }
    }
}

fn holds_secrets(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_env = name.starts_with(".env.") || name.ends_with(".env");
    (is_env && !name.split('.').any(|part| TEMPLATES.contains(&part)))
        || [".envrc", ".npmrc"].contains(&&*name)
        || path.ends_with(".git/config")
}

/// Nearest first, until `most` names have been read.
fn search(root: &Path, mut most: usize, deep: bool) -> Vec<PathBuf> {
    let (mut folders, mut files) = (VecDeque::from([root.to_owned()]), Vec::new());
    while let Some(folder) = folders.pop_front().filter(|_| most > 0) {
        for entry in folder.read_dir().into_iter().flatten().flatten().take(most) {
            most -= 1;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.extend(holds_secrets(Path::new(&*name)).then(|| entry.path()));
            } else if deep && !name.starts_with('.') && !UNSEARCHED.contains(&&*name) {
                folders.push_back(entry.path());
            }
        }
    }
    // A value gets the same placeholder in every cycle.
    files.sort();
    files
}

fn in_file(path: &Path) -> Vec<(String, String)> {
    let fits = (path.metadata()).is_ok_and(|found| found.is_file() && found.len() <= MOST_BYTES);
    let content = fits.then(|| std::fs::read(path).ok()).flatten();
    in_text(&content.unwrap_or_default())
}

/// Reads `NAME=value` lines. A value is taken as it is written, since that is how it would be shown.
fn in_text(content: &[u8]) -> Vec<(String, String)> {
    let (text, mut found) = (text::decode(content).replace('\r', "\n"), Vec::new());
    let mut rest = &*text;
    while !rest.is_empty() {
        let (line, mut next) = rest.split_once('\n').unwrap_or((rest, ""));
        found.extend(names::in_url(line).map(|part| (label(line), part.into())));
        if let Some((name, after)) = line.split_once('=') {
            let after = after.trim_start();
            let value = match quoted(&rest[line.len() - after.len()..]) {
                Some(value) => {
                    // A quotation mark that is left open must not swallow the settings after it.
                    if value.contains('\n') && value.contains("-----") {
                        next = &rest[line.len() - after.len() + value.len() + 2..];
                        value
                    } else {
                        value.lines().next().unwrap_or_default()
                    }
                }
                None => after.split(" #").next().unwrap_or_default().trim(),
            };
            let name = label(name);
            let part = names::secret_part(&name, value);
            let part = part.or(names::looks_random(value).then_some(value));
            let part = part.filter(|part| !part.starts_with("${") && !part.starts_with("$("));
            found.extend(part.map(|part| (name, part.into())));
        }
        rest = next;
    }
    found
}

fn quoted(text: &str) -> Option<&str> {
    let mark = text.chars().next().filter(|c| ['"', '\''].contains(c))?;
    let mut ends = text[1..].match_indices(mark).map(|(at, _)| at + 1);
    Some(&text[1..ends.find(|end| !text[..*end].ends_with('\\'))?])
}

/// The name that a line sets, without `export` or a registry before it.
fn label(line: &str) -> String {
    let name = line.split_once('=').map_or(line, |(name, _)| name).trim();
    let start = name.rfind(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
    let name = &name[start.map_or(0, |at| name.ceil_char_boundary(at + 1))..];
    let plain = !name.is_empty() && !line.split('=').next().is_some_and(|l| l.contains('@'));
    if plain { name } else { "url" }.into()
}
