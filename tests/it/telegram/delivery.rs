//! How a reply gets to the chat.

use super::*;
use crate::run::tunnels::{tunnel, with_tunnel_to};

#[test]
fn scenario_11_a_chat_gets_a_created_url_and_none_that_a_command_printed() {
    let site = Server::script([Response::status(200, "{}")]);
    let text = format!(
        "See {} or https://printed.example/x for https://given.example",
        site.url()
    );
    let mut stage = Stage::new([
        Response::shell("echo https://printed.example/x"),
        tunnel("localhost:3000"),
        ask(&text),
        Response::text(&text),
    ]);
    stage.scratch = with_tunnel_to(&site.url());
    stage.start(&["--network"]);
    let safe = text.replace("https://printed.example/x", "[URL withheld: no receipt]");
    for said in ["share https://given.example/", "yes"] {
        let reply = stage.api.reply_to(stage.say(said));
        assert_eq!(
            (&reply["text"], &reply["entities"]),
            (&json!(safe), &json!([]))
        );
        assert_eq!(reply["link_preview_options"]["is_disabled"], true);
    }
    assert_eq!(stage.runs(), ["verified"]);
}

#[test]
fn the_models_text_stays_text() {
    let text = "😀 <b>a & b</b> *c_ `d [e](bare.example/x) /stop @all";
    let stage = Stage::started(&[], [Response::text(format!("{text}\u{202e}"))]);
    let reply = stage.api.reply_to(stage.say("hello"));
    assert_eq!(reply["text"], format!("{text}\\u{{202e}}"));
    let units = Vec::from_iter(reply["text"].as_str().unwrap().encode_utf16());
    let covered = |entity: &Value| {
        let [offset, length] = ["offset", "length"].map(|it| entity[it].as_u64().unwrap() as usize);
        String::from_utf16(&units[offset..offset + length]).unwrap()
    };
    let code = Vec::from_iter(reply["entities"].as_array().unwrap().iter().map(covered));
    assert_eq!(
        code,
        ["b</b", "e](bare.example/x", "/stop", "@all\\u{202e}"]
    );
}

#[test]
fn a_long_answer_is_split_between_paragraphs_and_within_the_limits() {
    let paragraphs = ["a", "b", "c"].map(|word| format!("{word} line\n").repeat(250) + "end");
    let answer = [
        &paragraphs.join("\n\n"),
        &"😀".repeat(2_049),
        &"x.py ".repeat(150),
    ];
    let stage = Stage::started(&[], answer.map(Response::text));
    for task in ["paragraphs", "wide characters", "file names"] {
        stage.talk(task);
        stage.settle();
    }
    let texts = stage.api.texts();
    assert_eq!(
        texts[..2],
        [paragraphs[..2].join("\n\n"), paragraphs[2].clone()]
    );
    assert_eq!(texts[2..4], ["😀".repeat(2_048), "😀".into()]);
    assert_eq!(texts[4..].join(" "), answer[2].trim());
}

/// The Bot API holds the bot to the pause.
#[test]
fn retry_after_is_kept_across_a_restart_and_holds_up_no_other_chat() {
    let mut stage = Stage::started(&[], [done()]);
    stage
        .api
        .fail("sendMessage", [Fault::Flood(2), Fault::Flood(600)]);
    stage.say("hello");
    let waits = |stage: &Stage, tries: u32| stage.ledger()["outbox"][0]["tries"] == tries;
    eventually("the pause is on disk", || {
        waits(&stage, 1) || waits(&stage, 2)
    });
    stage.signal(Signal::SIGTERM);
    stage.start(&[]);
    eventually("it is tried again", || waits(&stage, 2));
    stage
        .api
        .reply_to(stage.send(message(OTHER, OTHER, "hello")));
    assert_eq!(stage.api.texts().len(), 1);
}

#[test]
fn each_part_is_sent_again_only_when_it_surely_did_not_arrive() {
    let parts = ["a", "b", "c", "d"].map(|it| it.repeat(3_000));
    let stage = Stage::started(&[], [Response::text(parts.join("\n"))]);
    let faults = [
        Fault::Flood(1),
        Fault::After(Response::hang_up()),
        Fault::After(error(502, "Bad Gateway")),
        Fault::After(Response::raw("text/html", "<html>")),
    ];
    stage.api.fail("sendMessage", faults);
    stage.say("hello");
    stage.settle();
    assert_eq!(stage.api.texts(), parts);
    assert_eq!(stage.log().matches("is not sent again").count(), 3);
    stage.logs("omnius runs 2");
}

#[test]
fn a_person_who_blocked_the_bot_is_not_tried_again() {
    let stage = Stage::started(&[], [Response::text("word ".repeat(2_000))]);
    let blocked = error(403, "Forbidden: bot was blocked by the user");
    stage.api.fail("sendMessage", [Fault::Instead(blocked)]);
    stage.say("hello");
    stage.settle();
    assert_eq!(stage.api.calls("sendMessage").len(), 1);
    stage.logs("blocked by the user");
}

#[test]
fn a_reply_that_gets_no_connection_is_kept_until_it_does() {
    let mut stage = Stage::started(&[], [waiting(), Response::text("kept")]);
    let task = stage.say("work");
    stage.pid();
    stage.api = BotApi::new();
    stage.scratch.write("go", "");
    stage.logs("has to wait (cannot connect");
    stage.signal(Signal::SIGTERM);
    // The new server must know the chat.
    stage
        .api
        .push("edited_message", message(USER, USER, "work"));
    stage.start(&[]);
    assert_has(&stage.api.text_for(task), "kept");
}
