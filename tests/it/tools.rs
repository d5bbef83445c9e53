//! The tools behind `use`. Every file and server here is the test's own.

mod addresses;
mod fetch;
mod search;
mod web_search;

use serde_json::{Value, json};

use crate::run::{assert_has, column, results};
use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};

/// A model that makes these calls of one tool in one turn, and then gives this answer.
fn model(tool: &str, calls: impl IntoIterator<Item = Value>, answer: &str) -> Server {
    let used = |arguments| json!({"id": format!("tool.{tool}"), "arguments": arguments});
    let calls = calls.into_iter().map(|arguments| ("use", used(arguments)));
    Server::script([Response::calls(calls), Response::text(answer)])
}

/// What the model was told of each call, without the results' IDs.
fn told(model: &Server) -> Vec<String> {
    let text = |result: String| result.split_once("] ").unwrap().1.into();
    results(model).into_iter().map(text).collect()
}

fn run(scratch: &Scratch, model: &Server, flags: &[&str]) -> Ran {
    scratch.run(model, &[&["do the task", "--json"], flags].concat())
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in\n{text}");
}

#[test]
fn discover_gives_the_arguments_of_each() {
    let needs = [
        ("grep the files", "tool.search"),
        ("read a web page", "tool.fetch"),
        ("search the web", "tool.web_search"),
    ];
    let calls = needs.map(|(need, _)| ("discover", json!({"need": need})));
    let model = Server::script([Response::calls(calls), Response::text("done")]);
    run(&Scratch::new(), &model, &[]).exits(0);
    for (result, (_, id)) in told(&model).iter().zip(needs) {
        assert_has(result, &format!("Arguments of {id},"));
    }
}
