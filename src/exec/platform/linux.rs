//! Linux: `/proc` tells about processes.

use std::collections::HashSet;
use std::path::PathBuf;
use std::{fs, io};

use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{getpid, gettid};

use super::{Process, Stamp};
use crate::objective::ProcessId;

/// Makes orphans children of this process, so that none can slip away by forking twice.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

/// Safe between fork and exec.
pub fn die_with_parent() -> io::Result<()> {
    Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
}

/// Keeps the stamp in the soft limit on file locks, which Linux hands down and has not enforced
/// since 2.4. Under a hard limit it does nothing. Safe between fork and exec.
pub fn take_stamp(stamp: Stamp) {
    let limit = libc::rlimit {
        rlim_cur: stamp.0 as libc::rlim_t,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: the call takes a number and a struct that outlives it.
    unsafe { libc::setrlimit(libc::RLIMIT_LOCKS, &limit) };
}

pub fn stamp(pid: i32) -> Option<Stamp> {
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
    let (_, row) = limits.split_once("Max file locks")?;
    let soft = row.split_whitespace().next()?.parse().ok()?;
    (soft >= Stamp::LEAST).then_some(Stamp(soft))
}

/// What this thread started, and the orphans, which the kernel gives to the first thread.
pub fn children() -> Vec<Process> {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    if waitid(Id::All, peek).is_err() {
        return Vec::new();
    }
    let threads = HashSet::from([getpid(), gettid()]).into_iter();
    let lists = threads.map(|id| fs::read_to_string(format!("/proc/self/task/{id}/children")));
    match lists.collect::<io::Result<String>>() {
        Ok(list) => (list.split_whitespace())
            .filter_map(|pid| process(pid.parse().ok()?))
            .collect(),
        // The kernel was built without these lists.
        Err(_) => Vec::from_iter(processes().into_iter().filter(Process::is_child)),
    }
}

pub fn processes() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?))
        .collect()
}

pub fn process(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name in parentheses may hold anything; proc_pid_stat(5) numbers the rest from 3.
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let field = |number: usize| fields.get(number - 3);
    Some(Process {
        id: ProcessId {
            pid,
            started: field(22)?.parse().ok()?,
        },
        parent: field(4)?.parse().ok()?,
        session: field(6)?.parse().ok()?,
        dead: matches!(*field(3)?, "Z" | "X"),
    })
}

pub fn arguments(pid: i32) -> Vec<String> {
    strings(pid, "cmdline")
}

/// A variable of the environment that the process started with.
pub fn variable(pid: i32, name: &str) -> Option<String> {
    (strings(pid, "environ").iter())
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        .map(String::from)
}

/// The regular files that the process's stdout and stderr go to.
pub fn output_files(pid: i32) -> Vec<PathBuf> {
    let paths = [1, 2].map(|fd| PathBuf::from(format!("/proc/{pid}/fd/{fd}")));
    paths.into_iter().filter(|path| path.is_file()).collect()
}

/// The sockets that listen on this TCP port, in the network namespace of the process.
fn listeners(pid: i32, port: u16) -> HashSet<PathBuf> {
    const LISTEN: &str = "0A";
    sockets(pid, port, |row| row[3] == LISTEN)
}

/// The sockets at this TCP port whose rows of proc_net(5) are picked.
fn sockets(pid: i32, port: u16, picks: impl Fn(&[&str]) -> bool) -> HashSet<PathBuf> {
    let table = |name| fs::read_to_string(format!("/proc/{pid}/net/{name}")).unwrap_or_default();
    let (tables, port) = (table("tcp") + &table("tcp6"), format!(":{port:04X}"));
    (tables.lines())
        .map(|row| row.split_whitespace().collect::<Vec<_>>())
        .filter(|row| row.len() > 9 && row[1].ends_with(&port) && picks(row))
        .map(|row| format!("socket:[{}]", row[9]).into())
        .collect()
}

/// Whether anything listens on this TCP port, as this process sees the network.
pub fn is_served(port: u16) -> bool {
    !listeners(std::process::id() as i32, port).is_empty()
}

/// Whether the process has a socket that listens on this TCP port.
pub fn listens(pid: i32, port: u16) -> bool {
    holds(pid, &listeners(pid, port))
}

/// Whether one of the processes has a connection from one TCP port to another.
pub fn connects(mut pids: impl Iterator<Item = i32>, from: u16, to: u16) -> bool {
    let to = format!(":{to:04X}");
    let sockets = sockets(getpid().as_raw(), from, |row| row[2].ends_with(&to));
    pids.any(|pid| holds(pid, &sockets))
}

fn holds(pid: i32, sockets: &HashSet<PathBuf>) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter();
    (descriptors.flatten().flatten())
        .any(|fd| fs::read_link(fd.path()).is_ok_and(|link| sockets.contains(&link)))
}

fn strings(pid: i32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split_terminator('\0').map(String::from).collect()
}
