//! What keeps an unattended run from doing harm. Every file, secret and server here is the test's own.

pub mod machines;
mod network;
mod privilege;
mod sandbox;
mod secrets;
mod selection;
mod undo;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};

/// A model that takes these steps, and then says that it is done.
fn model(steps: impl IntoIterator<Item = Response>) -> Server {
    Server::script(steps.into_iter().chain([Response::text("done")]))
}

fn commands(commands: &[&str]) -> Server {
    model(commands.iter().map(Response::shell))
}

fn read(path: &str) -> Response {
    Response::call("read", json!({"path": path}))
}

fn write(path: &str, content: &str) -> Response {
    Response::call("write", json!({"path": path, "content": content}))
}

/// What the model was told of each call.
fn results(model: &Server) -> Vec<String> {
    model.requests().last().unwrap().tool_results()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in\n{text}");
}

#[track_caller]
fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in\n{text}");
}

fn run_id(ran: &Ran) -> String {
    ran.json()["run_id"].as_str().unwrap().into()
}

/// Runs a command as the user would, outside omnius.
#[track_caller]
fn sh(scratch: &Scratch, command: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", command]).current_dir(scratch.path(""));
    shell.env("HOME", scratch.outside("home"));
    Ran::of(&mut shell).exits(0).stdout
}

/// Commits all that the workspace holds.
fn repository(scratch: &Scratch) {
    let identity = "[user]\nname = Test\nemail = test@example.com\n";
    scratch.write("../home/.gitconfig", identity);
    sh(
        scratch,
        "git init -q -b main && git add -A && git commit -q --allow-empty -m first",
    );
}

/// Everything below a folder.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let with_own = |path: PathBuf| match path.is_symlink() {
        true => vec![path],
        false => [tree(&path), vec![path]].concat(),
    };
    entries.flat_map(|entry| with_own(entry.path())).collect()
}
