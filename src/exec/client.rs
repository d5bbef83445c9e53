//! Telling whether a connection to this process comes from one of its own commands.

use super::family;
use super::platform::{self, Process};

/// Whether the connection from the port `from` to the port `to` is a command's. One that came by
/// `--allow-port` was passed on by this process itself.
pub fn is_own_client(from: u16, to: u16) -> bool {
    let commands = family::find(Process::is_child);
    if commands.is_empty() {
        return false;
    }
    let pids = commands.iter().map(|process| process.id.pid);
    platform::connects(pids.chain([std::process::id() as i32]), from, to)
}
