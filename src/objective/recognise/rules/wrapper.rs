//! The command that a wrapper such as `env`, `xargs` or `sh -c` runs.

use super::call::Call;
use super::row::Runs;
use crate::objective::recognise::unknown;

pub struct Wrapped {
    pub inner: Inner,
    pub folder: Option<String>,
    pub detaches: bool,
    pub changes_path: bool,
    pub hides_status: bool,
}

pub enum Inner {
    /// It may start with `NAME=value`.
    Command(Vec<String>),
    /// Shell source, with the shell's options as `set` would take them.
    Source {
        text: String,
        settings: Vec<String>,
        arguments: Vec<String>,
    },
    /// A shell script and its arguments.
    File(Vec<String>),
    /// A shell that reads its standard input.
    Stdin,
}

pub fn wrapped(runs: &Runs, call: &Call, args: &[String]) -> Wrapped {
    let operands: Vec<String> = call
        .args
        .operands
        .iter()
        .skip(runs.skip)
        .map(|operand| (*operand).to_owned())
        .collect();
    let inner = if let Some(source) = &runs.source {
        Inner::Source {
            text: source.fill(call),
            settings: Vec::new(),
            arguments: Vec::new(),
        }
    } else if runs.shell {
        shell(operands, call, args)
    } else if runs.after.is_empty() {
        Inner::Command(filled(operands, runs, call))
    } else {
        let command = args
            .iter()
            .skip_while(|arg| !runs.after.contains(arg))
            .skip(1);
        let command = command.take_while(|arg| *arg != ";" && *arg != "+");
        Inner::Command(filled(command.cloned().collect(), runs, call))
    };
    Wrapped {
        inner,
        folder: runs
            .folder
            .as_ref()
            .and_then(|folder| folder.each(call).pop()),
        detaches: runs.detaches,
        changes_path: runs.changes_path,
        hides_status: runs.hides_status,
    }
}

fn shell(operands: Vec<String>, call: &Call, args: &[String]) -> Inner {
    let settings = args[..args.len() - operands.len()]
        .iter()
        .filter(|arg| !arg.starts_with("--"));
    match operands.as_slice() {
        [text, rest @ ..] if call.args.has("-c") => Inner::Source {
            text: text.clone(),
            settings: settings.cloned().collect(),
            arguments: rest.iter().skip(1).cloned().collect(),
        },
        [path, ..] if path != "-" && !call.args.has("-s") => Inner::File(operands),
        _ => Inner::Stdin,
    }
}

fn filled(mut command: Vec<String>, runs: &Runs, call: &Call) -> Vec<String> {
    let Some(fills) = runs.fills.as_ref().filter(|_| !command.is_empty()) else {
        return command;
    };
    let (hole, item) = (fills.fill(call), unknown::mark("item"));
    // The stand-in is longer than the hole, so wrappers in wrappers could multiply the text.
    let growth = command.iter().map(|arg| arg.len() * item.len()).sum();
    if hole.is_empty() || !call.files.afford(growth) {
        command.push(item);
        return command;
    }
    command
        .iter()
        .map(|arg| arg.replace(&hole, &item))
        .collect()
}
