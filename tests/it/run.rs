//! Whole runs of the real binary against a scripted model.

mod actions;
mod checks;
mod commands;
mod crashes;
mod effects;
mod files;
mod input;
mod output;
mod proof;
mod requests;
mod resuming;
mod stalls;
pub mod tunnels;

use serde_json::{Value, json};

use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};

pub fn write(path: &str, content: &str) -> Response {
    Response::call("write", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Response {
    Response::call("edit", json!({"path": path, "old": old, "new": new}))
}

pub fn ask(question: &str) -> Response {
    Response::call("ask", json!({"question": question}))
}

pub fn done() -> Response {
    Response::text("done")
}

/// Runs a task with these flags against a model that gives these replies.
pub fn task<const N: usize>(
    scratch: &Scratch,
    flags: &[&str],
    replies: [Response; N],
) -> (Ran, Server) {
    let model = Server::script(replies);
    let ran = scratch.run(&model, &[&["do the task", "--json"], flags].concat());
    (ran, model)
}

/// Every tool result that the model had seen by its last request.
pub fn results(model: &Server) -> Vec<String> {
    model.requests().last().unwrap().tool_results()
}

pub fn run_id(ran: &Ran) -> String {
    ran.json()["run_id"].as_str().unwrap().into()
}

/// A service that accepts every request.
pub fn service() -> Server {
    Server::script([Response::status(201, json!({"id": "order-17"}))])
}

pub fn post(service: &Server, body: &str) -> Response {
    Response::shell(format!("curl -s -d '{body}' {}/orders", service.url()))
}

/// One field of each item of a list in the result.
pub fn column(ran: &Ran, list: &str, field: &str) -> Vec<Value> {
    let result = ran.json();
    result[list]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in\n{text}");
}
