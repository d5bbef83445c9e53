//! How the build gathers and checks the entries of a package.

use std::fs;

use omnius::catalog::{Entry, sources};
use serde_json::{Value, json};

use super::{entry, with};

const PAGE: &str = "\u{feff}# Exit codes\r\n\r\nWhat each\r\nmeans.\r\n\r\n## Zero\r\n";

fn load(entries: Value, intents: Value) -> Result<Vec<Entry>, String> {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in [
        ("docs/EXIT-CODES.md", PAGE.into()),
        (
            "catalog/entries/a.json",
            json!([entry("tool.a", "A", "")]).to_string(),
        ),
        ("catalog/entries/b.json", entries.to_string()),
        ("catalog/intents.json", intents.to_string()),
        ("catalog/other.json", "not entries".into()),
    ] {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    sources::load(root.path())
}

#[test]
fn a_page_becomes_a_guide_that_an_entry_may_add_to() {
    let plain = load(json!([]), json!([])).unwrap().remove(0);
    assert_eq!(
        [
            plain.id.as_str(),
            &plain.title,
            &plain.summary,
            plain.body.as_deref().unwrap()
        ],
        [
            "guide.exit-codes",
            "Exit codes",
            "What each means.",
            "# Exit codes\n\nWhat each\nmeans.\n\n## Zero\n"
        ]
    );
    let added = load(
        json!([{"id": "guide.exit-codes", "aliases": ["status"]}]),
        json!([]),
    )
    .unwrap();
    assert_eq!(added.len(), 2);
    assert_eq!(
        added[0],
        Entry {
            aliases: vec!["status".into()],
            ..plain
        }
    );
}

#[test]
fn the_build_refuses_a_broken_entry() {
    for (field, value, expected) in [
        ("titel", json!(""), "field `titel`: unknown field"),
        ("id", json!("tool.a"), "`tool.a` already names tool.a in"),
        ("id", json!("store.b"), "must start with `tool.`"),
        (
            "aliases",
            json!(["Tool.A"]),
            "`Tool.A` already names tool.a",
        ),
        (
            "related",
            json!(["tool.gone"]),
            "field `related`: there is no entry tool.gone",
        ),
        (
            "source_of_truth",
            json!(["gone.rs"]),
            "there is no file gone.rs",
        ),
        (
            "references",
            json!([{"type": "guide", "target": "gone.md"}]),
            "there is no file gone.md",
        ),
    ] {
        let error = load(
            json!([with(entry("tool.b", "B", ""), field, value)]),
            json!([]),
        )
        .unwrap_err();
        assert!(
            error.contains("b.json") && error.contains(expected),
            "{error}"
        );
    }
    let intents = json!([{"intent": "", "query": "", "expand": "tool.gone"}]);
    assert!(
        load(json!([]), intents)
            .unwrap_err()
            .contains("there is no entry tool.gone")
    );
}
