//! One user, mount and network namespace for a whole run. They are held by descriptors, so no
//! process has to stay behind, and each command joins them.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::libc;
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::stat::Mode;
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getegid, geteuid};

use super::mounts::{Mounts, c_path};
use crate::exec::policy::Policy;

const STACK_BYTES: usize = 256 << 10;
const CAP_SYS_ADMIN: libc::c_ulong = 21;

#[derive(Debug)]
pub struct Namespaces {
    user: OwnedFd,
    mounts: OwnedFd,
    /// `None` when commands use the machine's network.
    network: Option<OwnedFd>,
    workspace: CString,
}

impl Namespaces {
    pub fn new(policy: &Policy, survivor: Option<i32>) -> io::Result<Self> {
        let (user, joined) = match survivor.filter(|_| !policy.network).and_then(network_of) {
            Some((user, network)) => (user, Some(network)),
            None => (new_user_namespace()?, None),
        };
        let mut plan = Mounts::plan(policy)?;
        let (mounts, network) = in_helper(|| {
            setns(&user, CloneFlags::CLONE_NEWUSER)?;
            let own = |path| open(path, OFlag::O_CLOEXEC, Mode::empty());
            let mut network = None;
            if !policy.network && joined.is_none() {
                unshare(CloneFlags::CLONE_NEWNET)?;
                raise_loopback()?;
                network = Some(own(c"/proc/self/ns/net")?);
            }
            unshare(CloneFlags::CLONE_NEWNS)?;
            plan.apply()?;
            Ok((own(c"/proc/self/ns/mnt")?, network))
        })?;
        Ok(Self {
            user,
            mounts,
            network: network.or(joined),
            workspace: c_path(&policy.workspace)?,
        })
    }

    /// Safe between fork and exec.
    pub fn enter(&self) -> io::Result<()> {
        self.join_network()?;
        setns(&self.mounts, CloneFlags::CLONE_NEWNS)?;
        nix::unistd::chdir(self.workspace.as_c_str())?;
        // Root keeps its capabilities across exec, and with this one could undo the mounts.
        // SAFETY: the call takes two numbers.
        Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_SYS_ADMIN) })?;
        Ok(())
    }

    pub fn has_network(&self) -> bool {
        self.network.is_some()
    }

    /// A socket stays in the namespace where it was made, whoever uses it.
    pub fn socket(&self, v6: bool) -> io::Result<OwnedFd> {
        let family = if v6 { libc::AF_INET6 } else { libc::AF_INET };
        in_helper(|| self.join_network().and_then(|()| socket(family)))
    }

    fn join_network(&self) -> nix::Result<()> {
        setns(&self.user, CloneFlags::CLONE_NEWUSER)?;
        (self.network.iter()).try_for_each(|network| setns(network, CloneFlags::CLONE_NEWNET))
    }
}

/// The user and network namespaces of a process, if its network is a private one.
fn network_of(pid: i32) -> Option<(OwnedFd, OwnedFd)> {
    let theirs = |kind: &str| {
        let file = File::open(format!("/proc/{pid}/ns/{kind}")).ok()?;
        let ours = fs::metadata(format!("/proc/self/ns/{kind}")).ok()?;
        (file.metadata().ok()?.ino() != ours.ino()).then(|| file.into())
    };
    theirs("user").zip(theirs("net"))
}

/// Everyone keeps their ID in it. Root must also keep its reach over other users' files, and only
/// a process outside can grant that, so a child holds the namespace while this one maps it.
fn new_user_namespace() -> io::Result<OwnedFd> {
    let mut stack = vec![0; STACK_BYTES];
    // The child is killed in a moment. Should this process die first, it ends by itself.
    let hold = || {
        let pause = libc::timespec {
            tv_sec: 10,
            tv_nsec: 0,
        };
        // SAFETY: the calls take numbers, and a time that outlives them.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            libc::syscall(
                libc::SYS_clock_nanosleep,
                libc::CLOCK_MONOTONIC,
                0,
                &pause,
                0usize,
            );
        }
    };
    let (mut hold, flags) = (hold, libc::CLONE_NEWUSER);
    // SAFETY: `hold` touches no shared memory, and it and the stack outlive the child.
    let child = unsafe { start(&mut hold, &mut stack, flags) }?;
    let mapped = map_ids(child).and_then(|()| File::open(format!("/proc/{child}/ns/user")));
    let _ = kill(child, Signal::SIGKILL);
    reap(child);
    Ok(mapped?.into())
}

fn map_ids(child: Pid) -> io::Result<()> {
    let write = |file: &str, text: &str| fs::write(format!("/proc/{child}/{file}"), text);
    let all = |file: &str| {
        let ours = fs::read_to_string(format!("/proc/self/{file}"))?;
        let same = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [first, _, count] => format!("{first} {first} {count}\n"),
            _ => String::new(),
        };
        write(file, &ours.lines().map(same).collect::<String>())
    };
    let (user, group) = (geteuid(), getegid());
    if !(user.is_root() && all("uid_map").is_ok()) {
        write("uid_map", &format!("{user} {user} 1"))?;
    }
    if !(user.is_root() && all("gid_map").is_ok()) {
        write("setgroups", "deny")?;
        write("gid_map", &format!("{group} {group} 1"))?;
    }
    Ok(())
}

/// Does `work` in a process of its own, since one with threads cannot change its user namespace.
/// It shares this one's memory and descriptors, and must make nothing but system calls.
fn in_helper<T>(mut work: impl FnMut() -> nix::Result<T>) -> io::Result<T> {
    let (mut stack, mut result) = (vec![0; STACK_BYTES], None);
    let mut run = || result = Some(work());
    // SAFETY: with CLONE_VFORK this thread sleeps until the helper has exited.
    reap(unsafe { start(&mut run, &mut stack, libc::CLONE_VFORK) }?);
    Ok(result.unwrap_or(Err(Errno::ECHILD))?)
}

/// Starts a child that shares this process's memory and descriptors. It takes no signal and sends
/// none when it exits, so the rest of the program never sees it.
///
/// # Safety
/// `work` and `stack` must outlive the child, and `work` must not allocate or lock.
unsafe fn start<F: FnMut()>(work: &mut F, stack: &mut [u8], flags: i32) -> io::Result<Pid> {
    extern "C" fn run<F: FnMut()>(work: *mut libc::c_void) -> i32 {
        // SAFETY: `start` passes a live `F`, which nothing else uses meanwhile.
        unsafe { (*work.cast::<F>())() };
        0
    }
    let top = stack.as_mut_ptr_range().end.map_addr(|end| end & !15);
    let flags = flags | libc::CLONE_VM | libc::CLONE_FILES;
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: the stack is aligned and unused, and the caller vouches for the rest.
    let child =
        unsafe { libc::clone(run::<F>, top.cast(), flags, std::ptr::from_mut(work).cast()) };
    let child = Errno::result(child);
    let _ = mask.thread_set_mask();
    Ok(Pid::from_raw(child?))
}

fn reap(child: Pid) {
    while waitpid(child, Some(WaitPidFlag::__WCLONE)) == Err(Errno::EINTR) {}
}

fn socket(family: i32) -> nix::Result<OwnedFd> {
    let kind = libc::SOCK_STREAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: the call takes numbers, and a descriptor that it returns has no other owner.
    unsafe { Errno::result(libc::socket(family, kind, 0)).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

fn raise_loopback() -> nix::Result<()> {
    let socket = socket(libc::AF_INET)?;
    // SAFETY: zeros are a valid `ifreq`, and it outlives the call that reads it.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        Errno::result(libc::ioctl(
            socket.as_raw_fd(),
            libc::SIOCSIFFLAGS as _,
            &request,
        ))
        .map(drop)
    }
}
