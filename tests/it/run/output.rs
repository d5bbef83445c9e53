//! Exit codes, output formats, and what becomes of a bad reply.

use std::time::Duration;

use super::*;
use crate::support::server::{delta, finished};

#[test]
fn the_exit_code_is_the_same_in_every_format_and_each_json_line_parses() {
    let blocked = Response::call("write", json!({"path": "../outside", "content": ""}));
    let cases = [
        (0, "answered", vec![done()]),
        (3, "needs_input", vec![ask("Which?")]),
        (4, "blocked", vec![blocked, done()]),
        (
            5,
            "paused",
            vec![Response::shell("echo stray; echo lines >&2")],
        ),
        (6, "provider_error", vec![Response::status(401, "{}")]),
    ];
    for (code, status, replies) in cases {
        let run = |format| {
            let model = Server::script(replies.clone());
            Scratch::new()
                .run(&model, &["go", "--output-format", format])
                .exits(code)
        };
        let words = [(0, "done\n"), (3, "Which?\n")]
            .into_iter()
            .find(|(c, _)| *c == code);
        assert_eq!(run("text").stdout, words.map_or("", |(_, words)| words));
        let document: Value = serde_json::from_str(&run("json").stdout).unwrap();
        assert_eq!(document["status"], status);
        let stream = run("stream-json");
        for line in stream.stdout.lines() {
            assert!(serde_json::from_str::<Value>(line).unwrap()["type"].is_string());
        }
        assert_eq!(
            (&stream.json()["type"], &stream.json()["status"]),
            (&json!("result"), &json!(status))
        );
    }
}

#[test]
fn a_quiet_run_that_answers_writes_nothing_to_stderr() {
    let (ran, _) = task(&Scratch::new(), &["-q"], [Response::shell("ls"), done()]);
    assert_eq!(ran.exits(0).stderr, "");
}

#[test]
fn escapes_from_a_model_or_a_command_never_reach_stderr_raw() {
    let replies = [Response::shell(
        "printf '\\033]0;x\\007\\033[2J'; exit 1 # \u{1b}[31m",
    )];
    let ran = task(&Scratch::new(), &["--max-turns", "1"], replies)
        .0
        .exits(5);
    assert!(
        !ran.stderr.contains(['\u{1b}', '\u{7}']),
        "{:?}",
        ran.stderr
    );
}

#[test]
fn a_provider_that_keeps_failing_is_exit_6_and_the_run_resumes() {
    let scratch = Scratch::new();
    let busy = || Response::status(429, "{}").header("retry-after", 0);
    let (ran, model) = task(
        &scratch,
        &["--retries", "2"],
        [busy(), busy(), busy(), done()],
    );
    ran.exits(6).warns("hint:");
    assert_eq!(model.requests().len(), 3);
    assert_eq!(
        scratch.run(&model, &["resume", "--last"]).exits(0).stdout,
        "done\n"
    );
    assert_eq!(
        model.requests()[3].messages(),
        model.requests()[0].messages()
    );
}

#[test]
fn one_dropped_connection_is_no_failure() {
    task(&Scratch::new(), &[], [Response::hang_up(), done()])
        .0
        .exits(0);
}

#[test]
fn a_reply_of_only_reasoning_is_asked_for_again_and_then_fails() {
    let thought =
        || Response::events([delta(json!({"reasoning_content": "hm"})), finished("stop")]);
    let (ran, model) = task(&Scratch::new(), &[], [thought()]);
    ran.exits(6);
    assert_eq!(model.requests().len(), 3);
    task(&Scratch::new(), &[], [thought(), done()]).0.exits(0);
}

#[test]
fn a_cut_or_broken_reply_runs_nothing_and_is_never_the_answer() {
    let call = |arguments: &str| {
        let function = json!({"name": "shell", "arguments": arguments});
        delta(json!({"tool_calls": [{"index": 0, "id": "a", "function": function}]}))
    };
    let replies = [
        Response::shell("touch ran").then_cut(),
        Response::shell("touch ran").then_stall(),
        Response::text("The answer is").then_cut(),
        Response::events([call("{"), finished("tool_calls")]),
        Response::events([call(r#"{"command":"touch ran"}"#), finished("length")]),
        Response::events([
            delta(json!({"content": "The answer is"})),
            finished("length"),
        ]),
        Response::text("<tool_call>\n<function=shell>\n<parameter=command>touch ran"),
    ];
    for reply in replies {
        let scratch = Scratch::new();
        let (ran, _) = task(
            &scratch,
            &["--retries", "0", "--idle-timeout", "0.3"],
            [reply],
        );
        assert_eq!(ran.exits(6).json()["answer"], Value::Null);
        assert!(!scratch.path("ran").exists());
    }
}

#[test]
fn a_slow_first_byte_is_not_held_to_the_idle_limit() {
    let slow = || done().after(Duration::from_millis(800));
    task(&Scratch::new(), &["--idle-timeout", "0.4"], [slow()])
        .0
        .exits(0);
    task(
        &Scratch::new(),
        &["--first-byte-timeout", "0.1", "--retries", "0"],
        [slow()],
    )
    .0
    .exits(6);
}

#[test]
fn calls_run_whatever_their_finish_reason_index_or_id() {
    let call = |id: &str, file: &str| {
        let function = json!({"name": "shell", "arguments": json!({"command": format!("touch {file}")}).to_string()});
        delta(json!({"tool_calls": [{"index": 0, "id": id, "function": function}]}))
    };
    let written = "<function=shell>\n<parameter=command>\ntouch d\n</parameter>\n</function>";
    let replies = [
        Response::events([call("x", "a"), call("y", "b"), finished("stop")]),
        Response::events([call("", "c"), finished("stop")]),
        Response::text(written),
        done(),
    ];
    let ran = task(&Scratch::new(), &[], replies).0.exits(0);
    assert_eq!(ran.json()["changed_files"], json!(["a", "b", "c", "d"]));
}

#[test]
fn a_bad_call_is_a_result_that_the_model_can_learn_from() {
    let calls = [
        ("teleport", json!({})),
        ("read", json!({"file": "a"})),
        ("shell", json!({"command": "echo fine"})),
    ];
    let (ran, model) = task(&Scratch::new(), &[], [Response::calls(calls), done()]);
    ran.exits(0);
    for (result, part) in
        results(&model)
            .iter()
            .zip(["no tool \"teleport\"", "missing field `path`", "fine"])
    {
        assert_has(result, part);
    }
}

#[test]
fn each_request_extends_the_one_before_and_the_first_is_small() {
    let replies = [Response::shell("ls"), done(), write("a", ""), done()];
    let (ran, model) = task(
        &Scratch::new(),
        &["--check", "test -e a", "--max-time", "1h"],
        replies,
    );
    ran.exits(0);
    let requests = model.requests();
    assert!(
        requests[0].body.len() <= 5_000,
        "{} bytes",
        requests[0].body.len()
    );
    for pair in requests.windows(2) {
        assert!(pair[1].messages().starts_with(&pair[0].messages()));
        assert_eq!(pair[1].json()["tools"], pair[0].json()["tools"]);
    }
}

#[test]
fn the_agent_reads_the_catalog_through_discover_and_use() {
    let replies = [
        Response::call("discover", json!({"need": "search the catalog offline"})),
        Response::call("use", json!({"id": "command.discover", "arguments": {}})),
        done(),
    ];
    let (ran, model) = task(&Scratch::new(), &[], replies);
    ran.exits(0);
    assert_has(&results(&model)[0], "command.discover");
    assert_has(&results(&model)[1], "omnius discover");
}
