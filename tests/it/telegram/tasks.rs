//! Questions, answers, replacement and running side by side.

use super::*;

#[test]
fn scenario_07_a_missing_fact_is_one_question_in_the_chat_and_holds_nothing() {
    let calls = [
        ("shell", json!({"command": "sleep 600 & echo $! > pid"})),
        ("ask", json!({"question": "Which environment?"})),
        ("ask", json!({"question": "And which region?"})),
    ];
    let stage = Stage::started(&["--max-runs", "1"], [Response::calls(calls), done()]);
    assert_eq!(stage.talk("deploy"), "Which environment?");
    assert!(!is_running(&stage.pid()));
    stage
        .api
        .reply_to(stage.send(message(OTHER, OTHER, "hello")));
    assert_eq!(stage.api.texts(), ["Which environment?", "done"]);
    assert_eq!(stage.runs(), ["needs_input", "answered"]);
}

#[test]
fn scenario_08_an_answer_in_the_chat_resumes_the_task_once_without_repeating_effects() {
    let service = service();
    let order = || post(&service, "x");
    let stage = Stage::started(
        &["--network", "--check", "true"],
        [order(), ask("Which?"), order(), done()],
    );
    assert_eq!(stage.talk("order it"), "Which?");
    stage.settle();
    // Telegram gives the answer again and again.
    stage.api.state().ignores_offsets = true;
    assert_eq!(stage.talk("staging"), "done");
    stage.api.state().ignores_offsets = false;
    stage.settle();
    assert_eq!(stage.last_request().matches("staging").count(), 1);
    assert_has(&results(&stage.model)[2], "refused");
    assert_eq!(service.requests().len(), 1);
    assert_eq!(stage.api.texts(), ["Which?", "done"]);
    assert_eq!(stage.runs(), ["verified"]);
}

#[test]
fn only_the_same_person_in_the_same_chat_and_topic_answers() {
    let stage = Stage::started(&[], [ask("Which?"), done()]);
    let question = stage
        .api
        .reply_to(stage.send(in_topic(5, USER, "/ask deploy")));
    assert_eq!(question["message_thread_id"], 5);
    assert_eq!(
        question["reply_markup"],
        json!({"force_reply": true, "selective": true})
    );
    stage.send(in_topic(5, OTHER, "a remark of another"));
    stage.send(in_topic(6, USER, "a remark elsewhere"));
    for own_task in [
        in_topic(5, OTHER, "/ask a"),
        in_topic(6, USER, "/ask b"),
        message(USER, USER, "c"),
    ] {
        stage.api.reply_to(stage.send(own_task));
        assert!(!stage.last_request().contains("deploy"));
    }
    assert_eq!(
        stage.api.text_for(stage.send(in_topic(5, USER, "staging"))),
        "done"
    );
    assert!(stage.last_request().contains("deploy") && stage.last_request().contains("staging"));
    stage.send(in_topic(5, USER, "a later remark"));
    stage.settle();
    assert_eq!(stage.runs(), ["answered"; 4]);
    assert!(
        stage
            .model
            .requests()
            .iter()
            .all(|it| !it.text().contains("remark"))
    );
}

#[test]
fn a_new_task_fences_the_old_one_and_inherits_its_doubts() {
    let slow = Server::script([Response::status(201, "{}").then_stall()]);
    let order = || Response::shell(format!("echo $$ > pid; curl -s -d x {}", slow.url()));
    let stage = Stage::started(&["--network"], [order(), order(), done()]);
    stage.say("the old task");
    slow.wait_for(1);
    let old = stage.pid();
    let reply = stage.talk("the new task");
    stage.settle();
    assert!(!is_running(&old));
    assert_eq!(stage.api.texts(), [reply]);
    assert_has(&results(&stage.model)[1], "refused");
    assert_eq!(slow.requests().len(), 1);
    assert_eq!(
        (stage.runs().len(), &stage.runs()[0]),
        (2, &json!("interrupted"))
    );
}

#[test]
fn stop_ends_a_command_or_a_question_for_good() {
    let mut stage = Stage::started(&[], [waiting(), ask("Which?"), done()]);
    stage.say("work");
    let pid = stage.pid();
    stage.send(message(OTHER, OTHER, "/stop"));
    stage.api.drained();
    assert!(is_running(&pid));
    assert_has(&stage.talk("/stop"), "Stopped");
    stage.settle();
    assert!(!is_running(&pid));
    stage.crash();
    stage.start(&[]);
    assert_eq!(stage.talk("ask me"), "Which?");
    assert_has(&stage.talk("/cancel"), "Stopped");
    assert_eq!(stage.talk("no answer"), "done");
    assert_eq!(stage.runs(), ["interrupted", "needs_input", "answered"]);
}

#[test]
fn a_question_that_was_never_seen_is_withdrawn_by_the_next_message() {
    let stage = Stage::started(&[], [ask("Which?"), done()]);
    stage.api.fail("sendMessage", [Fault::Flood(600)]);
    stage.say("one task");
    stage.logs("has to wait");
    stage.say("another task");
    eventually("its reply is owed", || {
        stage.ledger()["outbox"][0]["parts"] == json!(["done"])
    });
    assert_eq!(stage.runs(), ["needs_input", "answered"]);
    assert_eq!(stage.ledger()["outbox"].as_array().unwrap().len(), 1);
    // The pause that Telegram asked for outlasts the question.
    assert_eq!(stage.api.calls("sendMessage").len(), 1);
}

#[test]
fn a_bound_is_an_offer_to_go_on_in_a_private_chat() {
    let flags = ["--max-turns", "1", "--check", "test -e a"];
    let stage = Stage::started(&flags, [write("a", ""), done()]);
    let offer = stage.talk("make it");
    for part in ["--max-turns", "Still open", "Write back"] {
        assert_has(&offer, part);
    }
    assert_eq!(stage.talk("go on"), "done");
    assert_eq!(stage.runs(), ["verified"]);
}

#[test]
fn a_slow_chat_holds_up_no_other_and_takes_at_most_half_of_the_runs() {
    let mut stage = Stage::of(Server::with(|request| match request.last_message() {
        told if told.ends_with("slow") => Response::shell("until test -e go; do sleep 0.02; done"),
        _ => done(),
    }));
    stage.start(&["--max-runs", "2"]);
    stage.send(message(GROUP, USER, "/ask slow"));
    stage.model.wait_for(1);
    stage.send(message(GROUP, OTHER, "/ask queued"));
    assert_eq!(stage.talk("quick"), "done");
    stage.say("slow");
    stage.model.wait_for(3);
    stage.send(message(OTHER, OTHER, "queued"));
    assert_has(&stage.talk("/help"), "/stop");
    assert_eq!(stage.log().matches(" starts\n").count(), 3);
    eventually("it shows as typing", || {
        !stage.api.calls("sendChatAction").is_empty()
    });
    stage.scratch.write("go", "");
    stage.settle();
    assert_eq!(stage.api.texts().len(), 6);
}
