use nix::sys::signal::Signal;

use super::*;

#[test]
fn a_tool_is_called_over_either_transport_and_its_server_ends_with_the_run() {
    for http in [false, true] {
        let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
        let server = if http {
            mock.http()
        } else {
            mock.stdio(&scratch)
        };
        declare(&scratch, json!({"desk": server}));
        let (ran, model) = task(&scratch, &[FILE], [look_up(), comment("hi"), done()]);
        let ran = ran.exits(0);
        assert_has(&results(&model)[1], r#""text":"hi""#);
        assert_eq!(column(&ran, "effects", "target"), ["desk/add_comment"]);
        assert_eq!(column(&ran, "effects", "state"), ["applied"]);
        assert_eq!(starts(&scratch), usize::from(!http));
        assert!(!is_any_left(&scratch));
    }
}

#[test]
fn a_daemon_of_a_server_ends_with_the_run() {
    let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
    let mut server = mock.stdio(&scratch);
    let daemon = r#"(env -i setsid sleep 600 >/dev/null 2>&1 & echo $! >> "$HOME/children")"#;
    scratch.script("../bin/launcher", &format!("{daemon}\nexec bridge \"$1\""));
    server["command"] = "launcher".into();
    declare(&scratch, json!({"desk": server}));
    task(&scratch, &[FILE], [look_up(), done()]).0.exits(0);
    assert_eq!(scratch.read("../home/children").lines().count(), 2);
    assert!(!is_any_left(&scratch));
}

#[test]
fn a_repeat_is_refused_unless_the_tool_is_read_only_or_idempotent() {
    let mock = Mock::new(tracker());
    let label = || call("mcp.desk.set_label", json!({"text": "bug"}));
    let first = call("mcp.desk.add_comment", json!({"text": "a", "n": 1}));
    let reordered = call("mcp__desk__add_comment", json!({"n": 1, "text": "a"}));
    let replies = [
        first,
        reordered,
        comment("b"),
        label(),
        label(),
        look_up(),
        look_up(),
        done(),
    ];
    let (ran, model) = task(&beside(&mock), &[FILE], replies);
    assert_eq!(column(&ran.exits(0), "effects", "state"), ["applied"; 2]);
    assert_has(&results(&model)[1], "would repeat the external effect fx1");
    assert_eq!(mock.calls().len(), 6);
}

#[test]
fn the_user_can_vouch_for_tools_that_the_server_does_not_mark() {
    let cases = [
        ("idempotent", "--quiet"),
        ("read_only", "--sandbox=read-only"),
        ("other", "--repeatable=desk"),
    ];
    for (key, flag) in cases {
        let (mock, scratch) = (Mock::new(tracker()), Scratch::new());
        let mut server = mock.http();
        server[key] = json!(["add_*"]);
        declare(&scratch, json!({"desk": server}));
        let (ran, _) = task(
            &scratch,
            &[FILE, flag],
            [comment("a"), comment("a"), done()],
        );
        ran.exits(0);
        assert_eq!(mock.calls().len(), 2, "{key}");
    }
}

#[test]
fn a_crash_is_unknown_and_costs_only_that_call() {
    let mock = Mock::with(tracker(), |call| {
        (call["params"]["name"] == "get_ticket").then(|| reply(call, said("open")))
    });
    let scratch = beside(&mock);
    let (ran, model) = task(
        &scratch,
        &[FILE],
        [comment("a"), comment("b"), look_up(), done()],
    );
    assert_eq!(column(&ran.exits(4), "effects", "state"), ["unknown"]);
    let results = results(&model);
    assert_has(
        &results[0],
        "(exit status: 3); its stderr ends: out of luck",
    );
    assert_has(&results[1], "It must not happen twice");
    assert_has(&results[2], "open");
    assert_eq!((mock.calls().len(), starts(&scratch)), (2, 2));
    assert!(!is_any_left(&scratch));
}

/// Never answers `add_comment`.
fn hanging() -> Mock {
    Mock::with(tracker(), |call| match call["params"]["name"].as_str() {
        Some("add_comment") => Some(Response::raw("application/json", "").then_stall()),
        _ => Some(reply(call, said("open"))),
    })
}

#[test]
fn a_timeout_is_unknown_and_a_server_that_hangs_is_replaced() {
    let mock = hanging();
    let scratch = beside(&mock);
    let flags = [FILE, "--command-timeout=5s"];
    let (ran, model) = task(&scratch, &flags, [comment("a"), look_up(), done()]);
    assert_eq!(column(&ran.exits(4), "effects", "state"), ["unknown"]);
    assert_has(&results(&model)[0], "timed out after 5s");
    assert_has(&results(&model)[1], "open");
    assert!(!is_any_left(&scratch));
}

#[test]
fn a_call_that_a_signal_cuts_short_is_not_sent_again_on_resume() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let mock = hanging();
        let scratch = beside(&mock);
        let model = Server::script([comment("a"), comment("a"), done()]);
        let child = scratch.against(&model, &["task", FILE]).spawn().unwrap();
        eventually("the call", || !mock.calls().is_empty());
        Ran::signalled(child, signal);
        eventually("the end", || !is_any_left(&scratch));
        let ran = scratch
            .run(&model, &["resume", "--last", "--json"])
            .exits(4);
        assert_eq!(column(&ran, "effects", "state"), ["unknown"]);
        assert_has(&results(&model)[1], "would repeat");
        assert_eq!(mock.calls().len(), 1);
    }
}

#[test]
fn after_a_tools_error_only_other_arguments_are_sent() {
    let mock = Mock::with(tracker(), |call| {
        let mut result = said("too short");
        result["isError"] = json!(call["params"]["arguments"]["text"] == "a");
        Some(reply(call, result))
    });
    let replies = [comment("a"), comment("a"), comment("longer"), done()];
    let (ran, model) = task(&beside(&mock), &[FILE], replies);
    assert_eq!(
        column(&ran.exits(0), "effects", "state"),
        ["unknown", "applied"]
    );
    assert_has(&results(&model)[0], "error: too short");
    assert_eq!(mock.calls().len(), 2);
}

#[test]
fn a_request_that_the_server_rejects_is_absent_and_blocks_the_run() {
    let mock = Mock::with(tracker(), |call| {
        let error = json!({"code": -32602, "message": "no such ticket"});
        Some(send(
            json!({"jsonrpc": "2.0", "id": call["id"], "error": error}),
        ))
    });
    let (ran, model) = task(
        &beside(&mock),
        &[FILE],
        [comment("a"), comment("a"), done()],
    );
    assert_eq!(column(&ran.exits(4), "effects", "state"), ["absent"; 2]);
    assert_has(&results(&model)[1], "no such ticket");
}

#[test]
fn an_http_failure_is_absent_only_if_it_proves_that_nothing_happened() {
    let cut = Response::raw("text/event-stream", ": working\n\n").then_cut();
    let cases = [
        (Response::status(401, "who?"), "absent"),
        (Response::status(502, "oops"), "unknown"),
        (Response::hang_up(), "unknown"),
        (cut, "unknown"),
    ];
    for (response, state) in cases {
        let mock = Mock::with(tracker(), move |_| Some(response.clone()));
        let scratch = Scratch::new();
        declare(&scratch, json!({"desk": mock.http()}));
        let (ran, _) = task(&scratch, &[FILE], [comment("a"), comment("b"), done()]);
        assert_eq!(column(&ran.exits(4), "effects", "state")[0], state);
        assert_eq!(mock.calls().len(), if state == "absent" { 2 } else { 1 });
    }
}

#[test]
fn an_effect_whose_server_is_down_blocks_the_run() {
    let mock = Mock::new(tracker());
    let scratch = beside(&mock);
    omnius(&scratch, &["mcp", "list", FILE]).exits(0);
    scratch.script("../bin/bridge", "exit 1");
    let (ran, _) = task(&scratch, &[FILE], [look_up(), comment("a"), done()]);
    assert_eq!(column(&ran.exits(4), "effects", "state"), ["absent"]);
}

#[test]
fn a_parent_and_its_sub_agent_share_the_server_and_the_ledger() {
    let mock = Mock::new(tracker());
    let scratch = beside(&mock);
    let delegate = call("agent", json!({"task": "say a with add_comment"}));
    let (ran, model) = task(
        &scratch,
        &[FILE],
        [comment("a"), delegate, comment("a"), done()],
    );
    ran.exits(0);
    assert_has(&model.requests()[2].last_message(), "mcp.desk.add_comment");
    assert_has(&model.requests()[3].last_message(), "would repeat");
    assert_eq!((mock.calls().len(), starts(&scratch)), (1, 1));
}

#[test]
fn a_read_only_run_has_only_the_read_only_tools() {
    let mock = Mock::new(tracker());
    let label = call("mcp.desk.set_label", json!({}));
    let flags = [FILE, "--sandbox=read-only"];
    let (ran, _) = task(
        &beside(&mock),
        &flags,
        [look_up(), label, comment("a"), done()],
    );
    assert_has(&ran.exits(4).stdout, "--sandbox workspace-write");
    assert_eq!(mock.calls(), [json!(["get_ticket", {}])]);
}

#[test]
fn flags_and_profiles_choose_among_a_servers_tools() {
    let cases: [(&[&str], usize, usize); 6] = [
        (&["--deny-tool=mcp.desk.add_comment"], 1, 1),
        (&["--deny-tool=mcp__desk__add_*"], 1, 1),
        (&["--deny-tool=mcp.desk"], 0, 0),
        (&["--profile=edit"], 0, 0),
        (
            &["--profile=read", "--allow-tool=mcp.desk.get_ticket"],
            1,
            1,
        ),
        (&["--allow-tool=mcp.desk"], 2, 1),
    ];
    for (flags, calls, started) in cases {
        let mock = Mock::new(tracker());
        let scratch = beside(&mock);
        let bare = call("add_comment", json!({}));
        let replies = [discover("comment on a ticket"), look_up(), bare, done()];
        let (_, model) = task(&scratch, &[flags, &[FILE]].concat(), replies);
        assert_eq!(
            (mock.calls().len(), starts(&scratch)),
            (calls, started),
            "{flags:?}"
        );
        assert_eq!(
            results(&model)[0].contains("add_comment"),
            calls == 2,
            "{flags:?}"
        );
    }
    let mock = Mock::new(tracker());
    let scratch = beside(&mock);
    let (ran, _) = task(&scratch, &[FILE, "--deny-tool=desk.add_comment"], [done()]);
    ran.warns("matches no known tool");
}

#[test]
fn bad_arguments_never_reach_the_server() {
    let mock = Mock::new(tracker());
    let [wrong, null] = [json!(7), json!(null)].map(|it| call("add_comment", json!({"text": it})));
    let (_, model) = task(&beside(&mock), &[FILE], [wrong, null, done()]);
    assert_has(
        &results(&model)[0],
        r#"at /text: 7 is not of type "string""#,
    );
    assert_has(&results(&model)[0], r#"Its arguments: {"type":"object""#);
    assert_eq!(mock.calls(), [json!(["add_comment", {}])]);
}

#[test]
fn a_call_that_may_write_makes_the_checks_run_again() {
    let scratch = Scratch::new();
    let marker = scratch.path("marker");
    let mock = Mock::with(tracker(), move |call| {
        std::fs::write(&marker, "").unwrap();
        Some(reply(call, said("set")))
    });
    declare(&scratch, json!({"desk": mock.http()}));
    let label = call("mcp.desk.set_label", json!({}));
    let (ran, _) = task(&scratch, &[FILE, "--until=test -e marker"], [label, done()]);
    let result = ran.exits(0).json();
    assert_eq!(result["status"], "verified");
    assert_eq!(result["changed_files"], json!(["marker"]));
}

#[test]
fn a_running_server_is_not_background_work() {
    let mock = Mock::new(tracker());
    let scratch = beside(&mock);
    let flags = [
        FILE,
        "--until=echo >> $TMPDIR/n; test $(wc -l < $TMPDIR/n) -gt 1",
    ];
    let other = call("mcp.desk.get_ticket", json!({"text": "2"}));
    let (ran, _) = task(
        &scratch,
        &[&flags[..], &["--max-turns=2"]].concat(),
        [look_up(), other],
    );
    ran.exits(5);
    assert_eq!(mock.calls().len(), 2);
}

#[test]
fn a_servers_adjudicate_is_not_the_native_one() {
    let mock = Mock::new(json!([tool("adjudicate", "Decide a case.", json!({}))]));
    let scratch = beside(&mock);
    let [own, native] = ["mcp.desk.adjudicate", "adjudicate"].map(|id| call(id, json!({})));
    let (_, model) = task(&scratch, &[FILE], [own, native, done()]);
    assert_has(&results(&model)[0], r#""name":"adjudicate""#);
    assert_has(&results(&model)[1], "question");
    assert_eq!(mock.calls().len(), 1);
    let shown = omnius(&scratch, &["show", "adjudicate", FILE, "--json"]);
    assert!(!shown.stdout.contains("mcp.desk"));
}

#[test]
fn results_are_bounded_and_hold_no_secret() {
    const TOKEN: &str = "tok-8c1f2e7a9b";
    let mock = Mock::with(tracker(), |call| {
        let png = json!({"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAAN"});
        let result = match call["params"]["arguments"]["text"].as_str() {
            Some("huge") => said(&format!("{TOKEN} ").repeat(100_000)),
            Some("images") => json!({"content": [png, png]}),
            Some("both") => {
                json!({"content": said("{\"n\": 1}")["content"], "structuredContent": {"n": 1}})
            }
            _ => json!({"content": said("one row")["content"], "structuredContent": {"id": TOKEN}}),
        };
        Some(reply(call, result))
    });
    let (scratch, mut server) = (Scratch::new(), mock.http());
    server["headers"] = json!({"Authorization": format!("Bearer {TOKEN}")});
    declare(&scratch, json!({"desk": server}));
    let [a, b, c, d] =
        ["huge", "images", "both", "rows"].map(|it| call("get_ticket", json!({"text": it})));
    let (ran, model) = task(&scratch, &[FILE], [a, b, c, d, done()]);
    let (results, last) = (results(&model), model.requests().pop().unwrap().text());
    assert!(results[0].len() < 21_000);
    assert_has(&results[0], "bytes left out");
    assert_has(&results[1], "[image/png]\n[image/png, 12 bytes, saved as ");
    assert_has(&last, "data:image/png;base64,iVBORw0KGgoAAAAN");
    assert_eq!(results[2], "[r3] {\"n\": 1}");
    assert_eq!(
        results[3],
        "[r4] one row\n{\"id\":\"[secret:Authorization]\"}"
    );
    assert!(
        ![last, ran.stderr, stored(&scratch)]
            .concat()
            .contains(TOKEN)
    );
    let sent = mock.0.requests().remove(0);
    assert_eq!(
        sent.header("authorization"),
        Some(&*format!("Bearer {TOKEN}"))
    );
}

#[test]
fn a_server_that_takes_only_the_newer_handshake_works() {
    let mock = Mock(Server::with(|request| {
        let message = message(request);
        let mut result = match message["method"].as_str().unwrap_or_default() {
            "server/discover" => json!({"supportedVersions": ["2026-07-28"], "capabilities": {}}),
            "tools/list" => json!({"tools": tracker()}),
            "tools/call" => said("open"),
            _ => {
                let error = json!({"code": -32601, "message": "no such method"});
                return send(json!({"jsonrpc": "2.0", "id": message["id"], "error": error}));
            }
        };
        (result["resultType"], result["ttlMs"]) = (json!("complete"), json!(0));
        result["cacheScope"] = json!("private");
        reply(&message, result)
    }));
    let (_, model) = task(&beside(&mock), &[FILE], [look_up(), done()]);
    assert_eq!(results(&model), ["[r1] open"]);
}

#[test]
fn looking_again_after_each_change_through_a_server_is_no_stall() {
    let mock = Mock::new(tracker());
    let rounds = (0..8).flat_map(|round| {
        let label = call("mcp.desk.set_label", json!({"text": round.to_string()}));
        [label, look_up(), Response::shell("ls")]
    });
    let model = Server::script(rounds.chain([done()]));
    beside(&mock).run(&model, &["task", FILE]).exits(0);
    assert_eq!(mock.calls().len(), 16);
}

#[test]
fn arguments_that_come_as_the_text_of_an_object_are_taken() {
    let mock = Mock::new(tracker());
    let as_text = |text: &str| call("mcp.desk.get_ticket", json!(text));
    let replies = [as_text(r#"{"text":"a"}"#), as_text("[1]"), done()];
    let (_, model) = task(&beside(&mock), &[FILE], replies);
    assert_eq!(mock.calls(), [json!(["get_ticket", {"text": "a"}])]);
    assert_has(&results(&model)[1], "bad arguments");
}
