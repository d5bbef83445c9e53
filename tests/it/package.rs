//! The archive of `cargo package`. scripts/check_install.sh builds it.

use std::fs;
use std::path::Path;
use std::process::Command;

use omnius::catalog::sources;

use crate::support::scratch::{Ran, Scratch};

#[test]
fn the_package_holds_every_file_that_the_catalog_is_built_from() {
    let (root, unpacked) = (Path::new(env!("CARGO_MANIFEST_DIR")), Scratch::new());
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["package", "--list", "--offline", "--allow-dirty"]);
    for name in Ran::of(cargo.current_dir(root)).exits(0).stdout.lines() {
        // Cargo adds a few files of its own.
        unpacked.write(name, fs::read(root.join(name)).unwrap_or_default());
    }
    assert_eq!(sources::load(&unpacked.path("")).err(), None);
    assert_eq!(sources::load(&unpacked.path("")), sources::load(root));
}
