//! The real binary between a Bot API on loopback and a scripted model.

mod bot_api;
mod delivery;
mod messages;
mod permissions;
mod restarts;
mod starting;
mod tasks;

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use self::bot_api::{BotApi, Fault, SECRET, error, token};
use crate::run::{ask, assert_has, done, post, results, service, write};
use crate::support::scratch::{Ran, Scratch, eventually, is_running};
use crate::support::server::{Received, Response, Server};

/// Two people on the allowlist, and one who is not.
const USER: i64 = 11;
const OTHER: i64 = 12;
const STRANGER: i64 = 99;
const GROUP: i64 = -1_001_234_567_890;
const ALLOWED: [&str; 4] = ["--allow-user", "11,12", "--allow-chat", "-1001234567890"];

fn message(chat: i64, user: i64, text: &str) -> Value {
    let kind = if chat > 0 { "private" } else { "supergroup" };
    let from = json!({"id": user, "is_bot": false, "first_name": "Name"});
    json!({"chat": {"id": chat, "type": kind}, "from": from, "text": text})
}

/// The message with these fields too. A null takes one away.
fn with(mut message: Value, more: Value) -> Value {
    let fields = message.as_object_mut().unwrap();
    fields.extend(more.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    message
}

fn in_topic(topic: i64, user: i64, text: &str) -> Value {
    let opening =
        json!({"message_id": topic, "from": bot_api::me(), "forum_topic_created": {"name": "A"}});
    let more =
        json!({"message_thread_id": topic, "is_topic_message": true, "reply_to_message": opening});
    with(message(GROUP, user, text), more)
}

/// A command that leaves its process ID in `pid`, and waits for the file `go`.
fn waiting() -> Response {
    Response::shell("echo $$ > pid; until test -e go || ! test -e pid; do sleep 0.02; done")
}

/// What the model is asked for one task, in a private chat or in a group.
pub fn requests(model: Server, in_group: bool) -> Vec<Received> {
    let mut stage = Stage::of(model);
    stage.start(&[]);
    let chat = if in_group { GROUP } else { USER };
    stage.send(message(chat, USER, "/ask do the task"));
    stage.settle();
    stage.model.requests()
}

struct Stage {
    bot: Option<Child>,
    scratch: Scratch,
    model: Server,
    api: BotApi,
}

impl Stage {
    fn of(model: Server) -> Self {
        let (scratch, api) = (Scratch::new(), BotApi::new());
        Self {
            bot: None,
            scratch,
            model,
            api,
        }
    }

    fn new<const N: usize>(replies: [Response; N]) -> Self {
        Self::of(Server::script(replies))
    }

    fn started<const N: usize>(flags: &[&str], replies: [Response; N]) -> Self {
        let mut stage = Self::new(replies);
        stage.start(flags);
        stage
    }

    /// With no allowlist but what the flags give.
    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self
            .scratch
            .against(&self.model, &[&["telegram"], flags].concat());
        command.env("OMNIUS_TELEGRAM_TOKEN", token());
        command.env("OMNIUS_TELEGRAM_API_URL", self.api.server.url());
        command
    }

    fn start(&mut self, flags: &[&str]) {
        self.spawn(self.command(&[&ALLOWED, flags].concat()));
    }

    fn spawn(&mut self, mut command: Command) {
        let log = File::options()
            .append(true)
            .create(true)
            .open(self.scratch.outside("log"));
        self.bot = Some(command.stderr(log.unwrap()).spawn().unwrap());
    }

    /// Gives the exit code.
    fn signal(&mut self, signal: Signal) -> Option<i32> {
        let mut bot = self.bot.take()?;
        kill(Pid::from_raw(bot.id() as i32), signal).unwrap();
        bot.wait().unwrap().code()
    }

    fn crash(&mut self) {
        self.signal(Signal::SIGKILL);
    }

    fn send(&self, message: Value) -> i64 {
        self.api.push("message", message)
    }

    fn say(&self, text: &str) -> i64 {
        self.send(message(USER, USER, text))
    }

    /// The reply to a private message.
    #[track_caller]
    fn talk(&self, text: &str) -> String {
        self.api.text_for(self.say(text))
    }

    /// Waits until all that was sent has been dealt with, and nothing is owed.
    #[track_caller]
    fn settle(&self) {
        self.api.drained();
        eventually("nothing is owed", || {
            let ledger = self.ledger();
            let is_idle = |it: &Value| it["job"].is_null() && it["next"].is_null();
            ledger["outbox"] == json!([])
                && ledger["conversations"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(is_idle)
        });
    }

    fn ledger(&self) -> Value {
        serde_json::from_str(&self.scratch.read("../state/telegram/4242.json")).unwrap_or_default()
    }

    fn log(&self) -> String {
        self.scratch.read("../log")
    }

    #[track_caller]
    fn logs(&self, part: &str) {
        eventually(part, || self.log().contains(part));
    }

    /// Waits for the command of [`waiting`], and gives its process.
    #[track_caller]
    fn pid(&self) -> String {
        eventually("the command runs", || {
            self.scratch.read("pid").ends_with('\n')
        });
        self.scratch.read("pid")
    }

    /// The status of each run, oldest first.
    fn runs(&self) -> Vec<Value> {
        let listed = self.scratch.run(&self.model, &["runs", "--json"]);
        let mut statuses = crate::run::column(&listed, "runs", "status");
        statuses.reverse();
        statuses
    }

    fn last_request(&self) -> String {
        self.model.requests().last().unwrap().text()
    }
}

impl Drop for Stage {
    /// No test may leave the token in the log, in the state folder or with the model.
    fn drop(&mut self) {
        self.signal(Signal::SIGTERM);
        if std::thread::panicking() {
            let _ = std::io::stderr().write_all(self.log().as_bytes());
            return;
        }
        let files = ignore::WalkBuilder::new(self.scratch.outside(""))
            .standard_filters(false)
            .build();
        let mut texts = Vec::from_iter(
            files
                .flatten()
                // A killed command may leave a named pipe, which would never open.
                .filter(|it| it.path().is_file())
                .filter_map(|it| fs::read_to_string(it.path()).ok()),
        );
        texts.extend(self.model.requests().iter().map(|it| it.text()));
        texts.extend(self.api.texts());
        for text in texts {
            assert!(!text.contains(SECRET), "the token is in {text}");
        }
    }
}
