//! The small files that a model with no tools is shown outright, which saves it the steps that it is
//! worst at.

use crate::agent::brief::INSTRUCTIONS;
use crate::agent::snapshot::start_of;
use crate::tools::Host;

const MOST_BYTES: usize = 1_500;
const MOST_FILES: usize = 6;

#[derive(Debug, PartialEq)]
pub struct Shown {
    pub name: String,
    pub text: String,
}

impl Shown {
    /// Of the `listed` files, those that the task names; or, if it names none, those of a tiny
    /// workspace that are not hidden.
    pub fn among(mut listed: Vec<String>, host: &Host) -> Vec<Self> {
        let task = &host.state().request.task;
        listed.retain(|name| !name.ends_with('/') && name != INSTRUCTIONS);
        let named = |name: &String| task.contains(name.rsplit('/').next().unwrap_or(name));
        if listed.len() > MOST_FILES || listed.iter().any(named) {
            listed.retain(named);
        } else {
            listed.retain(|name| !name.split('/').any(|part| part.starts_with('.')));
        }
        let first = listed.iter().take(MOST_FILES);
        first.filter_map(|name| Self::read(name, host)).collect()
    }

    pub fn read(name: &str, host: &Host) -> Option<Self> {
        let path = Some(host.root.join(name)).filter(|path| !host.sandbox.hides(path))?;
        host.secrets.mind(&path);
        let (text, whole) = start_of(&path, MOST_BYTES)?;
        // Its lines go into a schema, which does not pass through the journal.
        let (name, text) = (name.into(), host.secrets.redact(&text).into_owned());
        (whole && !path.is_symlink() && !text.contains(char::REPLACEMENT_CHARACTER))
            .then_some(Self { name, text })
    }

    pub fn framed(&self) -> String {
        let (name, text) = (&self.name, self.text.trim_end());
        format!("\n{name} contains:\n```\n{text}\n```\n")
    }
}
