//! Earlier messages: those of this session as they were typed, and a private file with no secrets.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::dirs;
use crate::secrets::Secrets;

const SCHEMA: &str = "omnius.history.v1";
const MOST_ENTRIES: usize = 1_000;
/// A longer message is not written to the file.
const MOST_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
struct Entry {
    schema: String,
    text: String,
}

pub struct History {
    path: PathBuf,
    /// The oldest first.
    entries: Vec<String>,
    /// Which is being shown, and the draft that it took the place of.
    shown: Option<(usize, String)>,
}

impl History {
    /// A line that cannot be read is passed over.
    pub fn open(state: &Path) -> Self {
        let path = state.join("history.jsonl");
        let bytes = std::fs::read(&path).unwrap_or_default();
        let all = crate::text::decode(&bytes);
        let lines = Vec::from_iter(all.lines());
        let kept = &lines[lines.len().saturating_sub(MOST_ENTRIES)..];
        if lines.len() > 2 * MOST_ENTRIES {
            // If it cannot be shortened now, the next session tries again.
            let _ = dirs::write_private(&path, (kept.join("\n") + "\n").as_bytes());
        }
        let entries = kept
            .iter()
            .filter_map(|line| serde_json::from_str::<Entry>(line).ok());
        let entries = entries.filter(|entry| entry.schema == SCHEMA);
        Self {
            entries: entries.map(|entry| entry.text).collect(),
            path,
            shown: None,
        }
    }

    /// As in a shell, a message that starts with a space stays out of the file.
    pub fn add(&mut self, text: &str, secrets: impl FnOnce() -> Secrets) {
        self.shown = None;
        if self.entries.last().is_some_and(|last| last == text) {
            return;
        }
        self.entries.push(text.into());
        if text.len() <= MOST_BYTES && !text.starts_with(' ') {
            // A state folder that cannot be written is the run's to report.
            let _ = self.append(secrets().redact(text).into());
        }
    }

    fn append(&self, text: String) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        dirs::create_private(folder).map_err(|error| io::Error::other(error.to_string()))?;
        let schema = SCHEMA.into();
        let line = serde_json::to_string(&Entry { schema, text })? + "\n";
        let mut options = OpenOptions::new();
        let mut file = options
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&self.path)?;
        file.write_all(line.as_bytes())
    }

    pub fn older(&mut self, draft: &str) -> Option<String> {
        let at = self
            .shown
            .as_ref()
            .map_or(self.entries.len(), |(at, _)| *at);
        let at = at.checked_sub(1)?;
        self.shown.get_or_insert_with(|| (at, draft.into())).0 = at;
        Some(self.entries[at].clone())
    }

    /// After the newest comes the draft again.
    pub fn newer(&mut self) -> Option<String> {
        let (at, draft) = self.shown.take()?;
        let Some(entry) = self.entries.get(at + 1) else {
            return Some(draft);
        };
        self.shown = Some((at + 1, draft));
        Some(entry.clone())
    }
}
