//! What a need or a name finds, and how it is printed.

use omnius::catalog::{Catalog, Query, render};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{Shelf, entry, ids, sample, with};
use crate::support::scratch::Ran;

#[test]
fn a_need_meets_other_forms_of_its_words() {
    let shelf = Shelf::new(&sample());
    for (need, id) in [
        (
            "How do I go about replacing a certificate?",
            "script.rotate",
        ),
        ("padlock", "script.rotate"),
        ("stock prices", "api.quote"),
        ("get_stock_price", "api.quote"),
        ("github", "api.hooks"),
        ("url", "api.hooks"),
        ("configuration", "api.hooks"),
        ("certif", "script.rotate"),
        ("CAFE\u{301}S", "page.cafe"),
        ("меню", "page.cafe"),
        ("明天的天气怎么样", "api.weather"),
    ] {
        assert_eq!(shelf.find(need), [id], "{need}");
    }
}

#[test]
fn a_typo_is_forgiven() {
    let shelf = Shelf::new(&sample());
    for need in [
        "databse",
        "dtaabase",
        "databaase",
        "databese",
        "adtabase",
        "dupm",
        "dattabasse",
    ] {
        assert_eq!(shelf.find(need), ["script.restore"], "{need}");
    }
}

#[test]
fn nonsense_and_chance_get_no_match() {
    let shelf = Shelf::new(&sample());
    for need in [
        "xqzv blorp",
        "?!*",
        "the of",
        "damp",
        "purple monkey dishwasher",
        "a sleepless night in Lisbon",
        "flooding",
    ] {
        assert_eq!(shelf.find(need), [""; 0], "{need}");
    }
    let ran = shelf.run("discover", &["xqzv"]);
    assert_eq!((ran.code, &*ran.stdout), (1, ""));
    assert!(ran.stderr.contains("no match") && ran.stderr.contains("--catalog tools.json"));
}

#[test]
fn a_page_must_hold_most_of_a_need() {
    let page = with(
        entry("page.a", "A", "B"),
        "body",
        json!("Copper pipes, zinc roofs, oak doors, slate floors."),
    );
    let shelf = Shelf::new(&json!([
        page,
        entry("page.b", "Paint", "Brushes, ladders and buckets")
    ]));
    assert_eq!(shelf.find("zinc"), ["page.a"]);
    assert_eq!(shelf.find("paint the oak doors"), ["page.b", "page.a"]);
    assert_eq!(shelf.find("paint, brushes and ladders for oak"), ["page.b"]);
}

#[test]
fn an_exact_id_or_alias_comes_first() {
    let shelf = Shelf::new(&sample());
    assert_eq!(shelf.find("outage undo")[0], "page.outage");
    assert_eq!(shelf.find(" undo  OUTAGE ")[0], "script.restore");
    assert_eq!(shelf.find("Script.Restore")[0], "script.restore");
}

#[test]
fn neighbouring_words_outrank_scattered_ones() {
    let shelf = Shelf::new(&json!([
        entry("a.x", "X", "red wine, white car"),
        entry("a.y", "Y", "white wine, red car")
    ]));
    assert_eq!(shelf.find("red car"), ["a.y", "a.x"]);
}

#[test]
fn the_kind_is_chosen_before_the_limit() {
    let shelf = Shelf::new(&sample());
    let ids = |args: &[&str]| ids(&shelf.run("discover", &[args, &["--json"]].concat()));
    assert_eq!(ids(&["restore", "--limit", "1"]), ["script.restore"]);
    assert_eq!(
        ids(&["restore", "--limit", "1", "--kind", "PAGE"]),
        ["page.outage"]
    );
    assert_eq!(ids(&["--kind", "page"]), ["page.cafe", "page.outage"]);
    assert_eq!(ids(&["padlock", "--kind", "page"]), [""; 0]);
    let ran = shelf.run("discover", &["restore", "--kind", "pages"]);
    assert_eq!(ran.code, 2);
    assert!(ran.stderr.contains("api, page, script"), "{ran:?}");
}

#[test]
fn a_need_may_be_unquoted_or_long_or_look_like_a_flag() {
    let shelf = Shelf::new(&sample());
    assert_eq!(
        ids(&shelf.run("discover", &["the", "padlock", "--json"])),
        ["script.rotate"]
    );
    for need in ["--padlock", "-padlock AND (\"", &"padlock ".repeat(10_000)] {
        assert_eq!(shelf.find(need), ["script.rotate"]);
    }
}

#[test]
fn piped_output_is_four_columns_with_no_escapes() {
    let shelf = Shelf::new(&json!([entry(
        "a.b",
        "Tab\there",
        "Two\r\nlines \u{1b}[2J\u{9b}"
    )]));
    let rows = shelf.run("discover", &["lines"]).stdout;
    assert_eq!(rows, "a.b\ta\tTab here\tTwo lines \\u{1b}[2J\\u{9b}\n");
    let page = shelf.run("show", &["a.b"]).stdout;
    assert!(page.contains("lines \\u{1b}[2J\\u{9b}"), "{page}");
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let shelf = Shelf::new(&sample());
    for name in ["discover", "show"] {
        let (_, writer) = std::io::pipe().unwrap();
        let ran = Ran::of(shelf.command(name, &["restore"]).stdout(writer));
        assert_eq!((ran.code, &*ran.stderr), (0, ""));
    }
}

#[test]
fn show_takes_any_name_of_an_entry() {
    let shelf = Shelf::new(&sample());
    for name in [
        "SCRIPT.RESTORE",
        "undo outage",
        "restore",
        "Restore the database",
    ] {
        assert_eq!(shelf.run("show", &[name, "--json"]).json(), sample()[0]);
    }
}

#[test]
fn show_suggests_and_never_guesses() {
    let shelf = Shelf::new(&json!([
        entry("tool.fetch", "A", "Download"),
        entry("command.fetch", "B", ""),
        entry("tool.edit", "C", "")
    ]));
    for (name, error, hint) in [
        ("tool.edti", "no entry", "did you mean tool.edit?"),
        ("command.edit", "no entry", "did you mean tool.edit?"),
        ("downloads", "no entry", "did you mean tool.fetch?"),
        (
            "fetch",
            "more than one entry",
            "tool.fetch or command.fetch?",
        ),
        ("tool.xqzv", "no entry", "omnius discover"),
    ] {
        let ran = shelf.run("show", &[name]);
        assert_eq!((ran.code, &*ran.stdout), (1, ""));
        assert!(
            ran.stderr.contains(error) && ran.stderr.contains(hint),
            "{ran:?}"
        );
    }
}

#[test]
fn show_prints_every_field() {
    let full = json!({
        "id": "v01", "kind": "v02", "title": "v03", "summary": "v04", "aliases": ["v05"],
        "keywords": ["v06"], "examples": ["v07"], "maturity": "v08", "layer": "v09",
        "audiences": ["v10"], "direct_callable": false, "use_when": ["v11"], "avoid_when": ["v12"],
        "prerequisites": ["v13"], "inputs": ["v14"], "outputs": ["v15"],
        "interfaces": [{"type": "v16", "target": "v17", "description": "v18"}],
        "workflow": [{"step": "v19", "action": "v20", "interface": "v21", "expected": "v22"}],
        "verification": [{"check": "v23", "expected": "v24"}],
        "failure_modes": [{"symptom": "v25", "likely_cause": "v26", "recovery": "v27"}],
        "references": [{"type": "v28", "target": "v29", "relation": "v30"}],
        "related": ["v31"], "source_of_truth": ["v32"], "body": "v33"
    });
    let shelf = Shelf::new(&json!([full]));
    assert_eq!(shelf.run("show", &["v01", "--json"]).json(), full);
    let page = shelf.run("show", &["v01"]).stdout;
    for text in (1..=33)
        .map(|n| format!("v{n:02}"))
        .chain(["callable: no".into()])
    {
        assert!(page.contains(&text), "{text} is not in {page}");
    }
}

#[test]
fn a_model_gets_hits_and_entries_without_the_search_fields() {
    let entry = with(
        sample()[1].clone(),
        "verification",
        json!([{"check": "curl", "expected": "200"}]),
    );
    let catalog = Catalog::open(&Shelf::new(&json!([entry])).path("tools.json"), None).unwrap();
    let hits = catalog.search(Query::new("padlock")).unwrap();
    assert_eq!(
        render::hits(&hits),
        "script.rotate: Replace expiring certificates."
    );
    assert_eq!(
        render::entry(&catalog.get("rotate").unwrap().unwrap()),
        "script.rotate: Rotate keys\nReplace expiring certificates.\nVerification:\n- curl; expect: 200"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_can_be_indexed_and_searched(text in "(?s)(.|[a-eA-E1 _.é天]){0,40}") {
        let shelf = Shelf::new(&json!([entry("a.b", &text, &text)]));
        let catalog = Catalog::open(&shelf.path("tools.json"), None).unwrap();
        let hits = catalog.search(Query::new(&text)).unwrap();
        prop_assert!(hits.len() == 1 && hits[0].summary == text && hits[0].score.is_finite());
        let embedded = Catalog::embedded().unwrap();
        prop_assert!(embedded.search(Query::new(&text)).is_ok() && embedded.suggest(&text).is_ok());
    }
}
