//! Checks the catalog and indexes it, so that the program embeds an index that is ready to search.

#![allow(clippy::print_stdout, reason = "cargo reads a build script's stdout")]

#[allow(dead_code, reason = "the library uses the rest")]
#[path = "src/catalog"]
mod catalog {
    pub mod analyzer;
    pub mod entry;
    pub mod index;
    pub mod pack;
    pub mod parse;
    pub mod sources;
}

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=catalog");
    println!("cargo::rerun-if-changed=docs");
    println!("cargo::rustc-env=CATALOG_FORMAT={:x}", format_version());
    if env::var("TARGET")?.ends_with("linux-gnu") {
        // At a fixed address the loader has no tens of thousands of pointers to fix at each start.
        // The libraries, the heap and the stack are still placed at random.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        if env::var("PROFILE")? == "release" && has_usual_linker() {
            let file = Path::new(&env::var("OUT_DIR")?).join("hot.ld");
            fs::write(&file, hot_code_first())?;
            println!("cargo::rustc-link-arg-bins=-T{}", file.display());
            // One library less to load at each start.
            if let Some(unwinder) = static_unwinder() {
                let flags = format!("--whole-archive,{unwinder},--no-whole-archive");
                println!("cargo::rustc-link-arg-bins=-Wl,{flags}");
            }
        }
    }
    match catalog::sources::load(Path::new("")) {
        Ok(entries) => {
            let file = Path::new(&env::var("OUT_DIR")?).join("catalog.index");
            fs::write(file, catalog::index::build(entries)?)?;
        }
        Err(problems) => problems
            .lines()
            .for_each(|line| println!("cargo::error={line}")),
    }
    Ok(())
}

/// A linker script that puts what a plain run executes side by side. Spread over the whole binary,
/// those functions take half a millisecond of page faults, and 5 MiB.
fn hot_code_first() -> String {
    let rule = |group: &str| {
        let names = group.lines().filter(|line| !line.starts_with('#'));
        let sections = names.map(|name| format!(".text.{name}* .text.unlikely.{name}*\n"));
        format!("*({})\n", String::from_iter(sections))
    };
    let groups = include_str!("scripts/hot_functions.txt").split("\n\n");
    let rules = String::from_iter(groups.map(rule));
    format!("SECTIONS {{ .text.hot : {{ {rules} }} }} INSERT BEFORE .text;\n")
}

fn static_unwinder() -> Option<String> {
    let mut compiler = Command::new("cc");
    let printed = compiler.arg("-print-file-name=libgcc_eh.a").output().ok()?;
    let path = String::from_utf8(printed.stdout).ok()?.trim().to_owned();
    Path::new(&path).is_file().then_some(path)
}

/// mold, gold and others cannot add a script to their own layout.
fn has_usual_linker() -> bool {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let chosen = ["RUSTC_LINKER", "MOLD_PATH"].map(env::var_os);
    !flags.contains("link") && chosen.iter().all(Option::is_none)
}

/// The version of cached indexes. It follows the code that writes them, so nobody has to raise it.
fn format_version() -> u64 {
    let mut hasher = DefaultHasher::new();
    let code = [
        include_str!("src/catalog/analyzer.rs"),
        include_str!("src/catalog/entry.rs"),
        include_str!("src/catalog/index.rs"),
        include_str!("src/catalog/pack.rs"),
        include_str!("src/catalog/parse.rs"),
        include_str!("src/catalog/stop_words.txt"),
    ];
    code.hash(&mut hasher);
    hasher.finish()
}
