//! Cases from files, stdin and flags.

use super::*;

#[test]
fn flags_make_a_case_and_stdout_has_only_the_verdict() {
    let (scratch, server) = (Scratch::new(), agreeing());
    let mut command = scratch.against(
        &server,
        &[
            "adjudicate",
            "--question",
            "Keep it?",
            "--outcome",
            "keep",
            "--outcome",
            "-1",
            "-q",
        ],
    );
    command.args([
        "--evidence",
        "a.txt",
        "--evidence",
        "b.txt",
        "--evidence",
        "-",
    ]);
    command.args([
        "--rule",
        "Be frugal.",
        "--burden",
        "beyond_reasonable_doubt",
    ]);
    scratch
        .write("a.txt", "first")
        .write("b.txt", "second")
        .write("c.txt", "third");
    let ran = Ran::of(command.stdin(fs::File::open(scratch.path("c.txt")).unwrap())).exits(0);
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.as_str()),
        ("keep\n\nIt follows from E1.\n", "")
    );
    let prompt = asked(&server).pop().unwrap().1.last_message();
    for part in [
        "Be frugal.",
        "beyond reasonable doubt",
        "keep | -1",
        "second",
        "third",
    ] {
        assert!(prompt.contains(part), "no {part} in {prompt}");
    }
}

#[test]
fn a_case_has_one_hash_however_it_was_saved() {
    let (scratch, server) = (Scratch::new(), agreeing());
    let pretty = format!("\u{feff}\r\n{:#}\n\n", assigned()).replace('\n', "\r\n");
    let utf16 = Vec::from_iter(pretty.encode_utf16().flat_map(u16::to_le_bytes));
    let hashes = [
        assigned().to_string().into_bytes(),
        pretty.into_bytes(),
        utf16,
    ]
    .map(|bytes| {
        scratch.write("case.json", bytes);
        let mut command = scratch.against(&server, &["adjudicate", "-", "--json"]);
        Ran::of(command.stdin(fs::File::open(scratch.path("case.json")).unwrap()))
            .exits(0)
            .json()["record_hash"]
            .take()
    });
    assert!(hashes[0].is_string() && hashes.iter().all(|hash| *hash == hashes[0]));
}

#[test]
fn a_file_that_does_not_parse_is_exit_2_and_names_the_place() {
    let (scratch, server) = (Scratch::new(), agreeing());
    let changed = |field, value| with(case(), field, value).to_string().into_bytes();
    for (bytes, cause) in [
        (b"".to_vec(), "expected a JSON object"),
        (b"{\n\"question\": }".to_vec(), "line 2"),
        (b"{\"question\": \"caf\xe9\"}".to_vec(), "not UTF-8"),
        (format!("{0}\n{0}", case()).into_bytes(), "add --batch"),
        (changed("quorom", json!(2)), "unknown field `quorom`"),
        (changed("burden", json!("hunch")), "clear_and_convincing"),
        (
            changed("constituents", json!([{"focus": "x"}])),
            "constituents[0]: missing field `evidence_ids`",
        ),
    ] {
        scratch.write("case.json", bytes);
        scratch
            .run(&server, &["adjudicate", "case.json"])
            .exits(2)
            .warns(cause);
    }
    assert_eq!(roles(&server), []);
    assert!(!scratch.path(".omnius").exists());
}

#[test]
fn a_file_and_flags_do_not_mix() {
    let scratch = Scratch::new();
    scratch.write("case.json", case().to_string());
    scratch
        .run(&agreeing(), &["adjudicate", "case.json", "--quorum", "3"])
        .exits(2)
        .warns("cannot be used with");
}

#[test]
fn a_reply_in_a_code_fence_is_read() {
    let server = panel(|_, request| {
        Some(Response::text(format!(
            "```json\n{:#}\n```",
            honest(request, "keep")
        )))
    });
    assert_eq!(hear(&server, &assigned(), 0).receipt["failures"], json!([]));
}

#[test]
fn the_catalog_puts_adjudication_first_for_an_impasse() {
    let ran = Ran::of(&mut Scratch::new().command(&[
        "discover",
        "evidence-bound decision impasse",
        "--json",
    ]));
    let results = ran.exits(0).json()["results"].take();
    let mut first = [0, 1].map(|at| results[at]["id"].as_str().unwrap());
    first.sort_unstable();
    assert_eq!(
        first,
        ["tool.adjudicate", "workflow.evidence-bound-adjudication"]
    );
}
