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
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=catalog");
    println!("cargo::rerun-if-changed=docs");
    println!("cargo::rustc-env=CATALOG_FORMAT={:x}", format_version());
    if env::var("TARGET")?.ends_with("linux-gnu") {
        // At a fixed address the loader has no tens of thousands of pointers to fix at each start.
        // The libraries, the heap and the stack are still placed at random.
        println!("cargo::rustc-link-arg-bins=-no-pie");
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
