//! Questions, resumes, keys and follow-ups.

use std::path::PathBuf;

use super::*;

/// The journal of the workspace's newest run.
pub fn journal(scratch: &Scratch) -> PathBuf {
    let listed = Ran::of(&mut scratch.command(&["runs", "--json"]));
    listed.json()["runs"][0]["journal"].as_str().unwrap().into()
}

#[test]
fn scenario_07_a_missing_fact_suspends_on_one_question() {
    let scratch = Scratch::new();
    let calls = [
        ("shell", json!({"command": "sleep 600 & echo $! > pid"})),
        ("ask", json!({"question": "Which environment?"})),
        ("ask", json!({"question": "And which region?"})),
        ("shell", json!({"command": "touch guessed"})),
    ];
    let (ran, model) = task(&scratch, &[], [Response::calls(calls), done()]);
    let ran = ran.exits(3);
    assert_eq!(ran.json()["question"], "Which environment?");
    assert!(!scratch.path("guessed").exists());
    assert!(!crate::support::scratch::is_running(&scratch.read("pid")));
    let again = scratch
        .run(&model, &["resume", &run_id(&ran), "--json"])
        .exits(3);
    assert_eq!((again.json(), model.requests().len()), (ran.json(), 1));
}

#[test]
fn scenario_08_an_answer_resumes_the_task_once_without_repeating_effects() {
    let (scratch, service) = (Scratch::new(), service());
    let replies = [
        post(&service, "x"),
        ask("Which?"),
        post(&service, "x"),
        ask("Sure?"),
        write("a", ""),
        done(),
    ];
    let (ran, model) = task(&scratch, &["--network", "--check", "test -e a"], replies);
    let ran = ran.exits(3);
    let (id, token) = (
        run_id(&ran),
        ran.json()["resume_token"].as_str().unwrap().to_owned(),
    );
    scratch
        .run(&model, &["resume", &id, "staging", "--token", "wrong"])
        .exits(2);
    scratch
        .run(&model, &["resume", &id, "staging", "--token", &token])
        .exits(3);
    assert_has(&model.requests()[2].last_message(), "staging");
    assert!(
        model.requests()[2]
            .messages()
            .starts_with(&model.requests()[1].messages())
    );
    scratch
        .run(&model, &["resume", &id, "staging", "--token", &token])
        .exits(2);
    let elsewhere = Ran::of(
        scratch
            .command(&["resume", &id, "yes", "--json"])
            .current_dir("/"),
    );
    assert_eq!(elsewhere.exits(0).json()["status"], "verified");
    scratch
        .run(&model, &["resume", &id, "yes"])
        .exits(2)
        .warns("finished");
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn twenty_concurrent_resumes_admit_one() {
    let scratch = Scratch::new();
    let (ran, model) = task(&scratch, &[], [ask("Which?"), done()]);
    let id = run_id(&ran);
    let start = |_| {
        scratch
            .against(&model, &["resume", &id, "this"])
            .spawn()
            .unwrap()
    };
    let children: Vec<_> = (0..20).map(start).collect();
    let mut codes: Vec<i32> = children
        .into_iter()
        .map(|child| Ran::after(child).code)
        .collect();
    codes.sort();
    assert_eq!(codes, [vec![0], vec![2; 19]].concat());
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn last_refuses_when_several_runs_wait() {
    let scratch = Scratch::new();
    let (first, model) = task(&scratch, &[], [ask("Which?")]);
    scratch.run(&model, &["another"]).exits(3);
    scratch
        .run(&model, &["resume", "--last", "this"])
        .exits(2)
        .warns(&run_id(&first));
    scratch
        .run(&model, &["resume", "../../x"])
        .exits(2)
        .warns("no run");
}

#[test]
fn a_run_keeps_its_model_and_settings_unless_flags_override_them() {
    let (scratch, model, other) = (
        Scratch::new(),
        Server::script([ask("Which?")]),
        Server::script([done()]),
    );
    let args = [
        "go",
        "-m",
        "openai-compatible/first",
        "--base-url",
        &model.base_url(),
        "--check",
        "false",
    ];
    scratch.run(&other, &args).exits(3);
    scratch
        .run(&other, &["resume", "--last", "a"])
        .exits(3)
        .warns("open: false");
    assert_eq!(model.requests()[1].json()["model"], "first");
    let args = [
        "resume",
        "--last",
        "b",
        "--json",
        "--check",
        "true",
        "--base-url",
        &other.base_url(),
    ];
    assert_eq!(
        column(
            &scratch.run(&other, &args).exits(0),
            "criteria",
            "description"
        ),
        ["true"]
    );
}

#[test]
fn a_base_url_from_the_environment_moves_with_it() {
    let scratch = Scratch::new();
    task(&scratch, &[], [ask("Which?")]).0.exits(3);
    scratch
        .run(&Server::script([done()]), &["resume", "--last", "this"])
        .exits(0);
}

#[test]
fn a_key_gives_the_recorded_result_while_its_checks_pass() {
    let (scratch, service) = (Scratch::new(), service());
    let flags = ["--network", "--key", "nightly", "--check", "test -e a"];
    let touch = || Response::shell("ls > a");
    let (first, _) = task(&scratch, &flags, [touch(), post(&service, "x"), done()]);
    let first = first
        .exits(0)
        .warns(scratch.outside("state").to_str().unwrap());
    let (second, model) = task(&scratch, &flags, [Response::text("other")]);
    assert_eq!(
        (second.exits(0).json(), model.requests().len()),
        (first.json(), 0)
    );

    std::fs::remove_file(scratch.path("a")).unwrap();
    let (third, _) = task(
        &scratch,
        &flags,
        [post(&service, "x"), touch(), Response::text("repaired")],
    );
    let third = third.exits(0);
    assert_eq!(
        (run_id(&third), &third.json()["answer"]),
        (run_id(&first), &json!("repaired"))
    );
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn a_finished_key_with_no_check_or_no_answer_needs_no_model() {
    for flags in [&["--key", "k"][..], &["--key", "k", "--until", "test -e a"]] {
        let scratch = Scratch::new();
        let last = if flags.len() == 2 {
            done()
        } else {
            Response::shell("ls")
        };
        let first = task(&scratch, flags, [write("a", ""), last]).0.exits(0);
        let (second, model) = task(&scratch, flags, [done()]);
        assert_eq!(
            (second.exits(0).json(), model.requests().len()),
            (first.json(), 0)
        );
    }
}

#[test]
fn a_key_refuses_another_request_and_a_second_live_run() {
    let (scratch, model) = (
        Scratch::new(),
        Server::script([done().then_stall(), done()]),
    );
    let mut live = scratch
        .against(&model, &["go", "--key", "k"])
        .spawn()
        .unwrap();
    model.wait_for(1);
    scratch
        .run(&model, &["go", "--key", "k"])
        .exits(2)
        .warns("live");
    live.kill().unwrap();
    live.wait().unwrap();
    scratch.run(&model, &["another", "--key", "k"]).exits(2);
    scratch
        .run(&model, &["go", "--key", "k", "--check", "true"])
        .exits(2);
    scratch
        .run(&model, &["go", "--key", "k"])
        .exits(0)
        .warns("resumed");
}

#[test]
fn a_key_scope_follows_a_job_to_a_new_checkout() {
    let (scratch, service) = (Scratch::new(), service());
    for checkout in ["one", "two"] {
        scratch.write(&format!("{checkout}/x"), "");
        let flags = [
            "--network",
            "--key",
            "k",
            "--key-scope",
            "job",
            "--check",
            "test -e a",
            "-C",
            checkout,
        ];
        let mut steps = [write("a", checkout), post(&service, "x"), done()];
        if checkout == "two" {
            steps.swap(0, 1);
        }
        task(&scratch, &flags, steps).0.exits(0);
    }
    assert_eq!(
        (scratch.read("two/a").as_str(), service.requests().len()),
        ("two", 1)
    );
}

#[test]
fn continue_follows_up_with_the_conversation_and_a_new_contract() {
    let scratch = Scratch::new();
    let (first, model) = task(
        &scratch,
        &["--check", "test -e a"],
        [write("a", ""), Response::text("made a"), done()],
    );
    let second = scratch
        .run(&model, &["--continue", "what did you make?", "--json"])
        .exits(0);
    assert_ne!(run_id(&second), run_id(&first));
    let result = second.json();
    assert_eq!(
        [&result["criteria"], &result["changed_files"]],
        [&json!([]); 2]
    );
    let request = model.requests().pop().unwrap();
    assert!(
        request
            .messages()
            .starts_with(&model.requests()[1].messages())
    );
    assert!(
        request.text().contains("made a") && request.last_message().ends_with("what did you make?")
    );
}

#[test]
fn continue_resumes_a_run_that_is_not_finished() {
    let scratch = Scratch::new();
    let (first, model) = task(&scratch, &["--check", "false"], [ask("Which?"), done()]);
    let second = scratch
        .run(&model, &["--continue", "this one", "--json"])
        .exits(5);
    assert_eq!(run_id(&second), run_id(&first));
}

#[test]
fn runs_lists_and_shows() {
    let (scratch, service) = (Scratch::new(), service());
    let (ran, model) = task(
        &scratch,
        &["--network", "--check", "true"],
        [post(&service, "x"), write("a", ""), done()],
    );
    let id = run_id(&ran);
    assert_eq!(
        scratch.run(&model, &["runs"]).exits(0).stdout,
        format!("{id}\tverified\tdo the task\n")
    );
    let shown = scratch.run(&model, &["runs", &id]).exits(0).stdout;
    for part in ["write a", "fx1: applied", "holds: true", "changed: a"] {
        assert_has(&shown, part);
    }
}
