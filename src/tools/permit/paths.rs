//! The paths that a command's text says it will read or write.

use std::path::PathBuf;

use super::Barrier;
use crate::objective::recognise::{Analysis, Invoked};
use crate::tools::Host;
use crate::workspace::{self, Repository};

/// These change every operand.
const ALL: [&str; 7] = ["mkdir", "touch", "rm", "rmdir", "mv", "unlink", "mkfifo"];
/// These change their last.
const LAST: [&str; 9] = [
    "cp", "ln", "install", "rsync", "chmod", "chown", "chgrp", "truncate", "dos2unix",
];
/// With one of these, `git config` changes nothing.
const GIT_READS: [&str; 5] = ["--get", "--get-all", "--get-regexp", "--list", "-l"];
/// These ask for a login of their own accord.
const LOGINS: [(&str, &str); 6] = [
    ("ssh", ".ssh"),
    ("scp", ".ssh"),
    ("gh", ".config/gh"),
    ("aws", ".aws"),
    ("gcloud", ".config/gcloud"),
    ("kubectl", ".kube"),
];

/// A real path that a command sets out to change.
pub struct Target {
    pub path: PathBuf,
    /// It would exist afterwards.
    made: bool,
}

pub fn written(host: &Host, analysis: &Analysis) -> Vec<Target> {
    let redirected = analysis.edited.iter().chain(&analysis.edited_at_home);
    let redirected = redirected.filter_map(|word| real(host, "", word));
    let mut targets = Vec::from_iter(redirected.map(|path| Target { path, made: true }));
    for invoked in analysis.invoked.iter().filter(|invoked| invoked.direct) {
        let (program, operands) = (invoked.program(), Vec::from_iter(invoked.operands()));
        let in_place = || {
            invoked
                .argv
                .iter()
                .any(|it| it.starts_with("-i") || it == "--in-place")
        };
        let words = match program {
            _ if ALL.contains(&program) => &operands[..],
            _ if LAST.contains(&program) || (program == "sed" && in_place()) => {
                &operands[operands.len().saturating_sub(1)..]
            }
            _ => &[],
        };
        let paths = words
            .iter()
            .filter_map(|word| real(host, &invoked.folder, word));
        let made = ["mkdir", "touch", "cp"].contains(&program);
        targets.extend(
            paths
                .chain(git_settings(host, invoked, &operands))
                .map(|path| Target { path, made }),
        );
    }
    targets
}

/// A command that goes on after an error has `failed` only if what it would make is missing.
pub fn barrier(
    host: &Host,
    analysis: &Analysis,
    written: &[Target],
    failed: bool,
) -> Option<Barrier> {
    let mut unmet = written
        .iter()
        .filter(|it| failed || (it.made && !it.path.exists()));
    if let Some(Target { path, .. }) = unmet.find(|it| !host.sandbox.allows(&it.path)) {
        return Some(Barrier::Write(Some(path.clone())));
    }
    let mut named = analysis
        .invoked
        .iter()
        .filter(|it| it.direct)
        .flat_map(|invoked| {
            // A hidden file reads as empty, so `cat` succeeds on it.
            let words = invoked
                .operands()
                .filter(move |_| failed || invoked.program() == "cat");
            words.filter_map(|word| real(host, &invoked.folder, word))
        });
    named
        .find(|path| host.sandbox.hides(path))
        .map(Barrier::Credentials)
}

/// The hidden store that a program of the command would have taken its login from.
pub fn missed_login(host: &Host, analysis: &Analysis) -> Option<PathBuf> {
    analysis.invoked.iter().find_map(|invoked| {
        let (_, store) = LOGINS
            .iter()
            .find(|(program, _)| *program == invoked.program())?;
        real(host, "", &format!("${{HOME}}/{store}")).filter(|path| host.sandbox.hides(path))
    })
}

fn git_settings(host: &Host, invoked: &Invoked, operands: &[&str]) -> Option<PathBuf> {
    match operands {
        _ if invoked.program() != "git" || invoked.has(&GIT_READS) => return None,
        ["config", "get", ..] => return None,
        ["config", _, _, ..] | ["remote", "add" | "set-url" | "remove" | "rename", ..] => {}
        _ => return None,
    }
    match invoked.has(&["--global"]) {
        true => real(host, "", "${HOME}/.gitconfig"),
        false => Some(
            Repository::around(&real(host, &invoked.folder, ".")?)?
                .common
                .join("config"),
        ),
    }
}

/// `None` if it is known only at run time.
fn real(host: &Host, folder: &str, word: &str) -> Option<PathBuf> {
    let expand = |word: &str| {
        let home = std::env::home_dir().unwrap_or_default();
        let word = word.replace("${HOME}", &home.to_string_lossy());
        let word = word.replace("${TMPDIR}", &host.processes.temp().to_string_lossy());
        (!word.contains("${")).then_some(word)
    };
    let (word, mut from) = (expand(word)?, host.root.clone());
    if !word.starts_with('/') {
        from.push(expand(folder)?);
    }
    workspace::resolve(&host.root, &from.join(word)).ok()
}
