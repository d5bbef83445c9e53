//! `omnius serve`, as a client meets it.

mod chat;
mod limits;
mod processes;
mod protocol;
mod restarts;
mod runs;
mod tools;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::scratch::{Ran, Scratch};
use crate::support::server::{Response, Server};

pub const TOKEN: &str = "t0ken-of-the-tests-5f2a";

/// A server, which is killed when this is dropped.
pub struct Api {
    child: Option<Child>,
    pub address: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub text: String,
}

/// A server-sent event.
#[derive(Debug, PartialEq)]
pub struct Sent {
    pub id: Option<u64>,
    pub data: Value,
}

impl Api {
    pub fn start(scratch: &Scratch, model: &Server, flags: &[&str]) -> Self {
        Self::of(Self::command(scratch, model, flags).env("OMNIUS_SERVE_TOKEN", TOKEN))
    }

    pub fn command(scratch: &Scratch, model: &Server, flags: &[&str]) -> Command {
        scratch.against(
            model,
            &[&["serve", "--listen", "0", "--json"], flags].concat(),
        )
    }

    pub fn of(command: &mut Command) -> Self {
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        let stdout = child.stdout.as_mut().unwrap();
        BufReader::new(stdout).read_line(&mut line).unwrap();
        let Ok(started) = serde_json::from_str::<Value>(&line) else {
            panic!("{:#?}", Ran::after(child));
        };
        Self {
            child: Some(child),
            address: started["url"].as_str().unwrap().replace("http://", ""),
            token: started["token"].as_str().unwrap_or(TOKEN).into(),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    pub fn stop(mut self, signal: Signal) -> Ran {
        Ran::signalled(self.child.take().unwrap(), signal)
    }

    /// Sends just these headers. In HTTP/1.0 a reply simply ends with its connection.
    pub fn open(&self, route: &str, headers: &[&str], body: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let patience = Duration::from_secs(120);
        stream.set_read_timeout(Some(patience)).unwrap();
        let headers = String::from_iter(headers.iter().map(|line| format!("{line}\r\n")));
        let length = body.len();
        let head = format!("{route} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n");
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        stream
    }

    pub fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    pub fn send(&self, route: &str, headers: &[&str], body: impl ToString) -> Reply {
        let bearer = self.bearer();
        let headers = [&[bearer.as_str()], headers].concat();
        Reply::of(self.open(route, &headers, body.to_string().as_bytes()))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), &[], "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(&format!("POST {path}"), &[], body)
    }

    /// Starts a run with these settings, and gives its ID.
    #[track_caller]
    pub fn begin(&self, settings: Value) -> String {
        self.post("/v1/run", with_task(settings)).is(202).run_id()
    }

    /// Like [`Self::begin`], but gives the result.
    #[track_caller]
    pub fn run(&self, settings: Value) -> Value {
        self.settled(&self.begin(settings))
    }

    /// The result of the run, once it has stopped.
    #[track_caller]
    pub fn settled(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}?wait=100")).result()
    }

    pub fn status(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}")).is(200).json()["status"].take()
    }

    pub fn resume(&self, id: &str, body: Value) -> Reply {
        self.post(&format!("/v1/runs/{id}/resume?wait=100"), body)
    }

    pub fn events(&self, id: &str, headers: &[&str]) -> Vec<Sent> {
        let route = format!("GET /v1/runs/{id}/events");
        self.send(&route, headers, "").is(200).events()
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        if let Some(child) = self.child.take() {
            Ran::signalled(child, Signal::SIGKILL);
        }
    }
}

impl Reply {
    pub fn of(mut stream: impl Read) -> Self {
        let mut all = String::new();
        stream.read_to_string(&mut all).unwrap();
        let (head, text) = all.split_once("\r\n\r\n").unwrap();
        Self {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            text: text.into(),
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        (self.head.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// It is an RFC 9457 problem with this status, which says `words`.
    #[track_caller]
    pub fn refuses(self, status: u16, words: &str) -> Self {
        let reply = self.is(status);
        assert_eq!(
            reply.header("content-type"),
            Some("application/problem+json")
        );
        let problem = reply.json();
        assert_eq!(problem["status"], status);
        assert!(
            ["type", "title", "detail"]
                .iter()
                .all(|it| problem[it].is_string())
        );
        crate::run::assert_has(&reply.text, words);
        reply
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    pub fn run_id(&self) -> String {
        self.json()["run_id"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn result(self) -> Value {
        let result = self.is(200).json()["result"].take();
        assert!(result.is_object(), "the run has no result");
        result
    }

    pub fn events(&self) -> Vec<Sent> {
        let event = |block: &str| {
            let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
            let data: Value = serde_json::from_str(field("data: ")?).unwrap();
            assert_eq!(field("event: "), data["type"].as_str());
            let id = field("id: ").map(|id| id.parse().unwrap());
            Some(Sent { id, data })
        };
        self.text.split("\n\n").filter_map(event).collect()
    }
}

pub fn with_task(mut settings: Value) -> Value {
    settings["task"] = json!("do the task");
    settings
}

/// A reply that never ends.
pub fn stall() -> Response {
    Response::text("thinking").then_stall()
}

/// The names of the tools in the model's last request.
pub fn offered(model: &Server) -> Vec<String> {
    let request = model.requests().pop().unwrap().json();
    let name = |tool: &Value| tool["function"]["name"].as_str().unwrap().into();
    request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(name)
        .collect()
}
