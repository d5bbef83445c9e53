//! `--output-schema FILE`.

use super::*;
use crate::schemas::assert_fits;

const FLAG: [&str; 2] = ["--output-schema", "../schema.json"];

fn wanting(schema: Value) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(FLAG[1], schema.to_string());
    scratch
}

fn counting() -> Scratch {
    let count = json!({"type": "integer", "minimum": 1});
    wanting(json!({"type": "object", "properties": {"count": count}, "required": ["count"]}))
}

fn counted(count: i32) -> Response {
    Response::text(format!("{{ \"count\": {count} }}"))
}

fn shaped<const N: usize>(
    scratch: &Scratch,
    flags: &[&str],
    replies: [Response; N],
) -> (Ran, Server) {
    task(scratch, &[&FLAG, flags].concat(), replies)
}

fn as_text(scratch: &Scratch, model: &Server) -> Ran {
    scratch.run(model, &["count them", FLAG[0], FLAG[1]])
}

#[test]
fn tools_are_still_called_on_a_server_that_skips_them_under_a_response_format() {
    let model = Server::with(|request| match &request.tool_results()[..] {
        _ if request.json().get("response_format").is_some() => counted(99),
        [] => Response::shell("echo $((6 * 7))"),
        [result, ..] => counted(if result.contains("42") { 42 } else { 0 }),
    });
    assert_eq!(
        as_text(&counting(), &model).exits(0).stdout,
        "{\"count\":42}\n"
    );
    assert_has(
        &model.requests()[0].last_message(),
        r#""required":["count"]"#,
    );
}

#[test]
fn the_result_has_the_answer_as_a_value_and_the_schema_as_a_criterion() {
    let wrapped = Response::text("Here it is:\n```json\n{\"count\": 3}\n```\nAnything else?");
    let ran = shaped(&counting(), &[], [wrapped]).0.exits(0);
    let result = ran.json();
    assert_eq!(result["status"], "verified");
    assert_eq!(result["answer"], r#"{"count":3}"#);
    assert_eq!(result["structured_output"], json!({"count": 3}));
    assert_eq!(column(&ran, "criteria", "status"), ["satisfied"]);
    assert_fits("result", &result);
}

#[test]
fn any_kind_of_value_may_be_the_answer() {
    for (kind, answer) in [
        ("null", "null"),
        ("string", "\"a\\nb\""),
        ("boolean", "false"),
    ] {
        let model = Server::script([Response::text(answer)]);
        let ran = as_text(&wanting(json!({"type": kind})), &model).exits(0);
        assert_eq!(ran.stdout, format!("{answer}\n"));
    }
}

#[test]
fn errors_go_back_to_the_model_and_no_check_is_spent_on_them() {
    let scratch = counting();
    let replies = [done(), counted(0), counted(2)];
    let (ran, model) = shaped(&scratch, &["--check", "echo ran >> log"], replies);
    assert_eq!(ran.exits(0).json()["structured_output"]["count"], 2);
    assert_has(&model.requests()[1].last_message(), "it is not JSON");
    assert_has(
        &model.requests()[2].last_message(),
        "at /count: 0 is less than",
    );
    assert_eq!(scratch.read("log"), "ran\n");
}

#[test]
fn four_misses_pause_the_run_and_it_resumes_without_the_file() {
    let scratch = counting();
    let model = Server::script([0, 0, 0, 0, 0, 5].map(counted));
    let ran = as_text(&scratch, &model)
        .exits(5)
        .warns("no answer that fits")
        .warns("at /count");
    assert_eq!((ran.stdout.as_str(), model.requests().len()), ("", 4));
    std::fs::remove_file(scratch.path(FLAG[1])).unwrap();
    assert_eq!(
        scratch.run(&model, &["resume", "--last"]).exits(0).stdout,
        "{\"count\":5}\n"
    );
}

#[test]
fn a_resume_may_correct_the_schema() {
    let scratch = counting();
    let (ran, model) = shaped(&scratch, &[], [counted(0)]);
    assert_eq!(ran.exits(5).json()["reason"]["kind"], "invalid_answer");
    scratch.write("lax.json", r#"{"maxProperties":1}"#);
    let args = [
        "resume", "--last", "--json", "--check", "true", FLAG[0], "lax.json",
    ];
    let ran = scratch.run(&model, &args).exits(0);
    assert_eq!(column(&ran, "criteria", "status"), ["satisfied"; 2]);
    assert_has(&model.requests()[4].last_message(), "maxProperties");
}

#[test]
fn a_valid_answer_does_not_stand_in_for_a_check() {
    let flags = ["--check", "test -f made"];
    let (ran, _) = shaped(
        &counting(),
        &flags,
        [counted(1), write("made", ""), counted(2)],
    );
    assert_eq!(ran.exits(0).json()["structured_output"]["count"], 2);
    let result = shaped(&counting(), &flags, [counted(1)]).0.exits(5).json();
    assert_eq!(result.get("structured_output"), None);
}

#[test]
fn it_lifts_no_blocker_bars_no_effect_and_vouches_for_no_file() {
    for answer in [counted(1), Response::text("Sorry, I may not write.")] {
        let flags = ["--sandbox", "read-only"];
        shaped(&counting(), &flags, [write("a", "b"), answer])
            .0
            .exits(4);
    }
    let service = service();
    let replies = [write("a", "b"), counted(1), post(&service, "a"), counted(1)];
    let (ran, _) = shaped(&counting(), &["--network"], replies);
    ran.exits(0).warns("no check of yours was run");
    assert_eq!(service.requests().len(), 1);
}

#[test]
fn an_until_that_passes_at_the_start_still_gets_an_answer_but_no_tool() {
    let scratch = counting();
    let replies = [write("made", ""), done(), done(), done(), counted(1)];
    let (ran, model) = shaped(&scratch, &["--until", "true"], replies);
    let result = ran.exits(0).warns("so no tool ran").json();
    assert_eq!(result["structured_output"]["count"], 1);
    assert_eq!(result["already_satisfied"], true);
    assert_eq!(model.requests()[0].json()["tool_choice"], "none");
    assert!(!scratch.path("made").exists());
}

#[test]
fn work_that_until_has_proven_is_not_exit_0_without_valid_json() {
    let endings = [
        (5, "9", done()),
        (5, "9", Response::shell("ls")),
        (5, "1", counted(1)),
        (6, "9", Response::status(401, "{}")),
    ];
    for (code, turns, reply) in endings {
        let (scratch, flags) = (
            counting(),
            ["--until", "test -f made", "--max-turns", turns],
        );
        shaped(&scratch, &flags, [write("made", ""), reply])
            .0
            .exits(code);
        let ran = scratch.run(&Server::script([counted(7)]), &["resume", "--last"]);
        assert_eq!(ran.exits(0).stdout, "{\"count\":7}\n");
    }
}

#[test]
fn a_question_stays_off_stdout() {
    let ran = as_text(&counting(), &Server::script([ask("Which ones?")]));
    assert_eq!(ran.exits(3).warns("Which ones?").stdout, "");
}

#[test]
fn a_key_gives_the_recorded_value_and_is_bound_to_the_schema() {
    let (scratch, flags) = (counting(), ["--key", "k"]);
    shaped(&scratch, &flags, [counted(4)]).0.exits(0);
    let (ran, model) = shaped(&scratch, &flags, [counted(5)]);
    assert_eq!(ran.exits(0).json()["structured_output"]["count"], 4);
    assert!(model.requests().is_empty());
    shaped(scratch.write(FLAG[1], "{}"), &flags, [counted(5)])
        .0
        .exits(2);
}

#[test]
fn the_schema_is_shown_again_after_a_compaction() {
    let replies = [Response::shell(LONG_OUTPUT), overflow(), counted(1)];
    let (ran, model) = shaped(&counting(), &[], replies);
    ran.exits(0);
    let message = model.requests().pop().unwrap().last_message();
    assert_has(&message, SHORTENED);
    assert_has(&message, r#""required":["count"]"#);
}

#[test]
fn a_model_with_no_tools_is_held_to_the_schema_as_it_writes() {
    let answer =
        |text: Value| Response::text(json!({"action": "answer", "text": text}).to_string());
    let replies = [answer(json!({"count": 0})), answer(json!("{\"count\":2}"))];
    let (ran, model) = shaped(&counting(), &["--actions", "schema"], replies);
    assert_eq!(ran.exits(0).json()["structured_output"]["count"], 2);
    let menu = model.requests()[0].json()["response_format"].to_string();
    assert_has(
        &menu,
        r#""text":{"type":"object","properties":{"count":{"type":"integer"}}"#,
    );
    assert!(!menu.contains("write"), "{menu}");
    assert_has(&model.requests()[1].last_message(), "at /count");
}

#[test]
fn what_is_validated_is_what_is_printed() {
    let scratch = wanting(json!({"items": {"format": "uri"}}));
    scratch
        .write(".env", "API_TOKEN=dummy-value-4711")
        .write("a", "https://example.com/given");
    let replies = [
        r#"["https://example.com/unseen"]"#,
        r#"["urn:a b:dummy-value-4711"]"#,
        r#"["https://example.com/given"]"#,
    ];
    let (ran, model) = shaped(
        &scratch,
        &["--strict-urls", "-f", "a"],
        replies.map(Response::text),
    );
    assert_eq!(column(&ran.exits(0), "urls", "receipt"), ["given"]);
    assert_has(&model.requests()[1].last_message(), "URL withheld");
    assert_has(&model.requests()[2].last_message(), "[secret:API_TOKEN]");
}

#[test]
fn a_schema_means_the_same_however_it_was_saved() {
    for bytes in as_saved("\n{\n\t\"enum\": [\"café\"]\n}\n\n") {
        let (scratch, replies) = (Scratch::new(), ["\"cafe\"", "\"café\""].map(Response::text));
        let (ran, _) = shaped(scratch.write(FLAG[1], bytes), &[], replies);
        assert_eq!(ran.exits(0).json()["structured_output"], "café");
    }
}

#[test]
fn a_bad_schema_is_refused_and_no_reference_is_followed() {
    let (scratch, host) = (
        Scratch::new(),
        Server::script([Response::status(200, "{}")]),
    );
    assert_refused(&scratch, &FLAG, "cannot read the output schema");
    let file = format!(
        "file://{}",
        scratch
            .write("other.json", "{}")
            .path("other.json")
            .display()
    );
    for (schema, message) in [
        ("{\"type\": \"object\",}".into(), "line 1 column"),
        (json!({"type": "objekt"}).to_string(), "at /type"),
        (json!({"pattern": "("}).to_string(), "cannot use"),
        (json!([1]).to_string(), "cannot use"),
        (
            json!({"name": "n", "schema": {"type": "object"}}).to_string(),
            "any answer would fit",
        ),
        (json!({"$ref": "#/$defs/gone"}).to_string(), "$ref"),
        (json!({"$ref": host.url()}).to_string(), "$ref"),
        (json!({"$ref": file}).to_string(), "$ref"),
        (
            json!({"const": "a".repeat(128 << 10)}).to_string(),
            "over 128 KiB",
        ),
    ] {
        assert_refused(scratch.write(FLAG[1], schema), &FLAG, message);
    }
    assert_eq!(host.connections(), 0);
}

#[test]
fn an_answer_that_proves_to_hold_a_secret_is_not_printed_unless_it_still_fits() {
    let scratch = wanting(json!({"pattern": "^dummy"}));
    // A folder this deep is searched for secrets only when the first command runs.
    scratch.write("a/b/c/.env", "API_TOKEN=dummy-value-4711");
    let replies = [Response::text("\"dummy-value-4711\"")];
    let (ran, model) = shaped(&scratch, &["--check", "true"], replies);
    assert!(!ran.exits(5).stdout.contains("dummy-value"));
    assert_eq!(model.requests().len(), 1);
}
