//! Tables of commands and what they must be taken for.

mod http;
mod own_rows;
mod programs;
mod properties;
mod shell;

use std::path::Path;

use super::{Analysis, Recognised, Recognisers};
use crate::objective::intent::Identity;

const POST: &str = "curl -d a=1 https://x.test/o";

fn workspace(path: &Path) -> Option<Vec<u8>> {
    let text = match path.to_str()? {
        "order.json" | "sub/copy.json" => "{\n  \"b\": [1, 2],\n  \"a\": \"x\"\n}\n",
        "note.md" => "It broke.\n",
        "send.sh" => "#!/bin/sh\nset -e\necho go > log\ncurl -d \"a=${1:-1}\" https://x.test/o\n",
        "bin/send" => "#!/usr/bin/env bash\ncurl -d a=1 https://x.test/o\n",
        "bin/tool" => "#!/usr/bin/env python3\ncurl -d a=1 https://x.test/o\n",
        "again.sh" => "./again.sh; ./again.sh; curl -d a=1 https://x.test/o\n",
        "package.json" => r#"{"name": "left", "version": "1.0.0"}"#,
        "next/package.json" => r#"{"name": "left", "version": "1.0.1"}"#,
        "Cargo.toml" => {
            "[package]\nname = \"top\"\nversion.workspace = true\n[workspace.package]\nversion = \"0.3.0\"\n"
        }
        "crates/leaf/Cargo.toml" => "[package]\nname = \"leaf\"\nversion = \"0.1.0\"\n",
        "pyproject.toml" => "[project]\nname = \"snake\"\nversion = \"2.0\"\n",
        ".git/HEAD" => "ref: refs/heads/fix\n",
        ".git/config" => "[remote \"origin\"]\n\turl = git@github.com:Acme/app.git\n",
        _ => return None,
    };
    Some(text.into())
}

fn analyse(command: &str) -> Analysis {
    Recognisers::built_in().analyse(command, &workspace)
}

#[track_caller]
fn effect(command: &str) -> Recognised {
    let mut effects = analyse(command).effects;
    assert_eq!(effects.len(), 1, "{command}: {effects:?}");
    effects.remove(0)
}

#[track_caller]
fn identity(command: &str) -> Identity {
    effect(command).intent.identity
}

/// Commands in one group are the same effect, known in full; no two groups are.
#[track_caller]
fn assert_groups(groups: &[&[&str]]) {
    let mut seen = Vec::new();
    for group in groups {
        let first = identity(group[0]);
        assert!(
            !seen.contains(&first),
            "{} repeats an earlier group",
            group[0]
        );
        for command in *group {
            assert_eq!(identity(command), first, "{command}");
            assert!(!effect(command).dynamic, "{command}");
        }
        seen.push(first);
    }
}

#[track_caller]
fn assert_named(rows: &[(&str, &str, &str)]) {
    for (command, kind, target) in rows {
        let found = identity(command);
        assert_eq!(
            (found.kind.as_str(), found.target.as_str()),
            (*kind, *target),
            "{command}"
        );
    }
}

#[track_caller]
fn assert_no_effect(commands: &[&str]) {
    for command in commands {
        assert_eq!(analyse(command).effects, [], "{command}");
    }
}
