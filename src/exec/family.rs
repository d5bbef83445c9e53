//! Finding and ending the processes that a run's commands started, wherever they have gone.

use std::collections::HashMap;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpid};
use tokio::time::{Instant, sleep};

use super::platform::{self, Process};
use crate::objective::ProcessId;

/// Every command inherits `RUN/JOB` in this variable, which survives `setsid` and a crash of omnius.
pub const MARK: &str = "OMNIUS_JOB";

/// How long a process has between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
const BRIEF_GRACE: Duration = Duration::from_millis(80);

/// What a process gets before KILL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    Term,
    /// TERM, and only a moment to act on it: a person is waiting.
    Brief,
    None,
}

pub fn is_running(id: ProcessId) -> bool {
    platform::process(id.pid).is_some_and(|process| process.id == id && !process.dead)
}

/// The living processes that `picks` picks, with their descendants. Never this process.
pub(super) fn find(picks: impl Fn(&Process) -> bool) -> Vec<Process> {
    let mut table = platform::processes();
    table.retain(|process| !process.dead && process.id.pid != getpid().as_raw());
    let (mut found, rest): (Vec<_>, Vec<_>) = table.into_iter().partition(picks);
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in rest {
        children.entry(process.parent).or_default().push(process);
    }
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.id.pid).unwrap_or_default());
        next += 1;
    }
    found
}

pub(super) fn mark(process: &Process) -> String {
    platform::variable(process.id.pid, MARK).unwrap_or_default()
}

/// Gives notice to the `groups` and to what `living` finds, and KILL to whatever outlasts the grace.
pub(super) async fn end(notice: Notice, groups: &[Pid], living: impl Fn() -> Vec<Process>) {
    let send = |signal, processes: &[Process]| {
        let grouped = |process: &&Process| {
            let group = nix::unistd::getpgid(Some(Pid::from_raw(process.id.pid)));
            group.is_ok_and(|group| groups.contains(&group))
        };
        for process in processes.iter().filter(|process| !grouped(process)) {
            let _ = kill(Pid::from_raw(process.id.pid), signal);
        }
        for group in groups {
            let _ = killpg(*group, signal);
        }
    };
    let mut left = living();
    let (first, grace) = match notice {
        Notice::Term => (Signal::SIGTERM, GRACE),
        Notice::Brief => (Signal::SIGTERM, BRIEF_GRACE),
        Notice::None => (Signal::SIGKILL, GRACE),
    };
    send(first, &left);
    // A stopped process cannot act on TERM.
    send(Signal::SIGCONT, &left);
    let start = Instant::now();
    // Not even KILL ends a process that is stuck in the kernel, so the wait has a bound.
    while !left.is_empty() && start.elapsed() < grace + GRACE {
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(1), grace / 40)).await;
        left = living();
        if start.elapsed() >= grace {
            send(Signal::SIGKILL, &left);
        }
    }
    send(Signal::SIGKILL, &left);
}
