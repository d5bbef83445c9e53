//! Which of this process's children are one run's. A server holds many runs, each on its own
//! thread, and the host starts programs of its own beside them.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getsid};

use super::family;
use super::platform::{self, Process, Stamp};

/// How many runs this process has begun, and how many of them have ended.
static BEGUN: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Custody {
    /// What the marks of its jobs start with.
    prefix: String,
    /// Each of its commands takes this.
    pub stamp: Stamp,
    /// The first process of each job that may still have one, and so its session.
    leaders: HashSet<i32>,
    /// The sessions of the host, and of what earlier runs left running.
    foreign: HashSet<i32>,
    /// This run's number, if no other was live when it began.
    began_alone: Option<usize>,
    was_busy: bool,
}

impl Custody {
    pub fn begin(run: &str) -> Self {
        let _ = platform::adopt_orphans();
        let ended = ENDED.load(SeqCst);
        let before = BEGUN.fetch_add(1, SeqCst);
        let inherited = platform::children().into_iter().map(|child| child.session);
        Self {
            prefix: format!("{run}/"),
            stamp: Stamp::of(run),
            leaders: HashSet::new(),
            foreign: inherited.chain(host_session()).collect(),
            began_alone: (before == ended).then_some(before + 1),
            was_busy: false,
        }
    }

    pub fn admit(&mut self, leader: i32) {
        self.leaders.insert(leader);
    }

    /// Whether the run has a child process, even one that has just died.
    pub fn has_any(&self) -> bool {
        platform::children().iter().any(|child| self.owns(child))
    }

    /// The living processes of the run, also those of an earlier cycle.
    pub fn all(&self) -> Vec<Process> {
        family::find(|process| match process.is_child() {
            true => self.owns(process),
            false => self.has_marked(process) == Some(true),
        })
    }

    /// Reaps dead orphans, and says whether the run has had a process since the last call.
    /// The `awaited` are left to their own handles.
    pub fn tend(&mut self, awaited: &HashSet<i32>) -> bool {
        let children = platform::children();
        let own = Vec::from_iter(children.iter().filter(|child| self.owns(child)));
        for child in children.iter().filter(|child| child.dead) {
            // The host waits for its own programs.
            if !awaited.contains(&child.id.pid) && Some(child.session) != host_session() {
                let _ = waitpid(Pid::from_raw(child.id.pid), Some(WaitPidFlag::WNOHANG));
            }
        }
        if own.is_empty() {
            // The system may give these numbers to others.
            self.leaders.clear();
        }
        // Another run may have reaped the last of them.
        let lives = own.iter().any(|child| !child.dead);
        std::mem::replace(&mut self.was_busy, lives) || !own.is_empty()
    }

    fn owns(&self, child: &Process) -> bool {
        if self.leaders.contains(&child.session) || self.leaders.contains(&child.id.pid) {
            return true;
        }
        // Where the system takes no stamp, a daemon with no mark can be known only by exclusion.
        let is_alone = self.began_alone == Some(BEGUN.load(SeqCst));
        (self.has_marked(child)).unwrap_or(is_alone && !self.foreign.contains(&child.session))
    }

    /// `None` if the process bears no sign of any run.
    fn has_marked(&self, process: &Process) -> Option<bool> {
        match family::mark(process).as_str() {
            "" => platform::stamp(process.id.pid).map(|stamp| stamp == self.stamp),
            mark => Some(mark.starts_with(&self.prefix)),
        }
    }
}

impl Drop for Custody {
    fn drop(&mut self) {
        ENDED.fetch_add(1, SeqCst);
    }
}

fn host_session() -> Option<i32> {
    getsid(None).ok().map(Pid::as_raw)
}
