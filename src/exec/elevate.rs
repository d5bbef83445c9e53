//! The one way to more privilege. sudo or pkexec asks for the password itself, on the terminal or
//! in a dialog, so it never passes through omnius.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use nix::unistd::{geteuid, getpgrp, tcgetpgrp};

use super::which;

#[derive(Debug)]
pub struct Elevation {
    /// The program that grants it and its options. Empty for root, who needs none.
    program: Vec<OsString>,
    shell: PathBuf,
    /// It may ask on the terminal, and so must stay in this process's session.
    pub prompts: bool,
    /// Made as soon as the privilege is granted.
    marker: PathBuf,
}

impl Elevation {
    /// Chooses a way that cannot wait for a person who is not there.
    pub fn find(temp: &Path) -> io::Result<Self> {
        let shell = which("bash").ok_or_else(|| io::Error::other("bash is not installed"))?;
        let terminal = File::open("/dev/tty").is_ok_and(|tty| tcgetpgrp(tty) == Ok(getpgrp()));
        let set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let desktop = set("DISPLAY") || set("WAYLAND_DISPLAY");
        let (program, options): (_, &[&str]) = match (which("sudo"), which("pkexec")) {
            (Some(sudo), _) if terminal => (Some(sudo), &["--"]),
            (Some(sudo), _) if set("SUDO_ASKPASS") => (Some(sudo), &["-A", "--"]),
            (None, Some(pkexec)) if terminal => (Some(pkexec), &[]),
            (sudo, Some(pkexec)) if desktop || sudo.is_none() => {
                (Some(pkexec), &["--disable-internal-agent"])
            }
            (Some(sudo), _) => (Some(sudo), &["-n", "--"]),
            _ if geteuid().is_root() => (None, &[]),
            _ => return Err(io::Error::other("neither sudo nor pkexec is installed")),
        };
        let options = options.iter().map(OsString::from);
        Ok(Self {
            prompts: terminal && program.is_some(),
            program: program
                .map(OsString::from)
                .into_iter()
                .chain(options)
                .collect(),
            shell,
            marker: temp.join(format!(".elevated-{:016x}", fastrand::u64(..))),
        })
    }

    /// All but the last argument, which is the command.
    pub(super) fn argv(&self, workspace: &Path) -> Vec<OsString> {
        let (shell, script) = (self.shell.as_os_str(), include_str!("elevate.sh"));
        let script = [shell, "-c".as_ref(), script.as_ref(), "omnius".as_ref()];
        let arguments = [workspace.as_os_str(), self.marker.as_os_str(), shell];
        let words = script.into_iter().chain(arguments).map(OsString::from);
        self.program.iter().cloned().chain(words).collect()
    }

    /// Whether the command got to run. An exit status cannot tell that from a wrong password.
    pub fn was_granted(&self) -> bool {
        self.marker.exists()
    }
}

impl Drop for Elevation {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.marker);
    }
}
