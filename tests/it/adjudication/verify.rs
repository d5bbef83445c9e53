//! `verify`, on a receipt that the first release wrote. That file never changes.

use omnius::adjudication::receipt::seal;
use omnius::adjudication::record::canonical_hash;
use omnius::adjudication::verify::{self, Check};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const FIRST_RELEASE: &str = include_str!("receipt-v1.json");

fn receipt() -> Value {
    serde_json::from_str(FIRST_RELEASE).unwrap()
}

fn failed(receipt: &Value) -> Vec<Check> {
    verify::text(&receipt.to_string())
        .problems
        .iter()
        .map(|problem| problem.check)
        .collect()
}

/// A JSON pointer to every value, at any depth.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, child)| (name.clone(), child))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(n, child)| (n.to_string(), child))
            .collect(),
        _ => Vec::new(),
    };
    let below = children
        .into_iter()
        .flat_map(|(name, child)| pointers(child, &format!("{at}/{name}")));
    below.chain([at.to_owned()]).collect()
}

/// Another value of the same type, so that the change is not caught merely as a bad format.
fn alter(value: &mut Value, text: &str, n: usize) {
    match value {
        Value::Null => *value = json!(text),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => *number = (number.as_u64().unwrap() + 1 + n as u64).into(),
        Value::String(old) if n.is_multiple_of(2) && old.to_uppercase() != *old => {
            *old = old.to_uppercase()
        }
        Value::String(old) => old.push_str(text),
        Value::Array(items) if !items.is_empty() => drop(items.remove(n % items.len())),
        Value::Array(items) => items.push(json!(text)),
        Value::Object(fields) if n.is_multiple_of(2) => {
            drop(fields.insert(format!("_{text}"), Value::Null))
        }
        Value::Object(fields) => {
            let name = fields.keys().nth(n / 2 % fields.len()).unwrap().clone();
            fields.remove(&name);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn changing_any_field_fails(text in ".{1,8}", n in 0..1000_usize) {
        let original = receipt();
        for pointer in pointers(&original, "") {
            let mut changed = original.clone();
            alter(changed.pointer_mut(&pointer).unwrap(), &text, n);
            prop_assert!(!failed(&changed).is_empty(), "{pointer} may change");
        }
    }
}

#[test]
fn a_receipt_of_the_first_release_verifies_however_it_is_spaced_or_saved() {
    let scratch = Scratch::new();
    let crlf = format!("\u{feff}{}", FIRST_RELEASE.replace('\n', "\r\n"));
    let sorted = serde_json_canonicalizer::to_string(&receipt()).unwrap();
    for text in [FIRST_RELEASE, &crlf, &sorted] {
        scratch.write("copy.json", text);
        let result = verified(&scratch, Path::new("copy.json"), &[])
            .exits(0)
            .json();
        assert_eq!(
            (&result["valid"], &result["outcome"]),
            (&json!(true), &json!("replace"))
        );
    }
}

#[test]
fn a_forgery_with_fresh_hashes_fails_the_check_that_it_breaks() {
    let seat = |at: usize| receipt()["seats"][at].take();
    for (pointer, value, check) in [
        (
            "/record/evidence/1/content",
            json!("All was well."),
            Check::Quotes,
        ),
        (
            "/ruling/citations/0/quote",
            json!("redis: p99 0.1 ms"),
            Check::Quotes,
        ),
        ("/seats/0/evidence_ids", json!(["E3"]), Check::Scopes),
        ("/seats/2/evidence_ids", json!(["E1", "E3"]), Check::Scopes),
        ("/seats", json!([seat(1), seat(2)]), Check::Scopes),
        (
            "/record/constituents",
            seats(&[&["E1"], &["E2"], &["E3"]]),
            Check::Scopes,
        ),
        ("/seats/1/finding/citations", json!([]), Check::Findings),
        ("/seats/0/finding", json!(null), Check::Quorum),
        ("/record/quorum", json!(3), Check::Quorum),
        (
            "/record/outcomes",
            json!(["keep", "replace", "Keep"]),
            Check::Admission,
        ),
        (
            "/admission",
            json!([{"code": "no_evidence", "field": "evidence"}]),
            Check::Admission,
        ),
        ("/dissent", json!([]), Check::Dissent),
        ("/outcome", json!("keep"), Check::Status),
        ("/status", json!("held"), Check::Status),
        ("/ruling", json!(null), Check::Status),
    ] {
        let mut forged = receipt();
        *forged.pointer_mut(pointer).unwrap() = value;
        forged["record_hash"] = json!(canonical_hash(&forged["record"]));
        forged["receipt_hash"] = json!(seal(forged.clone()));
        let failed = failed(&forged);
        assert!(
            failed.contains(&check) && !failed.contains(&Check::ReceiptHash),
            "{pointer}: {failed:?}"
        );
    }
}

#[test]
fn what_fails_is_named_and_nothing_else_is_reported() {
    let scratch = Scratch::new();
    scratch.write(
        "edited.json",
        FIRST_RELEASE.replace("for 11 minutes", "for 1 minute"),
    );
    let text = Ran::of(&mut scratch.command(&["verify", "edited.json"]))
        .exits(1)
        .stdout;
    assert!(
        text.starts_with("invalid\n  receipt_hash: ") && text.contains("\n  record_hash: "),
        "{text}"
    );
    assert!(
        verified(&scratch, Path::new("edited.json"), &[])
            .exits(1)
            .json()["outcome"]
            .is_null()
    );
}

#[test]
fn a_file_that_is_no_receipt_is_invalid_and_a_missing_one_is_bad_usage() {
    let scratch = Scratch::new();
    let twice = FIRST_RELEASE.replacen("\"outcome\":", "\"outcome\": \"keep\", \"outcome\":", 1);
    let later = FIRST_RELEASE.replace("receipt.v1", "receipt.v9");
    for text in [
        "",
        "[]",
        "{}",
        &FIRST_RELEASE[..99],
        &"[".repeat(9999),
        &twice,
        &later,
    ] {
        scratch.write("bad.json", text);
        let result = verified(&scratch, Path::new("bad.json"), &[])
            .exits(1)
            .json();
        assert_eq!(result["problems"][0]["check"], "format");
    }
    verified(&scratch, Path::new("missing.json"), &[])
        .exits(2)
        .warns("cannot read missing.json");
}

#[test]
fn an_edited_report_beside_the_receipt_fails() {
    let heard = hear(&agreeing(), &assigned(), 0);
    let (folder, report) = (
        heard.path.parent().unwrap(),
        heard.path.with_file_name("report.md"),
    );
    let text = fs::read_to_string(&report).unwrap();
    fs::write(&report, text.replace('\n', "\r\n")).unwrap();
    verified(&heard.scratch, folder, &[]).exits(0);
    fs::write(&report, text.replace("keep", "replace")).unwrap();
    assert_eq!(
        verified(&heard.scratch, folder, &[]).exits(1).json()["problems"][0]["check"],
        "report"
    );
}

#[test]
fn a_folder_is_checked_whole_and_one_bad_receipt_fails_it() {
    let server = agreeing();
    let first = hear(&server, &case(), 0);
    let other = with(case(), "id", json!("other"));
    let Heard { scratch, path, .. } = hear_in(first.scratch, &server, &other, &[], 0);
    let verify = |folder: &str| Ran::of(&mut scratch.command(&["verify", folder]));
    assert!(
        verify(".omnius")
            .exits(0)
            .stderr
            .contains("2 receipts, 0 invalid")
    );

    let edited = with(read(&path), "outcome", json!("replace"));
    fs::write(&path, edited.to_string()).unwrap();
    let ran = verify(".omnius").exits(1);
    let heads = Vec::from_iter(ran.stdout.lines().filter(|line| !line.starts_with(' ')));
    assert!(heads[0].starts_with("valid: .omnius/adjudications/cache/"));
    assert!(heads[1].starts_with("invalid: .omnius/adjudications/other/"));

    scratch.write("empty/notes.txt", "");
    assert!(verify("empty").exits(2).stderr.contains("no receipt.json"));
}
