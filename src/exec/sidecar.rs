//! A program that the user has named to serve a run over its stdin and stdout. It runs outside the
//! sandbox, and is none of the run's background work.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpgid};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::family::{self, Notice};
use super::platform::{self, Process, Stamp};
use crate::secrets::{Redactor, Secrets};

/// How long it has to leave by itself once its stdin is closed.
const LEAVE: Duration = Duration::from_millis(500);
const STDERR_BYTES: usize = 600;

/// Dropping it kills its process group.
pub struct Sidecar {
    child: Child,
    group: Pid,
    warden: Option<Child>,
    stamp: Stamp,
    stderr: JoinHandle<Vec<u8>>,
}

pub struct Parting {
    /// `None` if it had to be stopped.
    pub status: Option<ExitStatus>,
    /// The end of it, redacted.
    pub stderr: String,
}

impl Sidecar {
    pub fn start(
        mut command: Command,
        secrets: &Secrets,
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        command.env(family::MARK, "mcp").process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let stamp = Stamp::of(&format!("mcp/{}", fastrand::u64(..)));
        let prepare = move || {
            platform::take_stamp(stamp);
            platform::die_with_parent()
        };
        // SAFETY: `prepare` makes only system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(prepare) };
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        let pipes = child.stdout.take().zip(child.stdin.take());
        let (Some(pid), Some(pipes), Some(stderr)) = (child.id(), pipes, child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let sidecar = Self {
            child,
            warden: warden(pid as i32).ok(),
            group: Pid::from_raw(pid as i32),
            stamp,
            stderr: tokio::spawn(tail(stderr, Redactor::new(secrets))),
        };
        Ok((sidecar, pipes))
    }

    /// Ends it and all that it started, after `hang_up` has closed its stdin.
    pub async fn end(mut self, hang_up: impl Future<Output = ()>) -> Parting {
        let (group, stamp) = (self.group, self.stamp);
        let pid = |it: &Process| Pid::from_raw(it.id.pid);
        let grouped = |it: &Process| getpgid(Some(pid(it))) == Ok(group);
        // With no stamp, a child that has left the group can be traced only while its parent lives.
        let known = family::find(grouped);
        hang_up.await;
        let status = timeout(LEAVE, self.child.wait()).await.ok();
        let is_ours = |it: &Process| {
            grouped(it)
                || known.iter().any(|own| own.id == it.id)
                || platform::stamp(it.id.pid) == Some(stamp)
        };
        family::end(Notice::Term, &[group], || family::find(is_ours)).await;
        let _ = timeout(LEAVE, self.child.wait()).await;
        if let Some(warden) = &mut self.warden {
            let _ = timeout(LEAVE, warden.wait()).await;
        }
        // Its orphans have become this process's children.
        for orphan in (platform::children().iter()).filter(|it| it.dead && is_ours(it)) {
            let _ = waitpid(pid(orphan), Some(WaitPidFlag::WNOHANG));
        }
        let stderr = timeout(LEAVE, &mut self.stderr).await.ok();
        let stderr = stderr.and_then(Result::ok).unwrap_or_default();
        Parting {
            status: status.and_then(Result::ok),
            stderr: console::strip_ansi_codes(String::from_utf8_lossy(&stderr).trim()).into(),
        }
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        self.stderr.abort();
        // Once it has been waited for, its number may be another's.
        if self.child.id().is_some() {
            let _ = killpg(self.group, Signal::SIGKILL);
        }
    }
}

/// A member of the group that kills it once its stdin closes. That happens however omnius ends,
/// and the signal for a parent's death reaches only the first process.
fn warden(group: i32) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "read -r line; kill -9 0"]);
    command.env_clear().env(family::MARK, "mcp");
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(group).stdin(Stdio::piped()).spawn()
}

async fn tail(mut stderr: ChildStderr, mut redactor: Redactor) -> Vec<u8> {
    let (mut kept, mut buffer) = (Vec::new(), vec![0; 8192]);
    while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
        kept.extend(redactor.push(&buffer[..read]));
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
    }
    kept.extend(redactor.finish());
    kept
}
