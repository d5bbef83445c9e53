//! `edit`: replace one piece of text in a file.

use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Ran};
use super::host::Host;
use super::permit::privilege;
use super::placeholders;
use super::write::{load, shown, store};
use crate::digest::Digest;
use crate::model::ToolSpec;
use crate::workspace::edit::{Miss, replace};

#[derive(Deserialize)]
pub struct Args {
    path: String,
    old: String,
    new: String,
}

pub fn spec() -> ToolSpec {
    super::spec(
        "edit",
        "Replace old, which must occur exactly once in the file, with new.",
        &["path", "old", "new"],
        json!({"path": {"type": "string"}, "old": {"type": "string"}, "new": {"type": "string"}}),
    )
}

pub fn run(host: &mut Host, args: Args) -> Ran {
    let action = Digest::of_parts(["edit", &args.path, &args.old, &args.new]);
    let failed = |why: String| Done::failed(format!("{} is unchanged: {why}", args.path));
    let mut edit = || {
        let path = host.writable(&args.path)?;
        let content = load(&path).map_err(|cause| {
            privilege::failure(host, &format!("{} is unchanged", args.path), &cause)
        })?;
        host.secrets.mind(&path);
        let old = placeholders::for_file(host, &args.old, &content)?;
        let new = placeholders::for_file(host, &args.new, &content)?;
        let edited = replace(&content, &old, &new).map_err(|miss| failed(explain(miss)))?;
        let before = shown(&content).map(String::from);
        drop(content);
        let summary = format!("edited {} at line {}", args.path, edited.line);
        store(
            host,
            action,
            &path,
            before.as_deref(),
            &edited.content,
            summary,
        )
    };
    edit()
        .map(|done| done.of(action))
        .map_err(|halt| halt.of(action))
}

fn explain(miss: Miss) -> String {
    match miss {
        Miss::Absent(None) => "the text to replace is not in it, nor anything like it".into(),
        Miss::Absent(Some((line, text))) => {
            format!("the text to replace is not in it. The nearest is at line {line}:\n{text}")
        }
        Miss::Ambiguous(lines) => {
            let lines: Vec<String> = lines.iter().map(ToString::to_string).collect();
            format!(
                "the text to replace occurs more than once, at lines {}. Include more of the text \
                 around it",
                lines.join(", ")
            )
        }
        Miss::EmptyOld => "the text to replace is empty".into(),
        Miss::NoChange => "the new text is the same as the old".into(),
        Miss::Utf16 => "it is UTF-16; change it with a command, such as iconv with sed".into(),
    }
}
