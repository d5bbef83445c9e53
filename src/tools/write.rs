//! `write`: give a file its whole content.

use std::io;
use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Ran};
use super::host::Host;
use super::permit::privilege;
use super::placeholders;
use crate::digest::Digest;
use crate::event::Event;
use crate::model::ToolSpec;
use crate::objective::Plan;
use crate::objective::intent::Footprint;
use crate::workspace::{self, edit};

/// A larger file is reported without its text.
const MOST_SHOWN: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Args {
    path: String,
    content: String,
}

pub fn spec() -> ToolSpec {
    super::spec(
        "write",
        "Create or overwrite a file.",
        &["path", "content"],
        json!({"path": {"type": "string"}, "content": {"type": "string"}}),
    )
}

pub fn run(host: &mut Host, args: Args) -> Ran {
    let action = Digest::of_parts(["write", &args.path, &args.content]);
    let mut write = || -> Ran {
        let path = host.writable(&args.path)?;
        let existing = load(&path).ok();
        let old = existing.as_deref().unwrap_or_default();
        let text = placeholders::for_file(host, &args.content, old)?;
        let content = edit::in_style_of(old, &text);
        if existing.as_ref() == Some(&content) {
            return Ok(Done::ok(format!(
                "no change: {} has that content already",
                args.path
            )));
        }
        let kept = match content.len() == text.len() {
            true => "",
            false => ", with the BOM or CRLF that it had",
        };
        let summary = format!("wrote {} ({} bytes{kept})", args.path, content.len());
        let mut done = store(host, action, &path, shown(old), &content, summary)?;
        done.rewrote = Some(Digest::of(path.as_os_str().as_encoded_bytes()));
        Ok(done)
    };
    write()
        .map(|done| done.of(action))
        .map_err(|halt| halt.of(action))
}

pub(super) fn load(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > edit::MOST_BYTES {
        return Err(io::Error::other(
            "it is not a regular file of at most 1 GiB",
        ));
    }
    std::fs::read(path)
}

/// The content as an event carries it, if it does.
pub(super) fn shown(content: &[u8]) -> Option<&str> {
    (content.len() <= MOST_SHOWN).then(|| str::from_utf8(content).ok())?
}

/// The part that `write` and `edit` share: admit, journal, save.
pub(super) fn store(
    host: &mut Host,
    action: Digest,
    path: &Path,
    before: Option<&str>,
    content: &[u8],
    summary: String,
) -> Ran {
    let plan = Plan {
        action,
        footprint: Footprint::Edits,
        intents: &[],
        inverses: &[],
    };
    host.dispatch(&plan, false, Vec::new())?;
    host.preserve(path)?;
    let name = workspace::name(&host.root, path);
    workspace::save(path, content).map_err(|cause| privilege::failure(host, &name, &cause))?;
    let (before, after) = before.zip(shown(content)).unwrap_or_default();
    host.secrets.mind_content(path, before.as_bytes());
    host.emit(Event::Edited {
        path: &name,
        before,
        after,
    });
    let mut done = Done::ok(summary);
    if host.guard.covers(&name) {
        done.text += ". This file is protected: no check counts until it is as it was.";
    }
    // A scratch file is no change to the work, so it lets nothing be repeated.
    done.footprint = match path.starts_with(host.processes.temp()) {
        true => Footprint::MayWrite,
        false => Footprint::Edits,
    };
    done.wrote = path.starts_with(&host.root).then_some(name);
    Ok(done)
}
