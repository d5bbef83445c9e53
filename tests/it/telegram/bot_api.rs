//! A Bot API on loopback, after <https://core.telegram.org/bots/api>. It refuses what the real one
//! refuses, and also what the real one would quietly drop or turn into markup.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::scratch::eventually;
use crate::support::server::{Received, Response, Server};

pub const BOT: i64 = 4242;
pub const SECRET: &str = "AAStandIn-secret_0123456789abcdefGHI";

pub fn token() -> String {
    format!("{BOT}:{SECRET}")
}

/// What becomes of a call.
#[derive(Clone)]
pub enum Fault {
    /// It is not carried out.
    Instead(Response),
    /// It is carried out, and this is the response.
    After(Response),
    /// A 429 with this `retry_after`, which the chat is then held to.
    Flood(u64),
}

#[derive(Default)]
pub struct State {
    pub next_update: i64,
    /// Those that have not been confirmed.
    pub updates: VecDeque<Value>,
    pub sent: Vec<Value>,
    /// The errors that the bot brought on itself.
    pub offences: Vec<String>,
    pub has_webhook: bool,
    /// Forgets each offset, as if the bot had died before it sent one.
    pub ignores_offsets: bool,
    pub polls: usize,
    faults: HashMap<&'static str, VecDeque<Fault>>,
    /// By their IDs, from 1, and without the bot's own.
    messages: Vec<Value>,
    held_until: HashMap<i64, Instant>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

pub struct BotApi {
    pub server: Server,
    shared: Arc<Shared>,
}

pub fn error(code: u16, description: &str) -> Response {
    let body = json!({"ok": false, "error_code": code, "description": description});
    Response::status(code, body)
}

fn ok(result: Value) -> Response {
    Response::status(200, json!({"ok": true, "result": result}))
}

pub fn me() -> Value {
    json!({"id": BOT, "is_bot": true, "first_name": "Helper", "username": "Helper_bot"})
}

impl BotApi {
    pub fn new() -> Self {
        let shared = Arc::new(Shared::default());
        shared.state.lock().unwrap().next_update = 700_000;
        let serving = Arc::clone(&shared);
        let server = Server::with(move |request| serving.respond(request));
        Self { server, shared }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }

    /// For the next calls of the method.
    pub fn fail(&self, method: &'static str, faults: impl IntoIterator<Item = Fault>) {
        let mut state = self.state();
        state.faults.entry(method).or_default().extend(faults);
    }

    /// Gives the message's ID. `kind` is the field of the update.
    pub fn push(&self, kind: &str, mut message: Value) -> i64 {
        let mut state = self.state();
        let id = state.messages.len() as i64 + 1;
        (message["message_id"], message["date"]) = (id.into(), 1_800_000_000.into());
        state.messages.push(message.clone());
        let update = json!({"update_id": state.next_update, kind: message});
        state.updates.push_back(update);
        state.next_update += 1;
        self.shared.changed.notify_all();
        id
    }

    /// The bodies of the calls of a method, whatever became of them.
    pub fn calls(&self, method: &str) -> Vec<Value> {
        let requests = self.server.requests().into_iter();
        let calls = requests.filter(|it| it.path.ends_with(method));
        calls.map(|it| it.json()).collect()
    }

    /// Waits until the bot has confirmed each update.
    #[track_caller]
    pub fn drained(&self) {
        eventually("all is confirmed", || self.state().updates.is_empty());
    }

    /// Waits for the first message in reply to this one.
    #[track_caller]
    pub fn reply_to(&self, message: i64) -> Value {
        let find = || {
            let replies = |it: &&Value| it["reply_parameters"]["message_id"] == message;
            self.state().sent.iter().find(replies).cloned()
        };
        eventually("a reply comes", || find().is_some());
        find().unwrap()
    }

    #[track_caller]
    pub fn text_for(&self, message: i64) -> String {
        self.reply_to(message)["text"].as_str().unwrap().into()
    }

    pub fn texts(&self) -> Vec<String> {
        let text = |sent: &Value| sent["text"].as_str().unwrap().to_owned();
        self.state().sent.iter().map(text).collect()
    }
}

impl Drop for BotApi {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.state().offences, [""; 0]);
        }
    }
}

impl Shared {
    fn respond(&self, request: &Received) -> Response {
        let Some((given, method)) =
            (request.path.strip_prefix("/bot")).and_then(|it| it.split_once('/'))
        else {
            return error(404, "Not Found");
        };
        if given != token() {
            return error(401, "Unauthorized");
        }
        let mut state = self.state.lock().unwrap();
        let body = request.json();
        let has_null = (body.as_object()).is_none_or(|it| it.values().any(Value::is_null));
        if request.header("content-type") != Some("application/json") || has_null {
            return state.offend(400, "Bad Request: can't parse JSON object");
        }
        let chat = body["chat_id"].as_i64().unwrap_or_default();
        let is_held = (state.held_until.get(&chat)).is_some_and(|until| Instant::now() < *until);
        if is_held && method == "sendMessage" {
            return state.offend(429, "Too Many Requests: retry_after has not passed");
        }
        let replacement = match state.faults.get_mut(method).and_then(VecDeque::pop_front) {
            Some(Fault::Instead(response)) => return response,
            Some(Fault::Flood(seconds)) => {
                let until = Instant::now() + Duration::from_secs(seconds);
                state.held_until.insert(chat, until);
                let description = format!("Too Many Requests: retry after {seconds}");
                let parameters = json!({"retry_after": seconds});
                let body = json!({"ok": false, "error_code": 429, "description": description, "parameters": parameters});
                return Response::status(429, body);
            }
            Some(Fault::After(response)) => Some(response),
            None => None,
        };
        let response = match method {
            "getMe" => ok(me()),
            "getUpdates" => self.poll(state, &body),
            "sendChatAction" if body["action"] == "typing" => match state.misaddressed(&body) {
                Some(fault) => state.offend(400, fault),
                None => ok(true.into()),
            },
            "sendMessage" => match state.misaddressed(&body).or_else(|| malformed(&body)) {
                Some(fault) => state.offend(400, fault),
                None => {
                    state.sent.push(body.clone());
                    let (id, chat) = (1_000_000 + state.sent.len(), json!({"id": chat}));
                    ok(json!({"message_id": id, "from": me(), "chat": chat, "text": body["text"]}))
                }
            },
            _ => state.offend(404, "Not Found"),
        };
        replacement.unwrap_or(response)
    }

    fn poll(&self, mut state: MutexGuard<'_, State>, body: &Value) -> Response {
        if state.has_webhook {
            return error(
                409,
                "Conflict: can't use getUpdates method while webhook is active",
            );
        }
        let offset = body["offset"].as_i64().filter(|_| !state.ignores_offsets);
        let is_due = |update: &Value| update["update_id"].as_i64() >= offset;
        state.updates.retain(is_due);
        state.polls += 1;
        let mine = state.polls;
        self.changed.notify_all();
        // The real one may answer early too.
        let wait = Duration::from_secs(body["timeout"].as_u64().unwrap_or(0).min(1));
        let idle = |state: &mut State| state.updates.is_empty() && state.polls == mine;
        let state = (self.changed.wait_timeout_while(state, wait, idle).unwrap()).0;
        if state.polls != mine {
            return error(409, "Conflict: terminated by other getUpdates request");
        }
        let limit = body["limit"].as_u64().unwrap_or(100) as usize;
        ok(state.updates.iter().take(limit).cloned().collect())
    }
}

impl State {
    fn offend(&mut self, code: u16, description: &str) -> Response {
        self.offences.push(description.into());
        error(code, description)
    }

    fn misaddressed(&self, body: &Value) -> Option<&'static str> {
        let mut in_chat = (self.messages.iter()).filter(|it| it["chat"]["id"] == body["chat_id"]);
        let topic = |message: &Value| match message["is_topic_message"] == true {
            true => message["message_thread_id"].clone(),
            false => Value::Null,
        };
        let is_here = |it: &Value| topic(it) == body["message_thread_id"];
        let replied = &body["reply_parameters"]["message_id"];
        if in_chat.clone().next().is_none() {
            Some("Bad Request: chat not found")
        } else if !in_chat.clone().any(is_here) {
            Some("Bad Request: message thread not found")
        } else if !replied.is_null()
            && !in_chat.any(|it| it["message_id"] == *replied && is_here(it))
        {
            Some("Bad Request: message to be replied not found")
        } else {
            None
        }
    }
}

fn malformed(body: &Value) -> Option<&'static str> {
    let text = body["text"].as_str().unwrap_or_default();
    let units = Vec::from_iter(text.encode_utf16());
    let entities = body["entities"].as_array().map_or(&[][..], Vec::as_slice);
    let covers_whole_characters = |entity: &Value| {
        let (offset, length) = (entity["offset"].as_u64()?, entity["length"].as_u64()?);
        let covered = units.get(offset as usize..(offset + length) as usize)?;
        String::from_utf16(covered).ok().filter(|it| !it.is_empty())
    };
    let markup = match body["parse_mode"].as_str() {
        None => "",
        Some("HTML") => "<>&",
        Some(_) => "_*[]()~`>#+-=|{}.!",
    };
    if text.trim().is_empty() {
        Some("Bad Request: message text is empty")
    } else if units.len() > 4_096 {
        Some("Bad Request: message is too long")
    } else if text.contains(|c| markup.contains(c))
        || entities.len() > 100
        || entities
            .iter()
            .any(|it| covers_whole_characters(it).is_none())
    {
        Some("Bad Request: can't parse entities")
    } else {
        None
    }
}
