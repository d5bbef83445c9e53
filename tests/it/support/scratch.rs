//! A scratch workspace in which the real binary runs with a clean environment.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::server::Server;

/// Holds `work` (the workspace), `state`, `home`, `tmp` and `bin` (first on the PATH).
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["work", "home", "tmp", "bin"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self(root)
    }

    /// A path beside the workspace.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A path in the workspace.
    pub fn path(&self, name: &str) -> PathBuf {
        self.outside("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes an executable shell script. `../bin/NAME` stands in for a program.
    pub fn script(&self, name: &str, body: &str) -> &Self {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// The file's text, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The binary, with no model set and stdin closed.
    pub fn command(&self, args: &[&str]) -> Command {
        let path = std::env::var("PATH").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_omnius"));
        command
            .args(args)
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", format!("{}:{path}", self.outside("bin").display()))
            .env("HOME", self.outside("home"))
            .env("TMPDIR", self.outside("tmp"))
            .env("OMNIUS_STATE_DIR", self.outside("state"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// The binary, with `model` as its model.
    pub fn against(&self, model: &Server, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command
            .env("OMNIUS_MODEL", "openai-compatible/scripted")
            .env("OMNIUS_BASE_URL", model.base_url());
        command
    }

    /// A script of bash in the same surroundings, with the binary on its PATH.
    pub fn bash(&self, model: &Server, script: &str) -> Command {
        let (omnius, mut bash) = (self.against(model, &[]), Command::new("bash"));
        let link = self.outside("bin/omnius");
        if !link.exists() {
            std::os::unix::fs::symlink(omnius.get_program(), link).unwrap();
        }
        let set = omnius
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?)));
        bash.args(["-c", script])
            .current_dir(self.path(""))
            .env_clear()
            .envs(set);
        bash
    }

    pub fn run(&self, model: &Server, args: &[&str]) -> Ran {
        Ran::of(&mut self.against(model, args))
    }
}

/// What a finished process left.
#[derive(Debug)]
pub struct Ran {
    /// -1 when a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn after(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    /// Sends the child a signal and waits for it.
    pub fn signalled(child: Child, signal: Signal) -> Self {
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        Self::after(child)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn warns(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in\n{}",
            self.stderr
        );
        self
    }

    /// The last line of stdout.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.stdout.lines().last().unwrap_or_default())
            .unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

/// Waits until `holds`, and panics after 20 s.
#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 20, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Whether the process with this ID runs, and is not merely waiting to be reaped.
pub fn is_running(pid: &str) -> bool {
    let pid: u32 = pid.trim().parse().expect("a process ID");
    let stat = fs::read_to_string(Path::new("/proc").join(format!("{pid}/stat")));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}
