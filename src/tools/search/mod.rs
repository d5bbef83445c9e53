//! `search`: find lines by a pattern, or files by name.
//!
//! A parallel [`scan`] counts the matches of every file. Then [`show`] takes the files in order and
//! reads the few that fit as `read` would, so the output is bounded, redacted and always the same.

mod scan;
mod show;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use ignore::overrides::{Override, OverrideBuilder};
use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Ran};
use super::host::Host;
use crate::digest::Digest;
use crate::model::ToolSpec;
use crate::objective::Outcome;
use crate::secrets::Secrets;
use crate::text::one_line;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MOST_CONTEXT: usize = 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Args {
    pattern: String,
    glob: String,
    path: String,
    literal: bool,
    ignore_case: bool,
    context: usize,
    files_only: bool,
    include_ignored: bool,
}

pub fn spec() -> ToolSpec {
    let flag = json!({"type": "boolean"});
    super::spec(
        "search",
        "Find the lines that match a pattern, or with no pattern list files by name. Ignored \
         files are left out.",
        &[],
        json!({
            "pattern": {"type": "string", "description": "a regular expression, within one line"},
            "glob": {"type": "string", "description": "such as *.rs, src/**/*.{c,h} or !*.lock"},
            "path": {"type": "string", "description": "a folder or file; default: the workspace"},
            "literal": flag,
            "ignore_case": flag,
            "context": {"type": "integer", "description": "lines before and after"},
            "files_only": flag,
            "include_ignored": flag,
        }),
    )
}

/// One search, with all that its threads need.
struct Search {
    args: Args,
    /// `None` when only names are looked for.
    matcher: Option<RegexMatcher>,
    glob: Override,
    start: PathBuf,
    root: PathBuf,
    /// The credential stores below `start`.
    hidden: Vec<PathBuf>,
    secrets: Secrets,
    room: usize,
    /// Dead once nobody waits for the result.
    wanted: Weak<()>,
}

pub async fn run(host: &Host, args: Args) -> Ran {
    let action = Digest::of(format!("search {args:?}"));
    let start = host.resolve(&args.path)?;
    if let Err(cause) = start.metadata() {
        return Ok(Done::failed(format!("{}: {cause}", args.path)).of(action));
    }
    let waiting = Arc::new(());
    let search = Search {
        matcher: matcher(&args)?,
        glob: glob(&args, &start, &host.root)?,
        hidden: host.sandbox.hidden_below(&start),
        args,
        start,
        root: host.root.clone(),
        secrets: host.secrets.clone(),
        room: host.shown(),
        wanted: Arc::downgrade(&waiting),
    };
    // Off this thread, so that a signal is still heard.
    let work = tokio::task::spawn_blocking(move || show::report(&search, scan::run(&search)));
    let done = match tokio::time::timeout(TIME_LIMIT, work).await {
        Ok(text) => text.map_or_else(Done::failed, Done::ok),
        Err(_) => Done::new(
            Outcome::TimedOut,
            format!("stopped after {TIME_LIMIT:?}; narrow it with path or glob"),
        ),
    };
    Ok(done.of(action))
}

fn matcher(args: &Args) -> Result<Option<RegexMatcher>, super::Halt> {
    if args.pattern.is_empty() {
        return Ok(None);
    }
    let built = RegexMatcherBuilder::new()
        .fixed_strings(args.literal)
        .case_insensitive(args.ignore_case)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .size_limit(10 << 20)
        .dfa_size_limit(10 << 20)
        .build(&args.pattern);
    built.map(Some).map_err(|cause| {
        let cause = cause.to_string();
        let cause = one_line(cause.lines().last().unwrap_or_default(), 300);
        let text = format!("not run: bad pattern: {cause}. For plain text, pass \"literal\": true");
        Done::void(text).into()
    })
}

fn glob(args: &Args, start: &Path, root: &Path) -> Result<Override, super::Halt> {
    let (mut builder, whole) = (OverrideBuilder::new(start), args.glob.trim());
    // Commas outside braces make a list, unless they are part of a name.
    let parts = whole.split(',').filter(|_| !whole.contains(['{', '[']));
    let add = |glob: &str| builder.add(&rule(glob.trim(), start, root)).map(drop);
    let added = [whole].into_iter().chain(parts).try_for_each(add);
    added.and_then(|()| builder.build()).map_err(|cause| {
        Done::void(format!("not run: {}", one_line(&cause.to_string(), 300))).into()
    })
}

/// A glob as a line of an ignore file in `start`. It may spell out the way there.
fn rule(glob: &str, start: &Path, root: &Path) -> String {
    let (not, glob) = glob.split_at(usize::from(glob.starts_with('!')));
    let first = Path::new(glob).iter().next().unwrap_or_default();
    let is_relative = !glob.starts_with('/') && (start == root || start.join(first).exists());
    let mut rule = match root.join(glob).strip_prefix(start) {
        Ok(rest) if !is_relative && rest != Path::new("") => format!("/{}", rest.display()),
        _ => glob.to_owned(),
    };
    if !rule.is_empty() && start.join(rule.trim_start_matches('/')).is_dir() {
        rule = format!("{}/**", rule.trim_end_matches('/'));
    }
    // These would match nothing, or be a comment.
    if rule.starts_with("./") {
        rule.remove(0);
    } else if rule.starts_with('#') {
        rule.insert(0, '\\');
    }
    format!("{not}{rule}")
}
