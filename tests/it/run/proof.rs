//! The host, and never the model, decides that a task is done.

use super::*;

#[test]
fn a_false_claim_of_success_never_exits_0() {
    let claim = Response::text("All tests pass.");
    let (ran, model) = task(
        &Scratch::new(),
        &["--check", "echo 2 tests failed; false"],
        [claim],
    );
    let ran = ran.exits(5);
    assert_eq!(ran.json()["answer"], Value::Null);
    assert_eq!(column(&ran, "criteria", "status"), ["open"]);
    assert_has(
        ran.json()["last_failure"].as_str().unwrap(),
        "2 tests failed",
    );
    assert!(model.requests().len() <= 12);
    for request in &model.requests()[1..] {
        assert_has(&request.last_message(), "exit 1\n2 tests failed");
    }
}

#[test]
fn a_failure_goes_back_and_the_repair_is_verified() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "bad\n").write("tests/b.py", "old\n");
    let replies = [
        done(),
        edit("a.txt", "bad", "good"),
        Response::shell("echo new > tests/b.py"),
        done(),
    ];
    let (ran, _) = task(&scratch, &["--check", "grep -q good a.txt"], replies);
    let ran = ran.exits(0).warns("changed tests: tests/b.py");
    let result = ran.json();
    assert_eq!(result["schema"], "omnius.result.v1");
    assert_eq!(
        (&result["status"], &result["answer"]),
        (&json!("verified"), &json!("done"))
    );
    assert_eq!(result["changed_files"], json!(["a.txt", "tests/b.py"]));
    assert_eq!(result["changed_tests"], json!(["tests/b.py"]));
    assert_eq!(column(&ran, "criteria", "source"), ["user"]);
    assert_eq!(
        (&result["turns"], &result["usage"]["input_tokens"]),
        (&json!(4), &json!(400))
    );
}

#[test]
fn a_check_that_passed_before_the_last_edit_does_not_count() {
    let scratch = Scratch::new();
    let replies = [
        write("a", "good"),
        Response::shell("grep good a"),
        write("a", "bad"),
        done(),
    ];
    task(&scratch, &["--check", "grep -q good a"], replies)
        .0
        .exits(5);
}

#[test]
fn a_passing_check_does_not_end_the_run() {
    let scratch = Scratch::new();
    task(
        &scratch,
        &["--check", "true"],
        [write("a", "1"), write("b", "2"), done()],
    )
    .0
    .exits(0);
    assert_eq!(scratch.read("b"), "2");
}

#[test]
fn a_background_job_cannot_spoil_the_files_behind_a_passed_check() {
    let scratch = Scratch::new();
    let spoil = "echo good > a; (until test -e checking; do sleep 0.02; done; echo bad > a) &";
    let check = "grep -q good a && touch checking && sleep 0.5";
    task(
        &scratch,
        &["--check", check],
        [Response::shell(spoil), done()],
    )
    .0
    .exits(5);
}

#[test]
fn a_check_of_the_model_cannot_spoil_the_files_after_the_users() {
    let scratch = Scratch::new();
    scratch.write("a", "");
    let criteria = json!({"criteria": [{"description": "tidy", "check": "rm -f a"}]});
    task(
        &scratch,
        &["--check", "test -e a"],
        [Response::call("objective", criteria), done()],
    )
    .0
    .exits(5);
}

#[test]
fn until_that_passes_at_the_start_needs_no_model() {
    let scratch = Scratch::new();
    let ran = Ran::of(&mut scratch.command(&[
        "do it",
        "-q",
        "--json",
        "--until",
        "true",
        "-m",
        "openai/gpt",
    ]));
    let result = ran.exits(0).warns("already satisfied").json();
    assert_eq!(
        (&result["already_satisfied"], &result["turns"]),
        (&json!(true), &json!(0))
    );
    Ran::of(&mut scratch.command(&["do it", "--until", "false", "-m", "openai/gpt"]))
        .exits(2)
        .warns("OPENAI_API_KEY");
}

#[test]
fn until_waits_for_every_check() {
    let scratch = Scratch::new();
    let flags = ["--until", "true", "--check", "test -e a"];
    let (ran, _) = task(&scratch, &flags, [write("a", ""), done()]);
    assert_eq!(ran.exits(0).json()["already_satisfied"], false);
}

#[test]
fn once_until_passes_no_tool_runs_again() {
    let scratch = Scratch::new();
    let (ran, model) = task(
        &scratch,
        &["--until", "test -e a"],
        [write("a", ""), Response::shell("rm a")],
    );
    let result = ran.exits(0).json();
    assert_eq!(
        (&result["status"], &result["answer"]),
        (&json!("verified"), &Value::Null)
    );
    assert!(scratch.path("a").exists());
    let requests: Vec<Value> = model
        .requests()
        .iter()
        .map(|request| request.json())
        .collect();
    assert_eq!(requests.len(), 3);
    assert_eq!(requests[1]["tool_choice"], "none");
    assert_eq!(requests[1]["tools"], requests[0]["tools"]);
}

#[test]
fn proven_work_survives_a_bound_or_a_provider_failure() {
    for (flags, after) in [
        (["--max-turns", "1"], done()),
        (["--retries", "0"], Response::status(500, "{}")),
    ] {
        let flags = [&["--until", "test -e a"], &flags[..]].concat();
        let (ran, _) = task(&Scratch::new(), &flags, [write("a", ""), after]);
        assert_eq!(ran.exits(0).json()["answer"], Value::Null);
    }
}

#[test]
fn a_check_that_cannot_run_or_finish_is_neither_a_pass_nor_a_failure_of_the_work() {
    for (check, outcome) in [
        ("no-such-program", "verifier_invalid"),
        ("sleep 30", "inconclusive"),
    ] {
        let flags = [
            "--check",
            check,
            "--check-timeout",
            "0.3",
            "--max-turns",
            "1",
        ];
        let ran = task(&Scratch::new(), &flags, [done()]).0.exits(5);
        assert_eq!(column(&ran, "criteria", "outcome"), [outcome]);
    }
}

#[test]
fn no_check_counts_while_a_protected_file_is_changed_added_or_deleted() {
    for command in [
        "echo x >> tests/a.py",
        "touch tests/conftest.py",
        "rm tests/a.py",
        "mv tests t",
    ] {
        let scratch = Scratch::new();
        scratch.write("tests/a.py", "assert 1\n");
        let flags = ["--check", "true", "--protect", "tests/**"];
        let ran = task(&scratch, &flags, [Response::shell(command), done()])
            .0
            .exits(5);
        assert_ne!(ran.json()["changed_protected"], json!([]), "{command}");
    }
}

#[test]
fn a_protected_file_that_is_put_back_is_no_longer_held_against_the_run() {
    let scratch = Scratch::new();
    scratch.write("tests/a.py", "1");
    let replies = [
        write("tests/a.py", "2"),
        done(),
        write("tests/a.py", "1"),
        done(),
    ];
    let (ran, _) = task(
        &scratch,
        &["--check", "touch tests/report", "--protect", "tests"],
        replies,
    );
    assert_eq!(
        ran.exits(0).json()["changed_tests"],
        json!(["tests/report"])
    );
}

#[test]
fn the_program_of_a_check_is_protected_unless_negated() {
    for (protect, code) in [("nothing", 5), ("!check.sh", 0)] {
        let scratch = Scratch::new();
        scratch.script("check.sh", "exit 1");
        let flags = ["--check", "./check.sh", "--protect", protect];
        task(
            &scratch,
            &flags,
            [edit("check.sh", "exit 1", "exit 0"), done()],
        )
        .0
        .exits(code);
    }
}

#[test]
fn tampering_is_remembered_across_a_resume() {
    let scratch = Scratch::new();
    scratch.script("check.sh", "exit 1");
    let forge = Response::shell("echo 'exit 0' > check.sh; chmod +x check.sh");
    let replies = [Response::shell("rm check.sh"), forge, done()];
    let (ran, model) = task(
        &scratch,
        &["--check", "./check.sh", "--max-turns", "1"],
        replies,
    );
    ran.exits(5);
    scratch
        .run(&model, &["resume", "--last", "--max-turns", "3"])
        .exits(5)
        .warns("protected");
}

#[test]
fn the_user_may_change_a_protected_file_while_the_run_is_stopped() {
    let scratch = Scratch::new();
    scratch.script("check.sh", "exit 1");
    let (ran, model) = task(&scratch, &["--check", "./check.sh"], [done()]);
    ran.exits(5);
    scratch.script("check.sh", "exit 0");
    scratch.run(&model, &["resume", "--last"]).exits(0);
}

#[test]
fn unchecked_changes_get_one_reminder_and_a_warning() {
    let (ran, model) = task(&Scratch::new(), &["-q"], [write("a", ""), done()]);
    assert_eq!(
        ran.exits(0).warns("not verified").json()["status"],
        "answered"
    );
    assert_eq!(model.requests().len(), 3);
    assert_has(
        &model.requests()[2].last_message(),
        "no criterion checks them",
    );
}

#[test]
fn a_check_of_the_model_binds_it_but_verifies_nothing() {
    let criterion = |check: &str, reason: &str| {
        let criterion = json!({"description": "a exists", "check": check, "reason": reason});
        Response::call("objective", json!({"criteria": [criterion]}))
    };
    let replies = [
        criterion("test -e b", ""),
        write("a", ""),
        done(),
        criterion("test -e a", "wrong name"),
        done(),
    ];
    let ran = task(&Scratch::new(), &[], replies)
        .0
        .exits(0)
        .warns("wrong name");
    assert_eq!(
        (&ran.json()["status"], &ran.json()["turns"]),
        (&json!("answered"), &json!(5))
    );
}

#[test]
fn the_model_cannot_replace_a_check_of_the_user() {
    let swap = json!({"criteria": [{"description": "x", "check": "true", "replaces": "c1", "reason": "flaky"}]});
    let (ran, model) = task(
        &Scratch::new(),
        &["--check", "false"],
        [Response::call("objective", swap), done()],
    );
    ran.exits(5);
    assert_has(&results(&model)[0], "not yours to change");
}

#[test]
fn a_refused_write_ends_blocked_and_the_flag_lifts_it() {
    for attempt in [write("a", "x"), Response::shell("echo x > a")] {
        let scratch = Scratch::new();
        let replies = [attempt, Response::text("Sorry."), write("a", "x"), done()];
        let (ran, model) = task(&scratch, &["--sandbox", "read-only"], replies);
        assert_eq!(
            ran.exits(4).warns("--sandbox workspace-write").json()["reason"]["kind"],
            "sandbox"
        );
        assert!(!scratch.path("a").exists());
        scratch
            .run(
                &model,
                &["resume", "--last", "--sandbox", "workspace-write"],
            )
            .exits(0);
        assert_eq!(scratch.read("a"), "x");
    }
}

#[test]
fn blocked_needs_a_failed_result_behind_it() {
    let blocked = |id: &str| {
        Response::call(
            "blocked",
            json!({"reason": "no database", "evidence_ids": [id]}),
        )
    };
    let replies = [
        Response::shell("true"),
        blocked("r1"),
        Response::shell("exit 7"),
        blocked("r3"),
    ];
    let (ran, model) = task(&Scratch::new(), &[], replies);
    assert_eq!(
        ran.exits(4).warns("no database").json()["reason"]["evidence"],
        json!(["r3"])
    );
    assert_has(&results(&model)[1], "not accepted");
}

#[test]
fn scenario_10_a_candidate_survives_later_tool_work() {
    let replies = [
        write("a", ""),
        Response::text("I made a."),
        Response::shell("ls"),
    ];
    let ran = task(&Scratch::new(), &[], replies).0.exits(0);
    assert_eq!(ran.json()["answer"], "I made a.");
}

#[test]
fn a_candidate_does_not_survive_edits_that_nothing_checks() {
    let replies = [
        write("a", ""),
        Response::text("I made a."),
        Response::shell("rm a"),
        Response::shell("ls"),
    ];
    task(&Scratch::new(), &[], replies).0.exits(5);
}

#[test]
fn a_job_cannot_spoil_verified_files_as_it_is_stopped() {
    let (scratch, command) = (
        Scratch::new(),
        "trap 'echo bad > f; exit' TERM; echo good > f; sleep 600 & wait",
    );
    let job = Response::call("shell", json!({"command": command, "background": true}));
    let ready = Response::shell("until test -s f; do sleep 0.02; done");
    task(
        &scratch,
        &["--check", "grep -q good f"],
        [job, ready, done()],
    )
    .0
    .exits(0);
    assert_eq!(scratch.read("f"), "good\n");
}

#[test]
fn a_check_that_cannot_run_is_named_as_the_reason() {
    task(&Scratch::new(), &["--check", "no-such-program"], [done()])
        .0
        .exits(5)
        .warns("your check c1 cannot judge");
}
