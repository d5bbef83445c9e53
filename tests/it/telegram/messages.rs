//! Which messages are heard, and what the commands do.

use super::*;

#[test]
fn strangers_get_nothing_and_the_operator_learns_their_ids() {
    let stage = Stage::started(&[], [done()]);
    for text in ["/start", "private words"] {
        stage.send(message(STRANGER, STRANGER, text));
    }
    stage.send(message(GROUP, STRANGER, "/ask private words"));
    stage.send(message(-77, USER, "/ask private words"));
    stage.settle();
    let log = stage.log();
    assert_eq!(
        log.matches("to allow: --allow-user 99\n").count(),
        2,
        "{log}"
    );
    assert_has(
        &log,
        "user 11 in chat -77 (\"Name\"); to allow: --allow-chat -77",
    );
    assert!(!(log + &stage.ledger().to_string()).contains("private words"));
    assert!(stage.api.texts().is_empty() && stage.api.calls("sendChatAction").is_empty());
    assert!(stage.model.requests().is_empty());
}

#[test]
fn an_open_chat_hears_every_member_but_only_there() {
    let mut stage = Stage::new([done()]);
    stage.spawn(stage.command(&["--open-chat", "-5,-6"]));
    stage.send(message(STRANGER, STRANGER, "hello"));
    let asked = stage.send(message(-6, STRANGER, "/ask hello"));
    assert_eq!(stage.api.reply_to(asked)["chat_id"], -6);
    stage.settle();
    assert_eq!(stage.api.texts(), ["done"]);
}

#[test]
fn edits_bots_channels_notices_and_chatter_start_nothing() {
    let stage = Stage::started(&[], [done()]);
    stage
        .api
        .push("edited_message", message(USER, USER, "edited"));
    let asked = || message(GROUP, USER, "/ask this");
    let person = message(GROUP, OTHER, "");
    for ignored in [
        with(
            asked(),
            json!({"from": {"id": USER, "is_bot": true, "first_name": "Bot"}}),
        ),
        with(asked(), json!({"sender_chat": {"id": GROUP}})),
        with(asked(), json!({"forward_origin": {"type": "hidden_user"}})),
        with(asked(), json!({"from": "of an unknown shape"})),
        with(asked(), json!({"text": null, "sticker": {}})),
        with(
            message(USER, USER, ""),
            json!({"text": null, "pinned_message": {}}),
        ),
        with(
            message(GROUP, USER, "I agree"),
            json!({"reply_to_message": person}),
        ),
        message(GROUP, USER, "lunch?"),
        message(GROUP, USER, "/ask@other_bot this"),
        message(GROUP, USER, "/weather"),
        message(GROUP, USER, "@helper_bot_two hello"),
        in_topic(5, USER, "in a topic that the bot opened"),
    ] {
        stage.send(ignored);
    }
    stage.settle();
    assert!(stage.api.texts().is_empty() && stage.model.requests().is_empty());
}

#[test]
fn a_group_asks_by_command_mention_or_reply() {
    let stage = Stage::started(&[], [done()]);
    // Outside a forum, a chain of replies has a thread ID that cannot be sent to.
    let reply = json!({"message_thread_id": 3, "reply_to_message": {"from": bot_api::me()}});
    for (asked, task) in [
        (message(GROUP, USER, "/ASK@helper_BOT\none"), "one"),
        (message(GROUP, USER, "@Helper_bot, two"), "two"),
        (
            message(GROUP, USER, "three, @helper_bot?"),
            "three, @helper_bot?",
        ),
        (with(message(GROUP, USER, "four"), reply), "four"),
    ] {
        assert_eq!(stage.api.text_for(stage.send(asked)), "done");
        let told = stage.model.requests().pop().unwrap().last_message();
        assert!(told.ends_with(&format!("Task: {task}")), "{told}");
    }
}

#[test]
fn commands_and_stickers_get_one_reply_and_no_run() {
    let stage = Stage::started(&[], [done()]);
    for (text, reply) in [
        ("/start payload", "/new"),
        ("/help@Helper_bot", "/stop"),
        ("/unknown", "/help"),
        ("/ask", "/help"),
        ("/cancel", "Nothing is running"),
        ("/new", "Starting over"),
    ] {
        assert_has(&stage.talk(text), reply);
        stage.settle();
    }
    let sticker = with(
        message(USER, USER, ""),
        json!({"text": null, "sticker": {}}),
    );
    assert_has(&stage.api.text_for(stage.send(sticker)), "only text");
    assert_has(
        &stage
            .api
            .text_for(stage.send(message(GROUP, USER, "/help"))),
        "/ask",
    );
    stage.send(message(GROUP, USER, "/stop"));
    stage.send(message(GROUP, USER, "/new"));
    stage.settle();
    assert!(stage.api.texts().len() == 8 && stage.model.requests().is_empty());

    for path in ["/tmp is full", "/etc/hosts"] {
        assert_eq!(stage.talk(path), "done");
        assert_has(&stage.last_request(), &format!("Task: {path}"));
    }
}

#[test]
fn a_conversation_is_one_persons_until_new_ends_it() {
    let stage = Stage::started(&[], [done()]);
    stage.talk("remember the walnut");
    stage.talk("and now?");
    assert_has(&stage.last_request(), "walnut");
    for elsewhere in [
        message(OTHER, OTHER, "hello"),
        message(GROUP, USER, "/ask hello"),
    ] {
        stage.api.reply_to(stage.send(elsewhere));
        assert!(!stage.last_request().contains("walnut"));
    }
    assert_eq!(stage.talk("/new the almond"), "done");
    assert!(stage.last_request().contains("almond") && !stage.last_request().contains("walnut"));
}

#[test]
fn messages_that_come_together_are_one_task() {
    let mut stage = Stage::new([done()]);
    stage.say("first half");
    let last = stage.say("second half");
    stage.start(&[]);
    stage.api.reply_to(last);
    stage.settle();
    assert_has(&stage.last_request(), r"Task: first half\n\nsecond half");
    assert_eq!(stage.api.texts(), ["done"]);
}

#[test]
fn an_update_with_a_lower_id_after_a_quiet_week_is_heard() {
    let mut stage = Stage::started(&[], [done()]);
    stage.talk("one");
    let no_offset = || stage.api.calls("getUpdates").last().unwrap()["offset"].is_null();
    stage.api.drained();
    eventually("a poll comes back empty", no_offset);
    stage.api.state().next_update = 500;
    stage.talk("two");
    stage.settle();
    stage.crash();
    stage.api.state().next_update = 30;
    stage.say("three");
    stage.start(&[]);
    stage.settle();
    assert_eq!(stage.api.texts().len(), 3);
}

#[test]
fn an_album_is_told_once_that_pictures_cannot_be_read() {
    let mut stage = Stage::new([done()]);
    let photo = json!({"text": null, "photo": [], "caption": "look", "media_group_id": "1"});
    for _ in 0..10 {
        stage.send(with(message(USER, USER, ""), photo.clone()));
    }
    stage.start(&[]);
    stage.settle();
    assert_eq!(stage.api.texts(), ["I can read only text."]);
}
