//! Recognisers that users add.

use super::*;
use crate::objective::intent::Probe;

const MANUAL: &str = include_str!("../../../../docs/RECOGNISERS.md");

fn with(json: &str) -> Result<Recognisers, String> {
    let mut recognisers = Recognisers::built_in();
    recognisers.add(json).map(|()| recognisers)
}

fn rule(rule: &str) -> String {
    format!(r#"{{"recognisers": [{{"programs": ["curl"], "rules": [{rule}]}}]}}"#)
}

#[test]
fn the_manuals_example_works_however_it_was_saved() {
    let example = MANUAL
        .split("```json\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    for json in [
        example.to_owned(),
        format!("\u{feff}{}\r\n", example.replace('\n', "\r\n")),
    ] {
        let recognisers = with(&json).unwrap();
        let analyse = |command| recognisers.analyse(command, &workspace);
        let first = analyse("shipit deploy web -e prod -f order.json")
            .effects
            .remove(0);
        let second = analyse("./shipit --env=prod deploy --file sub/copy.json web -v")
            .effects
            .remove(0);
        assert_eq!(first.intent, second.intent);
        assert_eq!(first.intent.identity.target, "prod/web");
        assert_eq!(
            first.probe,
            Some(Probe::Http("https://web.prod.example.com/health".into()))
        );
        assert_eq!(
            analyse("shipit destroy web -e prod").inverses[0].name,
            "prod/web"
        );
        assert_eq!(analyse("shipit deploy web --plan").effects, []);
    }
}

#[test]
fn a_users_rule_outranks_a_built_in_one_only_where_it_fits() {
    let recognisers = with(&rule(r#"{"matches": ["{$*}", "x.test/o$"]}"#)).unwrap();
    assert_eq!(recognisers.analyse(POST, &workspace).effects, []);
    assert_eq!(
        recognisers
            .analyse("curl -d a y.test", &workspace)
            .effects
            .len(),
        1
    );
}

#[test]
fn an_error_names_the_row_and_the_field() {
    for (text, expected) in [
        (r#"{"efect": {}}"#, "efect: unknown field"),
        (
            r#"{"effect": {"kind": "k"}}"#,
            "effect: missing field `target`",
        ),
        (
            r#"{"effect": {"kind": "", "target": "t"}}"#,
            "effect.kind: it is empty",
        ),
        (
            r#"{"effect": {"kind": "k", "target": "{$1"}}"#,
            "effect.target: \"{$1\" has a {",
        ),
        (
            r#"{"effect": {"kind": "k", "target": "{$0}"}}"#,
            "effect.target: \"$0\" is none of",
        ),
        (
            r#"{"effect": {"kind": "k", "target": "{$1:up}"}}"#,
            "effect.target: the filter",
        ),
        (
            r#"{"effect": {"kind": "k", "target": "{--to}"}}"#,
            "effect.target: --to is in neither",
        ),
        (
            r#"{"options": ["-t, --to"]}"#,
            "options[0]: \"-t, --to\" should be",
        ),
        (r#"{"unless": ["plan"]}"#, "unless[0]: \"plan\" should be"),
        (r#"{"matches": ["{$1}", "("]}"#, "matches: "),
    ] {
        let error = with(&rule(text)).unwrap_err();
        assert!(
            error.starts_with(&format!("recognisers[0].rules[0].{expected}")),
            "{error}"
        );
    }
    for json in [
        "",
        "[]",
        r#"{"recognisers": []} x"#,
        r#"{"schema": "omnius.effects.v2", "recognisers": []}"#,
    ] {
        assert!(with(json).is_err(), "{json}");
    }
}
