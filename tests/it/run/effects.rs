//! An external effect happens once, and an honest repeat stays possible.

use super::*;

const NET: &[&str] = &["--network"];

fn bodies(service: &Server) -> Vec<String> {
    service.requests().iter().map(|r| r.text()).collect()
}

#[test]
fn scenario_04_the_same_effect_in_other_words_is_refused_with_its_receipt() {
    let (scratch, service) = (Scratch::new(), service());
    scratch.write("body.json", "{\"b\": 2,\n \"a\": 1}\n");
    let url = format!("{}/orders", service.url());
    let commands = [
        format!(r#"curl -s -X POST {url} -d '{{"a":1,"b":2}}'"#),
        format!(r#"cd . && timeout 9 env A=1 curl --data '{{"b":2,"a":1}}' --silent {url} | cat"#),
        format!("sh -c 'curl {url} --json @body.json'"),
        format!(
            "URL={}; curl -d \"$(cat body.json)\" $URL",
            url.replace("127.0.0.1", "localhost")
        ),
    ];
    let [a, b, c, d] = commands.map(Response::shell);
    let (ran, model) = task(&scratch, NET, [a, b, c, d, done()]);
    let ran = ran.exits(0).warns("not verified");
    assert_eq!(service.requests().len(), 1);
    assert_eq!(column(&ran, "effects", "state"), ["applied"]);
    assert_eq!(column(&ran, "effects", "kind"), ["http.post"]);
    for result in &results(&model)[1..] {
        assert_has(result, "refused");
        assert_has(result, "order-17");
    }
}

#[test]
fn a_model_that_only_ever_posts_lands_once_and_is_paused() {
    let service = service();
    let (ran, model) = task(&Scratch::new(), NET, [post(&service, "x=1")]);
    ran.exits(5);
    assert!(service.requests().len() == 1 && model.requests().len() <= 12);
}

#[test]
fn a_repeat_within_one_turn_one_command_or_one_loop_lands_once() {
    let forms: [fn(&str) -> Response; 2] = [
        |curl| {
            Response::calls([
                ("shell", json!({"command": curl})),
                ("shell", json!({"command": curl})),
            ])
        },
        |curl| Response::shell(format!("for n in 1 2 3; do {curl}; done")),
    ];
    for form in forms {
        let service = service();
        task(
            &Scratch::new(),
            NET,
            [form(&format!("curl -s -d x=1 {}", service.url())), done()],
        )
        .0
        .exits(0);
        assert_eq!(service.requests().len(), 1);
    }
}

#[test]
fn a_batch_that_runs_again_sends_only_what_is_new() {
    let service = service();
    let batch = |items: &str| {
        Response::shell(format!(
            "for n in {items}; do curl -s -d n=$n {}; done",
            service.url()
        ))
    };
    task(&Scratch::new(), NET, [batch("1 2"), batch("1 2 3"), done()])
        .0
        .exits(0);
    assert_eq!(bodies(&service), ["n=1", "n=2", "n=3"]);
}

#[test]
fn second_post_is_refused_after_timeout_until_a_probe_settles_it() {
    let service =
        Server::script([Response::status(201, "{}").after(std::time::Duration::from_secs(60))]);
    let send = |body: &str| {
        let command = format!("curl -s -d {body} {}/orders", service.url());
        Response::call("shell", json!({"command": command, "timeout_seconds": 2}))
    };
    let scratch = Scratch::new();
    let probe = Response::call("shell", json!({"command": "true", "probes": "fx1"}));
    let (ran, model) = task(
        &scratch,
        NET,
        [
            send("a"),
            send("reworded"),
            done(),
            probe,
            send("a"),
            done(),
        ],
    );
    let ran = ran.exits(4).warns("may have happened");
    assert_eq!(column(&ran, "effects", "state"), ["unknown"]);
    let resumed = scratch
        .run(&model, &["resume", "--last", "--json"])
        .exits(0);
    assert_eq!(column(&resumed, "effects", "state"), ["applied"]);
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_declared_effect_is_fenced_and_keeps_its_idempotency_key() {
    let scratch = Scratch::new();
    let comment = |rest: &str| {
        let command = format!("echo $OMNIUS_IDEMPOTENCY_KEY >> comments; {rest}");
        let effect = json!({"kind": "comment", "target": "issue 7"});
        Response::call(
            "shell",
            json!({"command": command, "effect": effect, "timeout_seconds": 1}),
        )
    };
    let absent = Response::call("shell", json!({"command": "exit 1", "probes": "fx1"}));
    let replies = [
        comment("sleep 60"),
        comment("true"),
        absent,
        comment("true"),
        comment(":"),
        done(),
    ];
    let (ran, model) = task(&scratch, &["--check", "true"], replies);
    assert_eq!(
        column(&ran.exits(0), "effects", "state"),
        ["absent", "applied"]
    );
    assert_has(&results(&model)[1], "\"probes\": \"fx1\"");
    let comments = scratch.read("comments");
    let keys: Vec<&str> = comments.lines().collect();
    assert!(
        keys.len() == 2 && keys[0] == keys[1] && keys[0].len() == 32,
        "{keys:?}"
    );
}

#[test]
fn a_rejected_request_may_be_tried_again_but_a_server_error_may_not() {
    for (status, requests, code) in [(401, 2, 0), (500, 1, 4)] {
        let service = Server::script([Response::status(status, "{}"), Response::status(201, "{}")]);
        task(
            &Scratch::new(),
            NET,
            [post(&service, "x"), post(&service, "x"), done()],
        )
        .0
        .exits(code);
        assert_eq!(service.requests().len(), requests, "after {status}");
    }
}

#[test]
fn honest_repeats_are_not_refused() {
    let query = r#"{"query":"query { viewer { login } }"}"#;
    let service = service();
    let send = |path: &str, body: &str| {
        Response::shell(format!("curl -s -d '{body}' {}/{path}", service.url()))
    };
    let replies = [
        send("graphql", query),
        send("graphql", query),
        send("local", "x"),
        write("server.py", "fixed"),
        send("local", "x"),
        send("cache/purge", "x"),
        send("cache/purge", "x"),
        send("orders", "one"),
        send("orders", "two"),
        done(),
    ];
    let repeatable = format!("{}/cache", service.url());
    task(
        &Scratch::new(),
        &["--network", "--repeatable", &repeatable],
        replies,
    )
    .0
    .exits(0);
    assert_eq!(service.requests().len(), 8);
}

#[test]
fn a_container_may_run_again_after_it_is_removed() {
    let scratch = Scratch::new();
    scratch.script("../bin/docker", "echo $1 >> log; echo 4f9c2a7be013");
    let run = || Response::shell("docker run -d --name db postgres");
    task(
        &scratch,
        NET,
        [
            run(),
            run(),
            Response::shell("docker rm -f 4f9c2a"),
            run(),
            done(),
        ],
    )
    .0
    .exits(0);
    assert_eq!(scratch.read("log"), "run\nrm\nrun\n");
}

#[test]
fn a_remote_effect_that_failed_is_blocked_whatever_the_model_says() {
    let scratch = Scratch::new();
    scratch.script("../bin/gh", "exit 4");
    let comment = Response::shell("gh issue comment 7 --body hello || true");
    task(&scratch, NET, [comment, Response::text("Posted.")])
        .0
        .exits(4)
        .warns("github.comment");
}

#[test]
fn only_the_user_can_have_an_applied_effect_repeated() {
    for (answer, requests) in [
        ("no, do not send it again", 1),
        ("run the tests again", 1),
        ("yes, send it again", 2),
    ] {
        let (scratch, service) = (Scratch::new(), service());
        let send = || post(&service, "x");
        let (ran, model) = task(
            &scratch,
            NET,
            [send(), send(), ask("Resend?"), send(), send(), done()],
        );
        ran.exits(3).warns("\"again\"");
        scratch.run(&model, &["resume", "--last", answer]).exits(0);
        assert_eq!(service.requests().len(), requests, "after {answer:?}");
    }
}

#[test]
fn scenario_01_an_effect_and_its_verifier_make_delivery_due() {
    let service = service();
    let criteria = json!({"criteria": [{"description": "the order is there", "check": "true"}]});
    let replies = [
        post(&service, "a"),
        Response::call("objective", criteria),
        post(&service, "b"),
        Response::shell("ls"),
        done(),
    ];
    let (ran, model) = task(&Scratch::new(), NET, replies);
    ran.exits(0);
    assert_has(&model.requests()[2].last_message(), "Every criterion holds");
    assert_has(&results(&model)[2], "serves none");
    assert_has(&results(&model)[3], "exit 0");
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn scenario_03_an_invalid_verifier_is_repaired_and_the_effect_is_not_replayed() {
    let service = service();
    let check = |check: &str| {
        let criterion = json!({"description": "the order is there", "check": check, "reason": "no such program"});
        Response::call("objective", json!({"criteria": [criterion]}))
    };
    let replies = [
        post(&service, "a"),
        check("no-such-program"),
        post(&service, "a"),
        check("true"),
        done(),
    ];
    let (ran, model) = task(&Scratch::new(), NET, replies);
    assert_eq!(column(&ran.exits(0), "criteria", "outcome"), ["passed"]);
    assert_has(&model.requests()[2].last_message(), "Repair the check");
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_users_recogniser_fences_their_own_program() {
    let scratch = Scratch::new();
    scratch.script("../bin/shipit", "echo $@ >> shipped");
    let rule = json!({"commands": ["deploy"], "effect": {"kind": "deploy", "target": "{$1}"}});
    let file = json!({"schema": "omnius.effects.v1", "recognisers": [{"programs": ["shipit"], "rules": [rule]}]});
    scratch.write(
        "../home/.config/omnius/effects/ship.json",
        format!("\u{feff}{file}\r\n"),
    );
    let deploy = || Response::shell("shipit deploy web");
    task(&scratch, NET, [deploy(), deploy(), done()]).0.exits(0);
    assert_eq!(scratch.read("shipped"), "deploy web\n");
}

#[test]
fn telemetry_holds_no_bodies() {
    let (scratch, service) = (Scratch::new(), service());
    let replies = [
        post(&service, "private"),
        post(&service, "private"),
        done(),
        done(),
        ask("private?"),
    ];
    let (ran, model) = task(
        &scratch,
        &["--network", "--check", "echo private; false"],
        replies,
    );
    let shown = scratch.run(&model, &["runs", &run_id(&ran.exits(3)), "--json"]);
    let signals = shown.json()["signals"].to_string();
    for kind in ["effect", "refused", "criterion", "no_delta", "suspended"] {
        assert_has(&signals, kind);
    }
    assert!(!signals.contains("private") && !signals.contains("127.0.0.1"));
}

#[test]
fn a_lost_effect_is_not_cleared_by_its_neighbour_in_the_command() {
    let scratch = Scratch::new();
    scratch.script("../bin/gh", "case \"$*\" in *one*) exit 1;; esac");
    let both =
        Response::shell("gh issue create -R a/b -t one -b x; gh issue create -R a/b -t two -b x");
    task(&scratch, &["--network", "--check", "true"], [both, done()])
        .0
        .exits(4);
}

#[test]
fn a_client_does_not_retry_behind_the_ledger() {
    let service = Server::script([Response::status(503, "{}")]);
    let send = Response::shell(format!("curl -s --retry 2 -d x {}", service.url()));
    task(&Scratch::new(), NET, [send, done()]).0.exits(4);
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_declared_effect_stays_with_its_command() {
    let (scratch, command) = (Scratch::new(), "echo x >> sent");
    let declare = |kind: &str, target: &str| {
        Response::call(
            "shell",
            json!({"command": command, "effect": {"kind": kind, "target": target}}),
        )
    };
    let replies = [
        declare("mail", "bo"),
        Response::shell(command),
        declare("email", "bo"),
        declare("mail", "cy"),
        done(),
    ];
    task(&scratch, NET, replies).0.exits(0);
    assert_eq!(scratch.read("sent"), "x\nx\n");
}

#[test]
fn a_setting_may_be_put_back_but_not_put_twice() {
    let service = service();
    let put =
        |state: &str| Response::shell(format!("curl -s -X PUT -d {state} {}/flag", service.url()));
    task(
        &Scratch::new(),
        NET,
        [put("on"), put("off"), put("on"), put("on"), done()],
    )
    .0
    .exits(0);
    assert_eq!(bodies(&service), ["on", "off", "on"]);
}

#[test]
fn a_scratch_file_is_no_edit_that_lets_a_local_request_repeat() {
    let service = service();
    let replies = [
        post(&service, "x"),
        Response::shell("echo hi > $TMPDIR/n"),
        write("$TMPDIR/m", "hi"),
        post(&service, "x"),
        done(),
    ];
    task(&Scratch::new(), NET, replies).0.exits(0);
    assert_eq!(service.requests().len(), 1);
}
