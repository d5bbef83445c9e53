//! The published JSON Schemas are those of the real types, and real output fits them.

use std::fs;
use std::path::{Path, PathBuf};

use omnius::adjudication::case::Case;
use omnius::adjudication::receipt::Receipt;
use omnius::event::Event;
use omnius::journal::Report;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::run::{ask, done, post, service, task, write};
use crate::support::scratch::Scratch;
use crate::support::server::{Response, Server};

/// One line of `--output-format stream-json`: an event, or last of all the result.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Line {
    Event(Event<'static>),
    Last(Last),
}

#[derive(JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(dead_code, reason = "only its schema is used")]
enum Last {
    Result(Box<Report>),
}

fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/schemas/{name}.schema.json"))
}

fn derived<T: JsonSchema>(settings: SchemaSettings, name: &str) -> (PathBuf, String) {
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("title".into(), format!("omnius {name}").into());
    (file(name), format!("{:#}\n", schema.as_value()))
}

#[track_caller]
pub fn assert_fits(name: &str, document: &Value) {
    assert_eq!(errors(name, document), [""; 0], "{document:#}");
}

fn errors(name: &str, document: &Value) -> Vec<String> {
    let schema = serde_json::from_slice(&fs::read(file(name)).unwrap()).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let errors = validator.iter_errors(document);
    errors.map(|error| error.to_string()).collect()
}

#[test]
fn published_schemas_are_fresh() {
    let written = || SchemaSettings::draft2020_12().for_serialize();
    for (file, text) in [
        derived::<Report>(written(), "result"),
        derived::<Line>(written(), "event"),
        derived::<Case>(SchemaSettings::draft2020_12(), "case"),
        derived::<Receipt>(written(), "receipt"),
    ] {
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&file, &text).unwrap();
        }
        assert!(
            fs::read_to_string(&file).unwrap().replace("\r\n", "\n") == text,
            "{file:?} is out of date; run `UPDATE_DOCS=1 cargo test --test it are_fresh`"
        );
    }
}

#[test]
fn the_result_of_each_way_to_end_fits() {
    let endings = [
        (0, &["--check", "true"][..], done()),
        (0, &["--until", "true"], done()),
        (0, &[], Response::text("see https://example.com/a")),
        (3, &[], ask("which?")),
        (5, &["--max-turns", "1"], Response::shell("exit 1")),
        (6, &[], Response::status(401, "{}")),
    ];
    for (code, flags, reply) in endings {
        let (ran, _) = task(&Scratch::new(), flags, [reply]);
        assert_fits("result", &ran.exits(code).json());
    }
    let refused = [write("a", "b"), done()];
    let (ran, _) = task(&Scratch::new(), &["--sandbox", "read-only"], refused);
    let mut result = ran.exits(4).json();
    assert_fits("result", &result);
    result["status"] = "fine".into();
    assert_eq!(errors("result", &result).len(), 1);
}

#[test]
fn each_line_of_a_stream_fits() {
    let service = service();
    let model = Server::script([
        Response::status(500, "{}").header("retry-after", 0),
        Response::shell("exit 3"),
        post(&service, "a"),
        post(&service, "a"),
        write("made", "yes"),
        done(),
    ]);
    let flags = ["--output-format", "stream-json", "--network"];
    let args = [&["do the task", "--check", "test -f made"], &flags[..]].concat();
    let ran = Scratch::new().run(&model, &args).exits(0);
    for line in ran.stdout.lines() {
        assert_fits("event", &serde_json::from_str(line).unwrap());
    }
    for kind in ["retry", "effect", "check_result", "delta", "result"] {
        assert!(ran.stdout.contains(&format!(r#"{{"type":"{kind}""#)));
    }
    assert!(!errors("event", &json!({"type": "turn"})).is_empty());
}

#[test]
fn a_case_needs_its_three_fields_and_no_unknown_one() {
    let mut case = json!({"question": "q", "outcomes": ["a", "b"], "evidence": [{"path": "e"}]});
    assert_fits("case", &case);
    case["quorom"] = 2.into();
    assert_eq!(errors("case", &case).len(), 1);
    assert_eq!(errors("case", &json!({})).len(), 3);
}

#[test]
fn a_receipt_of_the_first_release_fits() {
    let receipt = serde_json::from_str(include_str!("adjudication/receipt-v1.json")).unwrap();
    assert_fits("receipt", &receipt);
    assert!(!errors("receipt", &json!({"schema": "omnius.receipt.v1"})).is_empty());
}
