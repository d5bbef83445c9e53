//! The opening of a conversation: the system prompt, the project's instructions, a snapshot of the
//! workspace and the task.

use std::fmt::Write;
use std::path::Path;

use super::answer;
use super::schema::Shown;
use super::snapshot::{listing, start_of};
use crate::config::{Actions, SandboxMode};
use crate::error::Result;
use crate::journal::{ChildStep, Opening, Step};
use crate::objective::Amendment;
use crate::tools::permit::selection;
use crate::tools::{self, Host};
use crate::workspace::{self, Repository};

pub const INSTRUCTIONS: &str = "AGENTS.md";
const INSTRUCTION_BYTES: usize = 64 * 1024;

/// Opens the conversation, unless it is under way with the right kind of actions.
pub fn open(host: &mut Host, needed: Option<Actions>) -> Result<()> {
    let state = host.state();
    let current = state.conversation.opening.as_ref();
    let actions = (state.settings.options.actions.or(needed))
        .or(current.map(|opening| opening.actions))
        .unwrap_or(Actions::Tools);
    let kept = current.filter(|opening| opening.actions == actions);
    if kept.is_some() && state.conversation.briefed && state.turns > 0 {
        return Ok(());
    }
    let opening = kept.is_none().then(|| opening(host, actions));
    let message = message(host, actions);
    host.record(Step::Opened { opening, message }, &[])
}

/// The request for a fresh conversation, with the workspace as it is now.
pub fn again(host: &Host) -> String {
    let opening = host.state().conversation.opening.as_ref();
    message(host, opening.map_or(Actions::Tools, |it| it.actions))
}

fn opening(host: &Host, actions: Actions) -> Opening {
    let (prompt, tools) = match actions {
        Actions::Tools => (
            include_str!("prompts/tools.txt"),
            selection::offered(&host.state().settings.options, tools::listed()),
        ),
        Actions::Schema => (include_str!("prompts/schema.txt"), Vec::new()),
    };
    Opening {
        system: prompt.trim_end().to_owned() + &instructions(host),
        tools,
        actions,
    }
}

/// How a sub-agent's conversation opens. Of its parent's it gets only what the user has protected.
pub fn for_child(host: &Host, task: &str) -> ChildStep {
    let opening = Opening {
        system: include_str!("prompts/child.txt").trim_end().to_owned() + &instructions(host),
        tools: selection::offered(&host.state().settings.options, tools::listed_for_child()),
        actions: Actions::Tools,
    };
    let (place, protected) = (place(host, Actions::Tools), protected(host));
    let more = tools::extended::announce(host, task);
    let message = format!("{place}{more}\nTask: {task}{protected}");
    ChildStep::Opened { opening, message }
}

/// Each AGENTS.md from the repository's root down to the workspace.
fn instructions(host: &Host) -> String {
    let top = Repository::top_of(&host.root).unwrap_or(&host.root);
    let folders: Vec<&Path> = host
        .root
        .ancestors()
        .filter(|f| f.starts_with(top))
        .collect();
    let mut all = String::new();
    for path in folders.iter().rev().map(|folder| folder.join(INSTRUCTIONS)) {
        let Ok(real) = path.canonicalize() else {
            continue;
        };
        // A link in a cloned repository must not send a file of the user's to the model.
        let read = real
            .starts_with(top)
            .then(|| start_of(&real, INSTRUCTION_BYTES));
        let Some((text, whole)) = read.flatten() else {
            let path = path.display();
            host.warn(&format!(
                "skipping {path}: it is not a text file within the project"
            ));
            continue;
        };
        if !whole {
            let (path, most) = (path.display(), INSTRUCTION_BYTES >> 10);
            host.warn(&format!("only the first {most} KiB of {path} are used"));
        }
        let name = workspace::name(top, &path);
        let _ = write!(
            all,
            "\n\nThe project's instructions, from {name}:\n{}",
            text.trim()
        );
    }
    all
}

/// The workspace, and what is in it.
fn place(host: &Host, actions: Actions) -> String {
    let (names, whole) = listing(&host.root);
    let mut message = String::new();
    if actions == Actions::Tools {
        let git = Repository::top_of(&host.root).map_or("", |_| ", in a git repository");
        let read_only = host.sandbox.mode == SandboxMode::ReadOnly;
        let access = if read_only { ", read-only" } else { "" };
        let network = if host.sandbox.has_network() {
            ""
        } else {
            ", no network"
        };
        let (root, system) = (host.root.display(), std::env::consts::OS);
        let _ = writeln!(
            message,
            "Workspace: {root} ({system}{git}{access}{network})"
        );
    }
    let _ = match (&names[..], whole) {
        ([], _) => writeln!(message, "The folder is empty."),
        (_, true) => writeln!(message, "Files: {}", names.join(", ")),
        (_, false) => writeln!(message, "Among its top level: {}", names.join(", ")),
    };
    if actions == Actions::Schema {
        message.extend(Shown::among(names, host).iter().map(Shown::framed));
    }
    message
}

fn message(host: &Host, actions: Actions) -> String {
    let (request, mut message) = (&host.state().request, place(host, actions));
    if actions == Actions::Tools {
        message += &tools::extended::announce(host, &request.task);
    }
    for attachment in &host.state().conversation.attachments {
        let _ = writeln!(message, "\n{}", attachment.framed());
    }
    if let Some(context) = &request.context {
        let _ = writeln!(message, "\n<stdin>\n{}\n</stdin>", context.trim_end());
    }
    let _ = write!(message, "\nTask: {}", request.task);
    for amendment in &host.objective().contract.amendments {
        if let Amendment::Said { text, .. } = amendment {
            let _ = write!(message, "\n{text}");
        }
    }
    message += &protected(host);
    if let Some(schema) = &host.state().settings.options.output_schema {
        let _ = write!(message, "\n\n{}", answer::demand(schema));
    }
    message
}

fn protected(host: &Host) -> String {
    match &host.state().settings.options.protect[..] {
        [] => String::new(),
        globs => format!("\n\n[host] Leave these as they are: {}", globs.join(", ")),
    }
}
