//! `--batch`.

use std::io::Write;
use std::process::Stdio;

use nix::sys::signal::Signal;

use super::*;
use crate::support::scratch::eventually;

const BATCH: [&str; 4] = ["adjudicate", "--batch", "cases.jsonl", "--json"];

fn numbered(n: usize) -> String {
    with(
        with(assigned(), "id", json!(format!("c{n}"))),
        "question",
        json!(format!("Question {n}?")),
    )
    .to_string()
}

fn batch_of(lines: &[String]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("cases.jsonl", lines.join("\n"));
    scratch
}

fn column(ran: &Ran, field: &str) -> Value {
    ran.stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()[field].take())
        .collect()
}

#[test]
fn a_batch_shows_progress_and_goes_past_bad_lines() {
    let held = with(assigned(), "quorum", json!(9)).to_string();
    let scratch = batch_of(&[
        format!("\u{feff}{}\r", numbered(1)),
        " \r".into(),
        "{oops".into(),
        held,
        numbered(2),
    ]);
    let ran = scratch.run(&agreeing(), &BATCH).exits(1);
    assert_eq!(column(&ran, "line"), json!([1, 3, 4, 5]));
    assert_eq!(
        column(&ran, "status"),
        json!(["decided", "invalid", "held", "decided"])
    );
    ran.warns("line 3: not a case")
        .warns("[4/4] Question 2?")
        .warns("4 cases: 2 decided, 1 held, 1 invalid");
}

#[test]
fn a_second_run_hears_only_what_has_no_sound_verdict_on_the_same_record() {
    let scratch = batch_of(&[1, 2, 3, 4].map(numbered));
    let failing = panel(|_, request| {
        request
            .text()
            .contains("Question 2")
            .then(|| Response::text("no"))
    });
    let first = scratch.run(&failing, &BATCH).exits(7);
    let third = column(&first, "receipt")[2].take();
    let third = Path::new(third.as_str().unwrap());
    fs::write(
        third,
        with(read(third), "outcome", json!("replace")).to_string(),
    )
    .unwrap();
    scratch.write(
        "cases.jsonl",
        scratch.read("cases.jsonl").replace("Question 4", "Another"),
    );

    let server = agreeing();
    let second = scratch.run(&server, &BATCH).exits(0);
    assert_eq!(
        column(&second, "skipped"),
        json!([true, false, false, false])
    );
    assert_eq!(
        column(&second, "outcome"),
        json!(["keep", "keep", "keep", "keep"])
    );
    scratch.run(&server, &BATCH).exits(0).warns("4 skipped");
    assert_eq!(asked(&server).len(), 3 * 4);
    scratch
        .run(&server, &[&BATCH[..], &["--redo"]].concat())
        .exits(0);
    assert_eq!(asked(&server).len(), 7 * 4);
}

#[test]
fn jobs_overlap_and_results_keep_the_order_of_the_lines() {
    // The first case cannot be ruled on until the second is.
    let together = std::sync::Barrier::new(2);
    let server = panel(move |role, _| {
        if role == Role::Judge {
            together.wait();
        }
        None
    });
    let flags = [
        "--jobs",
        "2",
        "--first-byte-timeout",
        "20s",
        "--retries",
        "0",
    ];
    let ran = batch_of(&[1, 2].map(numbered))
        .run(&server, &[&BATCH[..], &flags].concat())
        .exits(0);
    assert_eq!(column(&ran, "id"), json!(["c1", "c2"]));
}

#[test]
fn a_batch_stops_when_the_provider_keeps_failing() {
    let server = panel(|_, _| Some(Response::status(401, "{}")));
    let ran = batch_of(&[1, 2, 3, 4, 5].map(numbered))
        .run(&server, &BATCH)
        .exits(6);
    assert_eq!(column(&ran, "line"), json!([1, 2, 3]));
    ran.warns("stopped early");
}

#[test]
fn a_signal_stops_a_batch_that_is_waiting_for_a_line() {
    let (scratch, server) = (Scratch::new(), agreeing());
    let mut child = scratch
        .against(&server, &["adjudicate", "--batch", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    writeln!(stdin, "{}", numbered(1)).unwrap();
    eventually("the first case is filed", || {
        files(&scratch.path(".omnius"))
            .iter()
            .any(|file| file.ends_with("report.md"))
    });
    let ran = Ran::signalled(child, Signal::SIGINT).exits(130);
    assert!(
        ran.stdout.starts_with("1\tc1\tdecided\tkeep\t"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_batch_without_a_case_is_bad_usage() {
    batch_of(&["".into(), "".into()])
        .run(&agreeing(), &BATCH)
        .exits(2)
        .warns("has no cases");
}

#[test]
fn an_array_of_cases_gets_a_hint() {
    let scratch = batch_of(&[format!("{:#}", json!([case()]))]);
    let ran = scratch.run(&agreeing(), &["adjudicate", "--batch", "cases.jsonl"]);
    assert!(
        ran.exits(1)
            .stderr
            .contains("hint: a batch has one whole case")
    );
}

#[test]
fn a_case_with_a_secret_is_redacted_and_skipped_like_any_other() {
    const TOKEN: &str = "q7Lw2xZk9Rb4Tn6Vm1Pc8Hd3";
    let mut case = assigned();
    case["evidence"][0] = json!({"id": "E1", "path": "deploy/prod.env"});
    let (scratch, server) = (batch_of(&[case.to_string()]), agreeing());
    scratch.write("deploy/prod.env", format!("API_TOKEN={TOKEN}\n"));
    let first = scratch.run(&server, &BATCH).exits(0).json();
    let again = scratch.run(&server, &BATCH).exits(0).json();
    assert_eq!([&first["skipped"], &again["skipped"]], [false, true]);
    let receipt = scratch.read(first["receipt"].as_str().unwrap());
    assert!(receipt.contains("[secret:API_TOKEN]") && !receipt.contains(TOKEN));
    assert!(
        server
            .requests()
            .iter()
            .all(|request| !request.text().contains(TOKEN))
    );
}
