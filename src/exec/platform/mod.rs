//! The one seam for what differs between operating systems. Only Linux is tested.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod system;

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
