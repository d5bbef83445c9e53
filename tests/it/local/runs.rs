//! The embedded models inside a run of the real program.

use nix::sys::signal::Signal;
use serde_json::json;

use super::hub::{self, WEIGHTS, weights_asked};
use super::tiny;
use crate::support::scratch::{Ran, Scratch, eventually};
use crate::support::server::{Response, Server};

/// Sends the start of the weights, and then nothing.
fn stalling_hub() -> Server {
    let files = tiny::llama();
    Server::with(move |request| match request.path.ends_with(WEIGHTS) {
        true => Response::raw("a/b", &files[WEIGHTS][..100]).then_stall(),
        false => hub::respond(&files, request),
    })
}

#[test]
fn signal_ends_a_download_and_leaves_a_run_to_resume() {
    let (scratch, hub) = (Scratch::new(), stalling_hub());
    let mut command = scratch.command(&["say hello", "--json", "-m", "local/owner/tiny"]);
    let child = command.env("HF_ENDPOINT", hub.url()).spawn().unwrap();
    eventually("the download", || !weights_asked(&hub).is_empty());
    let ran = Ran::signalled(child, Signal::SIGINT).exits(130);
    assert_eq!(ran.json()["status"], "interrupted");
}

#[test]
fn time_bound_covers_the_download() {
    let (scratch, hub) = (Scratch::new(), stalling_hub());
    let mut command = scratch.command(&["say hello", "-m", "local/owner/tiny", "--max-time", "1s"]);
    Ran::of(command.env("HF_ENDPOINT", hub.url())).exits(5);
}

#[test]
fn run_with_no_terminal_and_no_model_is_a_usage_error() {
    let (scratch, hub) = (crate::doctor::configured(""), hub::serve(tiny::llama()));
    let mut command = scratch.command(&["say hello"]);
    let ran = Ran::of(command.env("HF_ENDPOINT", hub.url()));
    ran.exits(2).warns("--model local/qwen3-4b");
    assert!(hub.requests().is_empty());
}

#[test]
fn agent_searches_by_meaning_only_when_set_and_does_without_when_offline() {
    let (scratch, hub) = (Scratch::new(), hub::serve(tiny::bert()));
    let search = |flags: &[&str], offline| {
        let need = Response::call("discover", json!({"need": "command.show"}));
        let model = Server::script([need, Response::text("Found.")]);
        let mut command = scratch.against(&model, &[&["look it up"], flags].concat());
        command
            .env("HF_ENDPOINT", hub.url())
            .env("HF_HUB_OFFLINE", offline);
        let ran = Ran::of(&mut command).exits(0);
        assert!(model.requests()[1].last_message().contains("command.show"));
        ran
    };
    search(&[], "0");
    search(&["--semantic-search"], "1").warns("searching by words alone");
    assert!(hub.requests().is_empty());
    let ran = search(&["--semantic-search"], "0").warns("downloading");
    assert!(!ran.stderr.contains("words alone"), "{}", ran.stderr);
}
