//! The machines that the sandbox meets, played by a seccomp filter and a change of user.

use std::os::unix::process::CommandExt;

use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::*;

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    Usual,
    /// A user who is not root, even if the tests run as root.
    Unprivileged,
    /// Namespaces are denied, as by Docker's default filter.
    Container,
    NoLandlock,
}

pub const CONFINING: [Machine; 3] = [Machine::Usual, Machine::Unprivileged, Machine::Container];
pub const WITH_NAMESPACES: [Machine; 2] = [Machine::Usual, Machine::Unprivileged];

impl Machine {
    pub fn run(self, scratch: &Scratch, model: &Server, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(scratch, model, args))
    }

    pub fn command(self, scratch: &Scratch, model: &Server, args: &[&str]) -> Command {
        let mut command = scratch.against(model, args);
        match self {
            Self::Unprivileged if nix::unistd::geteuid().is_root() => {
                return as_nobody(scratch, &command);
            }
            Self::Usual | Self::Unprivileged => {}
            Self::Container => deny_namespaces(&mut command),
            Self::NoLandlock => {
                let call = (libc::SYS_landlock_create_ruleset, vec![]);
                deny(&mut command, vec![call], libc::ENOSYS);
            }
        }
        command
    }
}

pub fn deny_namespaces(command: &mut Command) {
    let flag = libc::CLONE_NEWUSER as u64;
    let (size, has) = (SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag));
    let new_user = SeccompCondition::new(0, size, has, flag).unwrap();
    let clone = (
        libc::SYS_clone,
        vec![SeccompRule::new(vec![new_user]).unwrap()],
    );
    deny(
        command,
        vec![clone, (libc::SYS_unshare, vec![])],
        libc::EPERM,
    );
}

fn deny(command: &mut Command, calls: Vec<(i64, Vec<SeccompRule>)>, error: i32) {
    let (calls, refuse) = (
        calls.into_iter().collect(),
        SeccompAction::Errno(error as u32),
    );
    let processor = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refuse, processor);
    let filter: BpfProgram = filter.unwrap().try_into().unwrap();
    let apply = move || seccompiler::apply_filter(&filter).map_err(std::io::Error::other);
    // SAFETY: applying a finished filter makes only system calls.
    unsafe { command.pre_exec(apply) };
}

/// The same command for `nobody`, who gets the scratch folder and a link to the binary in it.
fn as_nobody(scratch: &Scratch, original: &Command) -> Command {
    let (binary, root) = (scratch.outside("omnius"), scratch.outside(""));
    if !binary.exists() && std::fs::hard_link(original.get_program(), &binary).is_err() {
        std::fs::copy(original.get_program(), &binary).unwrap();
    }
    for path in tree(&root)
        .iter()
        .chain([&root])
        .filter(|it| **it != binary)
    {
        std::os::unix::fs::lchown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let mut command = Command::new(binary);
    command
        .args(original.get_args())
        .current_dir(scratch.path(""));
    let variables = original
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    command.env_clear().envs(variables).uid(NOBODY).gid(NOBODY);
    command
}
