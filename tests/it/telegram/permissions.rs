//! What a chat's runs may do, and what a group gets to hear.

use super::*;

fn ask_in_group(stage: &Stage) {
    stage.send(message(GROUP, USER, "/ask do the task"));
    stage.settle();
}

#[test]
fn scenario_12_a_group_hears_nothing_of_incomplete_work() {
    let busy = || Response::shell("true");
    let failing = Response::status(401, json!({"error": {"message": "bad key"}}));
    for (flags, replies, end) in [
        (&["--check", "false"][..], [done(), done()], "paused"),
        (&["--max-turns", "1"], [busy(), done()], "paused"),
        (
            &[],
            [write("a", ""), Response::text("My reply already landed")],
            "blocked",
        ),
        (&[], [failing, done()], "provider_error"),
        (&["--check", " "], [done(), done()], "cannot start"),
    ] {
        let stage = Stage::started(flags, replies);
        ask_in_group(&stage);
        assert!(stage.api.calls("sendMessage").is_empty(), "{end}");
        stage.logs(&format!(" {end}: "));
    }
}

#[test]
fn scenario_12_a_group_hears_an_answer_that_the_host_accepted() {
    for (flags, status) in [(&["--check", "true"][..], "verified"), (&[], "answered")] {
        let stage = Stage::started(flags, [done()]);
        ask_in_group(&stage);
        assert_eq!(
            (stage.api.texts(), stage.runs()),
            (vec!["done".into()], vec![json!(status)])
        );
    }
}

#[test]
fn a_private_chat_hears_why_a_run_fell_short() {
    let failing = Response::status(401, json!({"error": {"message": "bad key"}}));
    let stage = Stage::started(&[], [failing, write("a", ""), done()]);
    assert_has(&stage.talk("make it"), "Not done");
    assert_has(&stage.talk("try now"), "Not verified");
    assert_eq!(stage.runs(), ["answered"]);
}

#[test]
fn a_group_changes_nothing_whatever_the_flags_say() {
    let service = service();
    let replies = [
        Response::shell("touch a ../home/b; echo $SOME_TOKEN | wc -c"),
        write("c", ""),
        post(&service, "x"),
        done(),
    ];
    let mut stage = Stage::new(replies);
    let port = service.url().rsplit(':').next().unwrap().to_owned();
    let wide = [
        "--sandbox",
        "none",
        "--network",
        "--add-dir",
        "../home",
        "--env",
        "SOME_TOKEN",
    ];
    let mut command = stage.command(&[&ALLOWED[..], &wide, &["--allow-port", &port]].concat());
    command.env("SOME_TOKEN", "a-value");
    stage.spawn(command);
    ask_in_group(&stage);
    assert!(results(&stage.model)[0].contains("\n1"));
    assert!(
        ["a", "../home/b", "c"]
            .iter()
            .all(|it| !stage.scratch.path(it).exists())
    );
    assert!(service.requests().is_empty());
}

#[test]
fn scenario_14_an_elevation_is_refused_at_once_and_adjudicate_is_absent_also_on_resume() {
    let elevated = || Response::call("shell", json!({"command": "true", "elevate": true}));
    let case = json!({"question": "q", "outcomes": ["a", "b"], "evidence": [{"id": "E1", "content": "c"}]});
    let mut stage = Stage::new([
        elevated(),
        ask("Which?"),
        ask("Sure?"),
        elevated(),
        Response::call("use", json!({"id": "tool.adjudicate", "arguments": case})),
        done(),
    ]);
    for program in ["../bin/sudo", "../bin/pkexec"] {
        stage
            .scratch
            .script(program, "touch \"$HOME/asked\"; exit 1");
    }
    let config = "allow_elevation = true\nallow_tool = ['shell', 'adjudicate']";
    stage
        .scratch
        .write("../home/.config/omnius/config.toml", config);
    stage.start(&["--allow-elevation", "--allow-tool", "adjudicate"]);
    assert_eq!(stage.talk("as root"), "Which?");
    let offered = stage.model.requests()[0].json()["tools"].to_string();
    assert!(
        offered.contains("shell")
            && !offered.contains("adjudicate")
            && !offered.contains("elevate")
    );

    let widen = [
        "resume",
        "--last",
        "this",
        "--allow-elevation",
        "--allow-tool",
        "adjudicate",
    ];
    stage.scratch.run(&stage.model, &widen).exits(3);
    let reply = stage.talk("yes");
    assert_has(&reply, "Not done");
    assert!(!reply.contains("call `blocked`"), "{reply}");
    let results = results(&stage.model);
    assert!(
        [0, 3, 4].iter().all(|at| results[*at].contains("refused")),
        "{results:?}"
    );
    assert!(!stage.scratch.outside("home/asked").exists());
}

/// That the token is in no file and no request is checked at the end of every test.
#[test]
fn the_token_reaches_no_command_even_when_it_is_passed_or_pasted() {
    let mut stage = Stage::new([Response::shell("env > seen"), done()]);
    let mut command = stage.command(&[&ALLOWED[..], &["--env", "OMNIUS_TELEGRAM_TOKEN"]].concat());
    command.env("OMNIUS_TELEGRAM_TOKEN", token() + "\r\n");
    stage.spawn(command);
    stage.api.fail("sendMessage", [Fault::Flood(600)]);
    stage.say(&format!("my token is {}", token()));
    stage.logs("has to wait");
    assert_has(&stage.scratch.read("seen"), "PATH=");
    assert_has(&stage.last_request(), "[secret:OMNIUS_TELEGRAM_TOKEN]");
}

#[test]
fn a_group_gets_its_answer_while_others_change_the_workspace() {
    let look = Response::shell("until test -e go; do sleep 0.02; done");
    let stage = Stage::started(&[], [look, done()]);
    let asked = stage.send(message(GROUP, USER, "/ask look"));
    stage.model.wait_for(1);
    stage.scratch.write("go", "");
    assert_eq!(stage.api.text_for(asked), "done");
}

#[test]
fn an_mcp_server_is_started_for_a_private_chat_and_never_for_a_group() {
    let call = || Response::call("use", json!({"id": "mcp.notes.add", "arguments": {}}));
    let mut stage = Stage::new([call(), done(), call(), done()]);
    stage
        .scratch
        .script("../bin/notes", "env > \"$HOME/started\"");
    let config = "[mcp.notes]\ncommand = 'notes'";
    stage
        .scratch
        .write("../home/.config/omnius/config.toml", config);
    stage.start(&["--allow-tool", "mcp.notes.*"]);
    ask_in_group(&stage);
    assert_has(&results(&stage.model)[0], "refused");
    assert!(!stage.scratch.outside("home/started").exists());
    stage.talk("add a note");
    assert_has(&stage.scratch.read("../home/started"), "PATH=");
}

#[test]
fn a_group_cannot_read_what_a_private_chat_said() {
    let look = Response::shell(r#"cd "$OMNIUS_STATE_DIR"; ls; grep -rh 'for your.*only' ."#);
    let stage = Stage::started(&[], [done(), look, done()]);
    stage.talk("for your eyes only");
    let history = stage.scratch.outside("state/history.jsonl");
    std::fs::write(history, "for your eyes only").unwrap();
    ask_in_group(&stage);
    let seen = &crate::run::results(&stage.model)[0];
    assert_has(seen, "\ntelegram\n");
    assert!(!seen.contains("eyes"), "{seen}");
}
