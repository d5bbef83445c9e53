//! `omnius adjudicate` and `omnius verify`, against a scripted panel.

mod agent;
mod batch;
mod held;
mod input;
mod live;
mod quotes;
mod receipts;
mod requests;
mod signing;
mod verify;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::schemas::assert_fits;
use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Received, Response, Server};

const EVIDENCE: [(&str, &str); 3] = [
    ("E1", "The change in latency was -5 ms. It held for a week."),
    ("E2", "Two replicas served “different” prices."),
    ("E3", "The team has run Redis before."),
];

/// The planner frames it.
fn case() -> Value {
    let evidence = EVIDENCE.map(|(id, content)| json!({"id": id, "content": content}));
    json!({"id": "cache", "question": "Keep the cache?", "outcomes": ["keep", "replace"], "evidence": evidence})
}

/// Seat N reads item N, and no other.
fn assigned() -> Value {
    with(case(), "constituents", seats(&[&["E1"], &["E2"], &["E3"]]))
}

fn seats(scopes: &[&[&str]]) -> Value {
    let seat = |(at, ids)| json!({"focus": format!("angle {}", at + 1), "evidence_ids": ids});
    scopes.iter().enumerate().map(seat).collect()
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

fn finding(id: &str, quote: &str, outcome: &str) -> Value {
    json!({"citations": [{"evidence_id": id, "quote": quote}], "reasoning": format!("It follows from {id}."), "outcome": outcome})
}

fn says(reply: &Value) -> Response {
    Response::text(reply.to_string())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Planner,
    Seat(usize),
    Judge,
}

fn role(request: &Received) -> Option<Role> {
    let prompt = request.last_message();
    match request.json()["response_format"]["json_schema"]["name"].as_str()? {
        "plan" => Some(Role::Planner),
        "ruling" => Some(Role::Judge),
        "finding" => Some(Role::Seat(
            prompt.split_once("Your focus: angle ")?.1[..1]
                .parse()
                .ok()?,
        )),
        _ => None,
    }
}

fn schema(request: &Received) -> Value {
    request.json()["response_format"]["json_schema"]["schema"].take()
}

/// A valid finding: the first item that the request shows, quoted whole.
fn honest(request: &Received, outcome: &str) -> Value {
    let prompt = request.last_message();
    let (before, after) = prompt.split_once("\n```\n").unwrap();
    let id = before.lines().last().unwrap().split(' ').next().unwrap();
    finding(id, after.lines().next().unwrap(), outcome)
}

fn usual(role: Role, request: &Received) -> Response {
    match role {
        Role::Planner => says(&json!({"assignments": seats(&[&["E1"], &["E2", "E3"], &["E3"]])})),
        _ => says(&honest(request, "keep")),
    }
}

/// A panel that finds `keep`, except where `script` has a reply.
fn panel(script: impl Fn(Role, &Received) -> Option<Response> + Send + Sync + 'static) -> Server {
    Server::with(move |request| match role(request) {
        Some(role) => script(role, request).unwrap_or_else(|| usual(role, request)),
        None => Response::status(404, "{}"),
    })
}

fn agreeing() -> Server {
    panel(|_, _| None)
}

/// A panel that finds `outcome` in any case with two items of evidence.
pub fn deciding(outcome: &'static str) -> Server {
    panel(move |role, request| {
        Some(says(&match role {
            Role::Planner => json!({"assignments": seats(&[&["E1"], &["E2"], &["E1", "E2"]])}),
            _ => honest(request, outcome),
        }))
    })
}

/// Every request to the panel, by role and then in order.
fn asked(server: &Server) -> Vec<(Role, Received)> {
    let requests = server.requests().into_iter();
    let mut asked = Vec::from_iter(requests.filter_map(|request| Some((role(&request)?, request))));
    asked.sort_by_key(|(role, _)| *role);
    asked
}

fn roles(server: &Server) -> Vec<Role> {
    asked(server).into_iter().map(|(role, _)| role).collect()
}

/// A finished `adjudicate --json`, whose receipt `verify` has accepted.
struct Heard {
    scratch: Scratch,
    ran: Ran,
    result: Value,
    path: PathBuf,
    receipt: Value,
}

#[track_caller]
fn hear(server: &Server, case: &Value, code: i32) -> Heard {
    hear_in(Scratch::new(), server, case, &[], code)
}

#[track_caller]
fn hear_in(scratch: Scratch, server: &Server, case: &Value, flags: &[&str], code: i32) -> Heard {
    scratch.write("case.json", case.to_string());
    let ran = scratch.run(
        server,
        &[&["adjudicate", "case.json", "--json"], flags].concat(),
    );
    if code == 0 {
        assert_fits("case", case);
    }
    Heard::of(scratch, ran.exits(code))
}

impl Heard {
    #[track_caller]
    fn of(scratch: Scratch, ran: Ran) -> Self {
        let result: Value = serde_json::from_str(&ran.stdout).unwrap();
        let path = PathBuf::from(result["receipt"].as_str().unwrap());
        verified(&scratch, &path, &[]).exits(0);
        let receipt = read(&path);
        assert_eq!(receipt["status"], result["status"]);
        assert_fits("receipt", &receipt);
        Self {
            scratch,
            ran,
            result,
            path,
            receipt,
        }
    }
}

fn verified(scratch: &Scratch, receipt: &Path, flags: &[&str]) -> Ran {
    Ran::of(
        scratch
            .command(&["verify", "--json"])
            .arg(receipt)
            .args(flags),
    )
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Every file below the folder.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[track_caller]
fn assert_nowhere_on_disk(scratch: &Scratch, text: &str) {
    for file in files(&scratch.outside("")) {
        assert!(
            !String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(text),
            "{text} is in {file:?}"
        );
    }
}
