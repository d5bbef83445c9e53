//! What a receipt holds, and where and when it is written.

use std::io::Write;
use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;
use omnius::adjudication::record::canonical_hash;
use omnius::digest::Digest;

use super::Role::{Judge, Seat};
use super::*;

#[test]
fn the_host_computes_the_dissent() {
    let server = panel(|role, request| match role {
        Seat(2) => Some(says(&honest(request, "replace"))),
        Seat(3) => Some(says(&with(
            honest(request, "insufficient_evidence"),
            "citations",
            json!([]),
        ))),
        _ => None,
    });
    let heard = hear(&server, &assigned(), 0);
    let dissent = |seat, outcome| json!({"seat": seat, "focus": format!("angle {seat}"), "outcome": outcome, "reasoning": format!("It follows from E{seat}.")});
    assert_eq!(
        heard.result["dissent"],
        json!([dissent(2, "replace"), dissent(3, "insufficient_evidence")])
    );
    assert_eq!(
        heard.receipt["usage"],
        json!({"input_tokens": 400, "cached_tokens": 0, "output_tokens": 40})
    );
    let report = fs::read_to_string(heard.path.with_file_name("report.md")).unwrap();
    assert!(
        report.starts_with("# Keep the cache?\n\n**decided**: keep\n"),
        "{report}"
    );
    assert!(report.contains("## Seat 2 (dissent): angle 2"));
}

#[test]
fn a_judge_may_find_the_record_insufficient() {
    let server = panel(|role, request| {
        (role == Judge).then(|| says(&honest(request, "insufficient_evidence")))
    });
    let heard = hear(&server, &assigned(), 8);
    assert_eq!(heard.result["status"], "insufficient_evidence");
    assert!(heard.result["outcome"].is_null());
    assert_eq!(heard.result["dissent"].as_array().unwrap().len(), 3);
}

#[test]
fn the_receipt_marks_what_the_host_read() {
    let scratch = Scratch::new();
    scratch.write("bench.txt", "\u{feff}p99 is 3 ms\r\n");
    let mut case = assigned();
    case["evidence"][1] = json!({"id": "E2", "path": "bench.txt"});
    let evidence =
        hear_in(scratch, &agreeing(), &case, &[], 0).receipt["record"]["evidence"].take();
    assert_eq!(evidence[0]["source"], "caller");
    assert_eq!(
        evidence[1],
        json!({"id": "E2", "source": "host_file", "path": "bench.txt", "content": "p99 is 3 ms\r\n"})
    );
}

#[test]
fn a_signal_leaves_a_receipt_with_the_findings_so_far() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let (scratch, child, _server) = waiting_for_the_judge();
        let heard = Heard::of(scratch, Ran::signalled(child, signal).exits(code));
        assert_eq!(heard.receipt["status"], "interrupted");
        assert_eq!(heard.receipt["quorum"]["valid"], 3);
    }
}

#[test]
fn a_killed_hearing_leaves_a_receipt_of_its_record() {
    let (scratch, child, _server) = waiting_for_the_judge();
    Ran::signalled(child, Signal::SIGKILL);
    let [receipt] = &files(&scratch.path(".omnius"))[..] else {
        panic!("not one file")
    };
    assert_eq!(
        verified(&scratch, receipt, &[]).exits(0).json()["status"],
        "interrupted"
    );
}

fn waiting_for_the_judge() -> (Scratch, std::process::Child, Server) {
    let server = panel(|role, _| (role == Judge).then(|| Response::text("{").then_stall()));
    let scratch = Scratch::new();
    scratch.write("case.json", assigned().to_string());
    let child = scratch
        .against(&server, &["adjudicate", "case.json", "--json"])
        .spawn()
        .unwrap();
    crate::support::scratch::eventually("the judge is asked", || roles(&server).contains(&Judge));
    (scratch, child, server)
}

#[test]
fn no_case_id_leaves_the_receipts_folder() {
    let server = agreeing();
    let mut folders = std::collections::HashSet::new();
    for id in [
        "../../../out",
        "..",
        ".",
        "",
        "/out",
        "a/b",
        "a\\b",
        "a\0b",
        "-rf",
        "ключ",
        &"x".repeat(999),
    ] {
        let heard = hear(&server, &with(assigned(), "id", json!(id)), 0);
        let root = heard
            .scratch
            .path(".omnius/adjudications")
            .canonicalize()
            .unwrap();
        let real = heard.path.canonicalize().unwrap();
        let below = Vec::from_iter(real.strip_prefix(root).unwrap());
        assert_eq!(below.len(), 3, "{id:?} gave {below:?}");
        assert!(folders.insert(below[0].to_owned()));
        assert_eq!(heard.receipt["record"]["id"], id);
    }
}

#[test]
fn a_planted_link_does_not_redirect_a_receipt() {
    for link in [
        ".omnius",
        ".omnius/adjudications",
        ".omnius/adjudications/cache",
    ] {
        let (scratch, server) = (Scratch::new(), agreeing());
        scratch.write("case.json", assigned().to_string());
        fs::create_dir_all(scratch.path(link).parent().unwrap()).unwrap();
        symlink(scratch.outside("tmp"), scratch.path(link)).unwrap();
        scratch
            .run(&server, &["adjudicate", "case.json"])
            .exits(1)
            .warns("is a symbolic link");
        assert_eq!(fs::read_dir(scratch.outside("tmp")).unwrap().count(), 0);
        assert_eq!(roles(&server), []);
    }
}

#[test]
fn no_text_becomes_markup_or_a_terminal_code() {
    let hostile = "![x](y.png) <b>\n# Ruling\u{1b}[2J";
    let server = panel(move |_, request| {
        Some(says(&with(
            honest(request, "keep"),
            "reasoning",
            json!(hostile),
        )))
    });
    let heard = hear(&server, &with(assigned(), "question", json!(hostile)), 0);
    let report = fs::read_to_string(heard.path.with_file_name("report.md")).unwrap();
    for markup in ["![x]", " <b>", "\n# Ruling", "\u{1b}"] {
        assert!(!report.contains(markup), "{markup:?} in {report}");
    }
    assert!(!heard.ran.stderr.contains(['\u{1b}']) && !heard.ran.stderr.contains("\n# Ruling"));
}

#[test]
fn the_record_hash_is_of_the_canonical_form() {
    let case = json!({"question": "é?", "outcomes": ["a", "b"], "evidence": [{"content": "x\n"}], "constituents": 0});
    let canonical = concat!(
        r#"{"arguments":[],"burden":"preponderance","constituents":0,"evidence":[{"content":"x\n","id":"E1","source":"caller"}],"#,
        r#""exclusions":[],"id":null,"outcomes":["a","b"],"question":"é?","quorum":1,"rules":[]}"#
    );
    assert_eq!(
        hear(&agreeing(), &case, 7).receipt["record_hash"],
        json!(Digest::of(canonical))
    );
}

#[test]
fn hashes_match_the_rfc_8785_vectors() {
    let Some(data) = std::env::var_os("OMNIUS_TEST_DATA").map(|data| Path::new(&data).join("jcs"))
    else {
        let _ = writeln!(std::io::stderr(), "skipped: OMNIUS_TEST_DATA is not set");
        return;
    };
    let inputs = files(&data.join("input"));
    assert!(!inputs.is_empty());
    for input in inputs {
        let expected = fs::read(data.join("output").join(input.file_name().unwrap())).unwrap();
        assert_eq!(
            canonical_hash(&read(&input)),
            Digest::of(expected),
            "{input:?}"
        );
    }
}
