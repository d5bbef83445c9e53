//! Linux: Landlock confines writes, and namespaces do what it cannot. Where those are denied,
//! Landlock also hides credential stores, and a seccomp filter denies IP sockets.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};
use nix::errno::Errno;
use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::namespaces::Namespaces;
use crate::exec::places;
use crate::exec::policy::{Policy, apart_from, within};

/// The versions of Landlock that can refuse to truncate a file, and to connect to a TCP port.
const TRUNCATES: i64 = 3;
const FILTERS_PORTS: i64 = 4;

pub fn can_confine() -> io::Result<()> {
    match version() {
        1.. => Ok(()),
        _ => Err(io::Error::other("this kernel has no Landlock")),
    }
}

fn version() -> i64 {
    const VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes no attributes, and only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) as _ }
}

/// Built once, and then put on by each command.
#[derive(Debug)]
pub struct Confinement {
    rules: OwnedFd,
    namespaces: Option<Namespaces>,
    /// The guarded paths that were there to be mounted. Another process may make more meanwhile.
    mountable: Vec<PathBuf>,
    filter: Option<BpfProgram>,
    shortfall: Option<String>,
}

impl Confinement {
    pub fn new(policy: &Policy, survivor: Option<i32>) -> io::Result<Self> {
        let mut mountable = policy.guarded.clone();
        mountable.retain(|path| super::mounts::can_hold(path));
        let namespaces = Namespaces::new(policy, survivor);
        let bare = namespaces.is_err();
        let offline = bare && !policy.network;
        let by_port = offline && !policy.ports.is_empty() && version() >= FILTERS_PORTS;
        // Landlock only adds, so what lies in a writable place cannot be taken out of it.
        let (exposed, unreadable): (Vec<PathBuf>, Vec<PathBuf>) =
            (policy.hidden.iter().filter(|_| bare).cloned())
                .partition(|store| within(store, &policy.writable));
        let rules = rules(policy, &unreadable, by_port).map_err(io::Error::other)?;
        let filter = offline.then(|| socket_filter(by_port)).transpose();
        let shortfall = namespaces.as_ref().err();
        Ok(Self {
            // The library skips what the kernel lacks, and then has no descriptor.
            rules: rules.ok_or_else(|| io::Error::other("this kernel has no Landlock"))?,
            filter: filter.map_err(io::Error::other)?,
            shortfall: shortfall.map(|cause| explain(cause, policy, by_port, &exposed)),
            namespaces: namespaces.ok(),
            mountable,
        })
    }

    /// The program and arguments that go before the shell's.
    pub fn wrapper(&self) -> &[OsString] {
        &[]
    }

    /// Safe between fork and exec: system calls, and no allocation.
    pub fn enter(&self) -> io::Result<()> {
        self.namespaces.as_ref().map_or(Ok(()), Namespaces::enter)?;
        nix::sys::prctl::set_no_new_privs()?;
        let rules = self.rules.as_raw_fd();
        // SAFETY: the call takes a live descriptor and flags, and touches no memory.
        Errno::result(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules, 0) })?;
        let filtered = self
            .filter
            .as_deref()
            .map_or(Ok(()), seccompiler::apply_filter);
        filtered.map_err(|_| io::Error::last_os_error())
    }

    /// What the user must know of how this falls short.
    pub fn shortfall(&self) -> Option<&str> {
        self.shortfall.as_deref()
    }

    /// Whether a place within a writable one can be kept from being written.
    pub fn subtracts(&self) -> bool {
        self.namespaces.is_some()
    }

    pub fn protects(&self, guarded: &Path) -> bool {
        self.subtracts() && self.mountable.iter().any(|path| path == guarded)
    }

    pub fn has_own_loopback(&self) -> bool {
        self.namespaces
            .as_ref()
            .is_some_and(Namespaces::has_network)
    }

    /// A TCP socket of the private loopback, which does not block.
    pub fn socket(&self, v6: bool) -> io::Result<OwnedFd> {
        self.namespaces
            .as_ref()
            .ok_or(io::ErrorKind::Unsupported)?
            .socket(v6)
    }
}

fn rules(
    policy: &Policy,
    unreadable: &[PathBuf],
    by_port: bool,
) -> Result<Option<OwnedFd>, RulesetError> {
    let mut access = AccessFs::from_write(ABI::V3);
    if !policy.network {
        access |= AccessFs::ResolveUnix;
    }
    if !unreadable.is_empty() {
        access |= AccessFs::ReadFile;
    }
    let mut ruleset = Ruleset::default().handle_access(access)?;
    if by_port {
        ruleset = ruleset.handle_access(AccessNet::BindTcp | AccessNet::ConnectTcp)?;
    }
    // The others are links to what this process has open.
    let devices = places::devices().filter(|it| it.ends_with("ptmx") || !it.is_symlink());
    let open = policy.writable.iter().cloned().chain(devices);
    let mut ruleset = ruleset
        .create()?
        .add_rules(path_beneath_rules(open, access))?;
    if !unreadable.is_empty() {
        let readable = apart_from(Path::new("/"), unreadable);
        ruleset = ruleset.add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?;
    }
    for port in policy.ports.iter().filter(|_| by_port) {
        ruleset = ruleset.add_rule(NetPort::new(*port, AccessNet::ConnectTcp))?;
    }
    Ok(ruleset.into())
}

/// Denies every socket that can leave the machine; except plain TCP, if Landlock filters its ports.
fn socket_filter(tcp: bool) -> Result<BpfProgram, seccompiler::BackendError> {
    use SeccompCmpOp::{MaskedEq, Ne};
    let test = |argument, comparison, value: i32| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
    };
    let foreign = |more: Vec<SeccompCondition>| {
        let local = [test(0, Ne, libc::AF_UNIX)?, test(0, Ne, libc::AF_NETLINK)?];
        SeccompRule::new([local.into(), more].concat())
    };
    let denied = match tcp {
        false => vec![foreign(Vec::new())?],
        true => vec![
            foreign(vec![
                test(0, Ne, libc::AF_INET)?,
                test(0, Ne, libc::AF_INET6)?,
            ])?,
            foreign(vec![test(2, Ne, 0)?, test(2, Ne, libc::IPPROTO_TCP)?])?,
            // SOCK_STREAM is 1, and every other type has one of these bits.
            foreign(vec![test(1, MaskedEq(2), 2)?])?,
            foreign(vec![test(1, MaskedEq(4), 4)?])?,
        ],
    };
    // A ring can make a socket with no call to `socket`.
    let calls = [
        (libc::SYS_socket, denied),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let refuse = SeccompAction::Errno(libc::EACCES as u32);
    let processor = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(calls.into(), SeccompAction::Allow, refuse, processor)?.try_into()
}

fn explain(cause: &io::Error, policy: &Policy, by_port: bool, exposed: &[PathBuf]) -> String {
    let mut text = format!(
        "this system denies namespaces ({cause}), so the sandbox is weaker: writes are confined, \
         but git's hooks and settings and .omnius/ are only put back after each command"
    );
    text += match (policy.network, by_port, policy.ports.is_empty()) {
        (true, ..) => "",
        (_, true, _) => "; commands have no loopback, and --allow-port opens its port on any host",
        (.., true) => "; commands have no IP sockets, not even loopback, without --network",
        _ => "; commands have no IP sockets without --network, and --allow-port has no effect",
    };
    if version() < TRUNCATES {
        text += "; this kernel lets commands truncate any file of yours";
    }
    for store in exposed {
        text += &format!("; commands can use {}", store.display());
    }
    text
}
