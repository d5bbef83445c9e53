//! Other Unix systems, untested. With no process table, only a command's own process group is
//! stopped.

use std::io;
use std::path::PathBuf;

use super::{Process, Stamp};

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(())
}

pub fn take_stamp(_: Stamp) {}

pub fn stamp(_: i32) -> Option<Stamp> {
    None
}

pub fn children() -> Vec<Process> {
    Vec::new()
}

pub fn processes() -> Vec<Process> {
    Vec::new()
}

pub fn process(_: i32) -> Option<Process> {
    None
}

pub fn arguments(_: i32) -> Vec<String> {
    Vec::new()
}

pub fn variable(_: i32, _: &str) -> Option<String> {
    None
}

pub fn output_files(_: i32) -> Vec<PathBuf> {
    Vec::new()
}

pub fn is_served(_: u16) -> bool {
    false
}

pub fn listens(_: i32, _: u16) -> bool {
    false
}

pub fn connects(_: impl Iterator<Item = i32>, _: u16, _: u16) -> bool {
    false
}
