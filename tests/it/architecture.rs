//! The shape of the source, as docs/ARCHITECTURE.md states it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex_lite::Regex;

/// The modules that the page's table names, from the top down.
fn layers(root: &Path) -> Vec<String> {
    let page = fs::read_to_string(root.join("docs/ARCHITECTURE.md")).unwrap();
    let cells = page.lines().filter_map(|line| line.strip_prefix("| `src/"));
    let cells = cells.filter_map(|row| row.split('|').next());
    let name = Regex::new(r"(\w+)(?:/|\.rs)`").unwrap();
    let names = cells.flat_map(|cell| name.captures_iter(cell));
    names.map(|found| found[1].into()).collect()
}

/// The top-level modules that a file reaches, which lies `depth` modules below the crate's root.
fn imports(source: &str, depth: usize) -> BTreeSet<String> {
    let code = source.lines().filter(|it| !it.trim().starts_with("//"));
    let code = Vec::from_iter(code).join("\n");
    // A module within the file lies one deeper, and only tests have one.
    let code = code.split("\nmod tests {").next().unwrap();
    let path = format!(r"(?:\bcrate::|[^:\w](?:super::){{{depth}}})(\w+|\{{[^;]*)");
    let first = Regex::new(r"[{,]\s*(\w+)(?:::\{[^}]*\})?").unwrap();
    let mut found = BTreeSet::new();
    for path in Regex::new(&path).unwrap().captures_iter(code) {
        let list = format!(",{}", &path[1]);
        found.extend(first.captures_iter(&list).map(|name| name[1].into()));
    }
    found
}

#[test]
fn every_form_of_import_is_seen() {
    let source = "use crate::{a, b::{X, y}, c::Z};\n// crate::no\nfn f() { crate::d::g(super::super::e::H, super::own) }";
    assert_eq!(
        Vec::from_iter(imports(source, 2)),
        ["a", "b", "c", "d", "e"]
    );
}

#[test]
fn imports_point_down_the_table() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (layers, src) = (layers(root), root.join("src"));
    let mut faults = BTreeSet::new();
    for entry in ignore::Walk::new(&src).map(Result::unwrap) {
        let file = entry.path().strip_prefix(&src).unwrap();
        let module = file.with_extension("");
        let module = Vec::from_iter(
            module
                .iter()
                .flat_map(|it| it.to_str())
                .filter(|it| *it != "mod"),
        );
        if file.extension().is_none_or(|it| it != "rs") || ["lib", "main"].contains(&module[0]) {
            continue;
        }
        let Some(place) = layers.iter().position(|layer| layer == module[0]) else {
            faults.insert(format!("{} is not in the table", module[0]));
            continue;
        };
        let imports = imports(&fs::read_to_string(entry.path()).unwrap(), module.len());
        let above = layers[..place].iter().filter(|it| imports.contains(*it));
        faults.extend(above.map(|layer| format!("{} imports {layer}", file.display())));
    }
    assert!(
        faults.is_empty(),
        "against docs/ARCHITECTURE.md: {faults:#?}"
    );
}
