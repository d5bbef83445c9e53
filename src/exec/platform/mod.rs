//! The one seam for what differs between operating systems. Only Linux is tested.

#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(not(target_os = "linux"), path = "seatbelt.rs")]
mod confinement;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(all(test, target_os = "linux"))]
#[allow(dead_code, reason = "only its profile can be tested here")]
mod seatbelt;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod system;

use std::hash::{DefaultHasher, Hasher};

pub use confinement::{Confinement, can_confine};
pub use system::*;

use crate::objective::ProcessId;

/// A row of the system's process table.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub parent: i32,
    pub session: i32,
    /// It has exited, and waits to be reaped.
    pub dead: bool,
}

impl Process {
    pub fn is_child(&self) -> bool {
        self.parent == nix::unistd::getpid().as_raw()
    }
}

/// A number that a process hands down to all that it starts. Unlike a variable, it can still be
/// read from a daemon that has wiped its environment, written its title over it, or hidden it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    /// Far above any limit that somebody would set.
    const LEAST: u64 = 1 << 62;

    pub fn of(name: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(name.as_bytes());
        Self(Self::LEAST + hasher.finish() % Self::LEAST)
    }
}
