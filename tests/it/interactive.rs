//! The interactive session, in a real pseudo-terminal.

mod commands;
mod grants;
pub mod pty;
mod showing;
mod stopping;
mod typing;

use serde_json::json;

use self::pty::Pty;
use crate::run::{ask, assert_has, done, edit, post, results, service, write};
use crate::support::scratch::{Scratch, is_running};
use crate::support::server::{Response, Server};

const IDLE: &str = "Ctrl-D leaves";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const ESC: &str = "\x1b";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

pub fn open(scratch: &Scratch, model: &Server, flags: &[&str]) -> Pty {
    let mut pty = Pty::spawn(&mut scratch.against(model, flags), 80);
    pty.shows(IDLE);
    pty
}

/// A command that runs until the test writes the file `go`.
fn gate() -> Response {
    Response::shell("until [ -e go ]; do sleep 0.02; done")
}

/// The last thing that the model was told in its request of this number.
fn heard(model: &Server, request: usize) -> String {
    model.requests()[request].last_message()
}

#[test]
fn no_task_stays_a_usage_error_off_a_terminal_and_with_a_scripts_flags() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    scratch.run(&model, &[]).exits(2).warns("there is no task");
    for args in [&["--json"][..], &["--key", "k"], &["-f", "a"], &["run"]] {
        let mut pty = Pty::spawn(&mut scratch.against(&model, args), 80);
        pty.exits(2).shows("there is no task");
    }
    Pty::spawn(scratch.against(&model, &[]).env("CI", "true"), 80).exits(2);
}

#[test]
fn a_follow_up_keeps_the_conversation_and_the_ledger() {
    let (scratch, service) = (Scratch::new(), service());
    let probe = Response::call("shell", json!({"command": "true", "probes": "fx1"}));
    let model = Server::script([
        post(&service, "a=1"),
        Response::text("Placed."),
        probe,
        done(),
    ]);
    let mut pty = open(&scratch, &model, &["--network"]);
    pty.send("place an order")
        .shows("http.post")
        .shows("Placed.")
        .shows(IDLE);
    pty.send("make sure of it").shows("\ndone\n").shows(IDLE);
    assert_has(&model.requests()[2].text(), "place an order");
    assert_has(&results(&model)[1], "The probe settles fx1");
    pty.keys(CTRL_D)
        .exits(0)
        .is_restored()
        .shows("to go on: omnius --continue");
}

#[test]
fn a_question_is_answered_in_place_and_not_by_what_was_sent_before_it() {
    let (scratch, model) = (
        Scratch::new(),
        Server::script([gate(), ask("Which port?"), done()]),
    );
    let mut pty = open(&scratch, &model, &[]);
    pty.send("serve it")
        .send("then tidy up")
        .shows("next: then tidy up");
    scratch.write("go", "");
    pty.shows("? Which port?").shows("› then tidy up");
    assert_eq!(model.requests().len(), 2);
    pty.keys(CTRL_C)
        .shows("Type your answer")
        .send("8080")
        .shows("answered");
    assert_has(&heard(&model, 2), "8080");
    let runs = scratch.run(&model, &["runs", "--json"]).json();
    assert_eq!(runs["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn continue_opens_on_the_newest_run() {
    let (scratch, model) = (Scratch::new(), Server::script([ask("Which port?"), done()]));
    scratch.run(&model, &["serve it"]).exits(3);
    let mut pty = open(&scratch, &model, &["--continue"]);
    pty.shows("› serve it")
        .shows("? Which port?")
        .send("8080")
        .shows("answered");
    assert_has(&model.requests()[1].text(), "serve it");
}

#[test]
fn a_failing_provider_is_shown_and_the_session_goes_on() {
    let model = Server::script([Response::status(401, "no such key"), done()]);
    let scratch = Scratch::new();
    let mut pty = open(&scratch, &model, &[]);
    pty.send("hello").shows("provider error").shows("HTTP 401");
    pty.send("once more").shows("answered");
}

#[test]
#[cfg_attr(not(feature = "local"), ignore = "this build has no model to offer")]
fn the_local_model_is_offered_and_fetched_only_on_a_yes() {
    let (scratch, hub) = (
        Scratch::new(),
        Server::script([Response::status(404, "{}")]),
    );
    let ollama = Server::script([Response::status(200, r#"{"models": []}"#)]);
    let mut command = scratch.command(&[]);
    command
        .env("OLLAMA_HOST", ollama.url())
        .env("HF_ENDPOINT", hub.url());
    let mut pty = Pty::spawn(&mut command, 100);
    pty.shows(IDLE)
        .send("hello")
        .shows("Download local/")
        .shows("▸ No");
    pty.send("").shows("no model is named").shows(IDLE);
    assert!(hub.requests().is_empty());
    pty.send("hello").shows("▸ No").send(DOWN);
    pty.until("the hub is asked", |_| !hub.requests().is_empty());
}
