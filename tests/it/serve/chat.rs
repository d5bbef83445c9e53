//! Conversations.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{Api, stall};
use crate::run::{ask, assert_has, done, write};
use crate::support::scratch::Scratch;
use crate::support::server::{Response, Server};

fn say(api: &Api, chat: &Value, message: &str) -> Value {
    let body = json!({"message": message, "chat_id": chat});
    api.post("/v1/chat", body).is(200).json()
}

#[test]
fn a_chat_keeps_its_conversation_through_questions_and_a_restart() {
    let scratch = Scratch::new();
    let model = Server::script([
        Response::text("hi Ada"),
        ask("Tea?"),
        Response::text("ok"),
        done(),
    ]);
    let api = Api::start(&scratch, &model, &[]);
    let first = say(&api, &Value::Null, "I am Ada");
    assert_eq!(first["result"]["answer"], "hi Ada");
    let chat = &first["chat_id"];
    let asked = say(&api, chat, "get me a drink");
    assert_eq!(asked["status"], "needs_input");
    assert_eq!(say(&api, chat, "coffee")["run_id"], asked["run_id"]);
    api.stop(Signal::SIGKILL);
    let api = Api::start(&scratch, &model, &[]);
    assert_eq!(say(&api, chat, "thanks")["chat_id"], *chat);
    for words in ["I am Ada", "hi Ada", "coffee", "thanks"] {
        assert_has(&model.requests()[3].text(), words);
    }
    let shown = api
        .get(&format!("/v1/chats/{}", chat.as_str().unwrap()))
        .json();
    let texts = [
        "I am Ada",
        "hi Ada",
        "get me a drink",
        "Tea?",
        "coffee",
        "ok",
        "thanks",
        "done",
    ];
    let roles = ["user", "assistant"].iter().cycle();
    let messages = roles
        .zip(texts)
        .map(|(role, text)| json!({"role": role, "text": text}));
    assert_eq!(shown["messages"], Value::from_iter(messages));
    say(&api, &Value::Null, "who am I?");
    assert!(!model.requests()[4].text().contains("Ada"));
}

#[test]
fn what_one_message_narrows_stays_narrow() {
    let (scratch, model) = (
        Scratch::new(),
        Server::script([done(), write("a", "1"), done()]),
    );
    let api = Api::start(&scratch, &model, &[]);
    let first = json!({"message": "look", "sandbox": "read-only", "check": ["true"]});
    let chat = api.post("/v1/chat", first).json()["chat_id"].take();
    let second = say(&api, &chat, "write");
    assert_eq!(second["status"], "blocked");
    assert_eq!(second["result"]["criteria"], json!([]));
    assert_eq!(scratch.read("a"), "");
}

#[test]
fn a_chat_takes_one_message_at_a_time() {
    let (scratch, model) = (Scratch::new(), Server::script([stall()]));
    let api = Api::start(&scratch, &model, &[]);
    let chat = api
        .post("/v1/chat?wait=0", json!({"message": "one"}))
        .is(202)
        .json();
    let second = json!({"message": "two", "chat_id": chat["chat_id"]});
    api.post("/v1/chat", second).refuses(409, "is live");
}

#[test]
fn a_message_that_is_sent_again_under_its_key_is_heard_once() {
    let scratch = Scratch::new();
    let model = Server::script([ask("First?"), ask("Second?"), done()]);
    let api = Api::start(&scratch, &model, &[]);
    let send = |body: &Value| {
        api.send("POST /v1/chat", &["Idempotency-Key: k"], body)
            .json()
    };
    let opening = json!({"message": "start"});
    let first = send(&opening);
    assert_eq!(send(&opening), first);
    let answer = json!({"message": "yes", "chat_id": first["chat_id"]});
    for _ in 0..2 {
        assert_eq!(send(&answer)["result"]["question"], "Second?");
    }
    assert_eq!(model.requests().len(), 2);
}
