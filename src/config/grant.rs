//! The one setting that would lift a refusal of the sandbox.

use std::fmt;
use std::path::PathBuf;

use super::{AllowedHost, RunOptions, SandboxMode};

/// It is shown as its flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grant {
    WorkspaceWrite,
    Write(PathBuf),
    Read(PathBuf),
    Network,
    Port(u16),
    Host(AllowedHost),
    Elevation,
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WorkspaceWrite => write!(f, "--sandbox workspace-write"),
            Self::Write(folder) => write!(f, "--add-dir {}", folder.display()),
            Self::Read(path) => write!(f, "--allow-read {}", path.display()),
            Self::Network => write!(f, "--network"),
            Self::Port(port) => write!(f, "--allow-port {port}"),
            Self::Host(host) => write!(f, "--allow-host {host}"),
            Self::Elevation => write!(f, "--allow-elevation"),
        }
    }
}

serde_plain::derive_serialize_from_display!(Grant);

impl Grant {
    /// Adds it to `options`. A list replaces a list, so one that is empty starts as that of `lower`.
    pub fn add_to(&self, options: &mut RunOptions, lower: &RunOptions) {
        fn push<T: Clone>(list: &mut Vec<T>, lower: &[T], item: &T) {
            if list.is_empty() {
                list.extend_from_slice(lower);
            }
            list.push(item.clone());
        }
        match self {
            Self::WorkspaceWrite => options.sandbox = Some(SandboxMode::WorkspaceWrite),
            Self::Write(folder) => push(&mut options.add_dir, &lower.add_dir, folder),
            Self::Read(path) => push(&mut options.allow_read, &lower.allow_read, path),
            Self::Network => options.network = true,
            Self::Port(port) => push(&mut options.allow_port, &lower.allow_port, port),
            Self::Host(host) => push(&mut options.allow_host, &lower.allow_host, host),
            Self::Elevation => options.allow_elevation = true,
        }
    }
}
