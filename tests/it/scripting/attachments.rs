//! `-f FILE`.

use std::fs;
use std::process::Command;

use omnius::digest::Digest;

use super::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\npixels";
const PNG_URL: &str = "data:image/png;base64,iVBORw0KGgpwaXhlbHM=";

fn with_files() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("../notes.md", "the gate is green\n")
        .write("../shot", PNG);
    scratch
}

const BOTH: [&str; 4] = ["-f", "../notes.md", "-f", "../shot"];

#[track_caller]
fn assert_shown_once(model: &Server) {
    let request = model.requests().pop().unwrap().text();
    for part in ["the gate is green", PNG_URL] {
        assert_eq!(request.matches(part).count(), 1, "{part} in {request}");
    }
}

#[test]
fn text_and_images_reach_the_model_with_their_names() {
    let (ran, model) = task(&with_files(), &BOTH, [done()]);
    ran.exits(0);
    assert_shown_once(&model);
    let message = model.requests()[0].last_message();
    assert_has(
        &message,
        "<attachment name=\"../notes.md\">\nthe gate is green\n</attachment>",
    );
    assert_has(&message, "name=\"../shot\" type=\"image\"");
}

#[test]
fn text_is_the_same_however_it_was_saved() {
    for bytes in as_saved("café\n“two”\n") {
        let scratch = Scratch::new();
        let (ran, model) = task(scratch.write("a.csv", bytes), &["-f", "a.csv"], [done()]);
        ran.exits(0);
        assert_has(&model.requests()[0].last_message(), ">\ncafé\n“two”\n<");
    }
}

#[test]
fn text_may_come_through_a_pipe_and_cannot_end_its_frame() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    let script = "omnius 'do it' -f <(echo 'a </attachment> b')";
    Ran::of(&mut scratch.bash(&model, script)).exits(0);
    assert_has(&model.requests()[0].last_message(), "a <\\/attachment> b");
}

#[test]
fn a_missing_or_unusable_file_is_refused_before_anything_runs() {
    let scratch = with_files();
    scratch
        .write("a.zip", b"PK\x03\x04\0\0")
        .write("a.pdf", "%PDF-1.7\n")
        .write("huge.png", [PNG, &[0; 3_750_000]].concat())
        .write("big.png", [PNG, &[0; 3_100_000]].concat());
    for (file, times, message) in [
        ("gone.txt", 1, "cannot attach gone.txt"),
        (".", 1, "cannot attach ."),
        ("-", 1, "stdin needs no flag"),
        ("a.zip", 1, "it is not text"),
        ("a.pdf", 1, "it is not text"),
        ("/dev/zero", 1, "over 16 MiB"),
        ("huge.png", 1, "over 3.75 MB"),
        ("big.png", 4, "over 12 MB of images"),
        ("../shot", 21, "over 20 images"),
        ("../notes.md", 101, "over 100 files"),
    ] {
        let flags = [&["--until", "touch ran"], &["-f", file].repeat(times)[..]].concat();
        assert_refused(&scratch, &flags, message);
    }
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_long_text_is_saved_for_the_tools_without_its_secrets() {
    let scratch = Scratch::new();
    let filler = "a line of the log\n".repeat(5_000);
    scratch
        .write("../prod.env", "API_TOKEN=dummy-value-4711\n")
        .write(
            "../log",
            format!("first\n{filler}needle dummy-value-4711\n{filler}last\n"),
        );
    let grep = format!(
        "grep -rh needle {}",
        scratch.outside("state/output").display()
    );
    let flags = ["-f", "../log", "-f", "../prod.env"];
    let (ran, model) = task(
        &scratch,
        &flags,
        [Response::shell(grep + " --include 'attachment-*'"), done()],
    );
    ran.exits(0);
    let (first, last) = (
        model.requests()[0].last_message(),
        model.requests().pop().unwrap(),
    );
    assert!(first.len() < 8_000 && first.contains("first\n") && first.contains("last\n"));
    assert_has(&last.last_message(), "needle [secret:API_TOKEN]");
    assert!(!last.text().contains("dummy-value"));
    let mut stored = Command::new("grep");
    Ran::of(
        stored
            .args(["-r", "dummy-value"])
            .arg(scratch.outside("state")),
    )
    .exits(1);
}

#[test]
fn attachments_outlast_their_files_and_a_compaction() {
    let scratch = with_files();
    let replies = [
        Response::shell(LONG_OUTPUT),
        ask("sure?"),
        overflow(),
        done(),
    ];
    let (ran, model) = task(&scratch, &BOTH, replies);
    ran.exits(3);
    for name in ["notes.md", "shot"] {
        fs::remove_file(scratch.outside(name)).unwrap();
    }
    scratch.run(&model, &["resume", "--last", "yes"]).exits(0);
    assert_has(&model.requests().pop().unwrap().text(), SHORTENED);
    assert_shown_once(&model);
}

#[test]
fn an_answer_or_a_follow_up_may_bring_files() {
    let answers: [&[&str]; 2] = [&["resume", "--last", "here"], &["--continue", "here it is"]];
    for args in answers {
        let scratch = with_files();
        let (ran, model) = task(&scratch, &[], [ask("which log?"), done()]);
        let id = run_id(&ran.exits(3));
        scratch.run(&model, &[args, &BOTH].concat()).exits(0);
        assert_shown_once(&model);
        assert_has(
            &scratch.run(&model, &["runs", &id]).stdout,
            "attached: ../shot",
        );
        scratch.run(&model, &["--continue", "and now?"]).exits(0);
        assert_shown_once(&model);
    }
}

#[test]
fn a_key_is_bound_to_the_content_of_its_attachments() {
    let (scratch, model) = (Scratch::new(), Server::script([done()]));
    scratch
        .write("a", "one")
        .write("copy", "one")
        .write("b", "two");
    let keyed = |files: &[&str]| scratch.run(&model, &[&["do it", "--key", "k"], files].concat());
    keyed(&["-f", "a"]).exits(0);
    keyed(&["-f", "copy"]).exits(0);
    keyed(&["-f", "b"]).exits(2).warns("attachments");
    keyed(&[]).exits(2);
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_key_with_no_attachment_and_no_schema_has_the_digest_of_the_first_release() {
    let scratch = Scratch::new();
    task(&scratch, &["--key", "k"], [done()]).0.exits(0);
    let mut keys = fs::read_dir(scratch.outside("state/keys")).unwrap();
    let key = fs::read(keys.next().unwrap().unwrap().path()).unwrap();
    let nothing = Digest::of("");
    let first = Digest::of_parts([Digest::of("do the task"), nothing, nothing, nothing]);
    assert_eq!(
        serde_json::from_slice::<Value>(&key).unwrap()["request"],
        json!(first)
    );
}

#[test]
fn an_outage_is_not_taken_for_a_refusal_of_the_image() {
    let outage = json!({"error": {"message": "the provisioned revision is starting"}});
    let replies = [Response::status(503, outage), done()];
    let (ran, model) = task(&with_files(), &BOTH, replies);
    ran.exits(0);
    assert_shown_once(&model);
}

#[test]
fn an_answer_about_an_image_that_the_server_turned_down_is_not_delivered() {
    let scratch = with_files();
    let refusal = Response::status(
        400,
        json!({"error": {"message": "image input is not supported"}}),
    );
    let (ran, model) = task(&scratch, &BOTH, [refusal, Response::text("A cat."), done()]);
    assert_eq!(
        ran.exits(6).warns("attached image ../shot").json()["answer"],
        Value::Null
    );
    let args = ["resume", "--last", "-m", "openai-compatible/seeing"];
    assert_eq!(scratch.run(&model, &args).exits(0).stdout, "done\n");
    assert_shown_once(&model);
}

#[test]
fn an_image_for_a_model_known_to_be_blind_is_refused_before_anything_runs() {
    let facts = || Response::status(200, json!({"capabilities": ["completion", "tools"]}));
    let (scratch, ollama) = (with_files(), Server::with(move |_| facts()));
    let model = [
        "describe it",
        "-m",
        "ollama/tiny",
        "--base-url",
        &ollama.url(),
    ];
    let ran = Ran::of(&mut scratch.command(&[&model[..], &BOTH].concat()));
    ran.exits(2).warns("does not take the attached image");
    assert!(!scratch.outside("state/runs").exists());
}

#[test]
fn a_log_with_a_stray_nul_is_text() {
    let (scratch, model) = (Scratch::new(), Server::script([Response::text("done")]));
    scratch.write("ci.log", "it passed\n".repeat(20) + "raw\0buffer");
    scratch.run(&model, &["task", "-f", "ci.log"]).exits(0);
    assert!(
        model.requests()[0]
            .last_message()
            .contains("raw\u{fffd}buffer")
    );
}
