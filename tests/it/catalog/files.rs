//! Users' catalog files, good and bad, and the cache of their indexes.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::json;

use super::{Shelf, entry, ids, sample, with};
use crate::support::scratch::{Ran, Scratch};

fn indexes(shelf: &Shelf) -> Vec<PathBuf> {
    let files = fs::read_dir(shelf.path("cache/catalogs")).unwrap();
    files.map(|file| file.unwrap().path()).collect()
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let shelf = Shelf::new(&sample());
    let clean = shelf.run("discover", &["café"]).exits(0).stdout;
    let text = format!("\u{feff}\n{:#}\n\n", sample()).replace('\n', "\r\n");
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        shelf.write(bytes);
        assert_eq!(shelf.run("discover", &["café"]).exits(0).stdout, clean);
    }
}

#[test]
fn a_bad_file_gets_an_error_that_names_the_entry_and_field() {
    let good = entry("a.one", "One", "First");
    let second =
        |field, value| json!([good, with(entry("a.two", "", ""), field, value)]).to_string();
    let shelf = Shelf::new(&json!([]));
    for (content, expected) in [
        (
            second("sumary", json!("")),
            "entry 2 (a.two): field `sumary`: unknown field",
        ),
        (
            second("aliases", json!("x")),
            "entry 2 (a.two): field `aliases`: invalid type",
        ),
        (
            second("workflow", json!([{"action": 1}])),
            "field `workflow[0].action`",
        ),
        (
            second("id", json!("A.One")),
            "entry 2 (A.One): field `id`: entry 1 has the same ID",
        ),
        (second("id", json!(" ")), "field `id`: must not be blank"),
        (
            second("id", json!("a\u{1b}[2J")),
            "(a\\u{1b}[2J): field `id`: holds a control",
        ),
        (
            second("kind", json!("k".repeat(513))),
            "field `kind`: over 512 bytes",
        ),
        (
            r#"[{"id": "a", "kind": "k", "title": ""}]"#.into(),
            "entry 1 (a): missing field `summary`",
        ),
        (
            r#"[["a", "k", "t", "s"]]"#.into(),
            "entry 1: not a JSON object",
        ),
        ("[\n{},\n]".into(), "line 3"),
        ("[".repeat(100_000), "not valid JSON"),
        (good.to_string(), "not a JSON array"),
        ("// tools\n[]".into(), "it starts with \"// tools"),
        (String::new(), "the file is empty"),
    ] {
        shelf.write(content);
        let ran = shelf.run("discover", &["one"]);
        assert_eq!((ran.code, &*ran.stdout), (2, ""), "{ran:?}");
        assert!(
            ran.stderr.contains("tools.json: ") && ran.stderr.contains(expected),
            "{ran:?}"
        );
    }
}

#[test]
fn a_missing_or_huge_file_is_refused() {
    let shelf = Shelf::new(&json!([]));
    let file = shelf.path("tools.json");
    File::create(&file).unwrap().set_len(257 << 20).unwrap();
    let huge = shelf.run("discover", &["x"]);
    assert!(
        huge.code == 2 && huge.stderr.contains("256 MiB"),
        "{huge:?}"
    );
    fs::remove_file(file).unwrap();
    let missing = shelf.run("show", &["x"]);
    assert!(
        missing.code == 2 && missing.stderr.contains("cannot read"),
        "{missing:?}"
    );
}

#[test]
fn an_empty_catalog_matches_nothing() {
    assert_eq!(
        Shelf::new(&json!([])).find("anything else at all, or databases"),
        [""; 0]
    );
}

#[cfg(unix)]
#[test]
fn a_catalog_may_come_through_a_pipe() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(sample().to_string().as_bytes()).unwrap();
    drop(writer);
    let scratch = Scratch::new();
    let mut command =
        scratch.command(&["discover", "padlock", "--json", "--catalog", "/dev/stdin"]);
    let ran = Ran::of(command.stdin(reader));
    assert_eq!(ids(&ran), ["script.rotate"]);
}

#[test]
fn the_index_is_reused_until_the_content_changes() {
    let backdate = |path: &PathBuf| {
        File::options()
            .write(true)
            .open(path)?
            .set_modified(SystemTime::UNIX_EPOCH)
    };
    let shelf = Shelf::new(&json!([entry("a.b", "", "apples")]));
    backdate(&shelf.path("tools.json")).unwrap();
    shelf.find("apples");
    let index = &indexes(&shelf)[0];
    backdate(index).unwrap();
    assert_eq!(shelf.find("apples"), ["a.b"]);
    assert_eq!(
        index.metadata().unwrap().modified().unwrap(),
        SystemTime::UNIX_EPOCH
    );

    // The same size and the same time.
    shelf.write(format!("{:#}", json!([entry("a.b", "", "grapes")])));
    backdate(&shelf.path("tools.json")).unwrap();
    assert_eq!(shelf.find("grapes"), ["a.b"]);
}

#[test]
fn a_damaged_index_is_rebuilt_to_the_same_bytes() {
    let (shelf, other) = (Shelf::new(&sample()), Shelf::new(&json!([])));
    let clean = shelf.run("discover", &["padlock"]).exits(0).stdout;
    other.find("padlock");
    let index = &indexes(&shelf)[0];
    let whole = fs::read(index).unwrap();
    let mut damaged = vec![fs::read(&indexes(&other)[0]).unwrap()];
    for at in (0..whole.len()).step_by(whole.len() / 5) {
        let mut flipped = whole.clone();
        flipped[at] ^= 1;
        damaged.extend([flipped, whole[..at].to_vec()]);
    }
    for bytes in damaged {
        fs::write(index, bytes).unwrap();
        assert_eq!(shelf.run("discover", &["padlock"]).exits(0).stdout, clean);
        assert!(fs::read(index).unwrap() == whole);
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_a_note() {
    let shelf = Shelf::new(&sample());
    fs::write(shelf.path("cache"), "not a folder").unwrap();
    let ran = shelf.run("discover", &["padlock", "--json"]);
    assert_eq!(ids(&ran), ["script.rotate"]);
    assert!(ran.stderr.contains("OMNIUS_CACHE_DIR"), "{ran:?}");
}

#[test]
fn concurrent_first_runs_agree_and_leave_one_index() {
    let shelf = Shelf::new(&sample());
    let start = |_| {
        shelf
            .command("discover", &["padlock", "--json"])
            .spawn()
            .unwrap()
    };
    for child in Vec::from_iter((0..20).map(start)) {
        let ran = Ran::after(child);
        assert_eq!(
            (ids(&ran), ran.stderr),
            (vec!["script.rotate".into()], String::new())
        );
    }
    assert_eq!(indexes(&shelf).len(), 1);
}

#[test]
fn only_the_newest_indexes_are_kept() {
    let shelf = Shelf::new(&sample());
    let folder = shelf.path("cache/catalogs");
    fs::create_dir_all(&folder).unwrap();
    for name in (0..40)
        .map(|n| format!("{n}.index"))
        .chain(["notes.txt".into()])
    {
        let file = File::create(folder.join(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    shelf.find("padlock");
    let kept = indexes(&shelf);
    assert_eq!(kept.len(), 32 + 1);
    assert!(kept.contains(&folder.join("notes.txt")));
    assert!(kept.iter().any(|file| file.metadata().unwrap().len() > 0));
}
