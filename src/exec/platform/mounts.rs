//! The file system as commands see it: read-only but for the writable places, which stops the
//! `chmod` and `touch` that Landlock lets through, and with the credential stores covered.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::mount::{MsFlags, mount};

use crate::exec::policy::Policy;

const NONE: Option<&CStr> = None;

/// Laid out beforehand, because nothing may be allocated while it is applied.
pub struct Mounts {
    /// Each with the copy of its mounts that is taken before all become read-only. `None` if
    /// everything is writable.
    writable: Option<Vec<(CString, Option<OwnedFd>)>>,
    pinned: Vec<CString>,
    read_only: Vec<CString>,
    /// With whether each is a folder.
    hidden: Vec<(CString, bool)>,
}

pub fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// A mount needs something to stand on, and follows a link.
pub fn can_hold(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| !found.is_symlink())
}

impl Mounts {
    pub fn plan(policy: &Policy) -> io::Result<Self> {
        let existing = |paths: &[PathBuf]| -> io::Result<Vec<CString>> {
            paths
                .iter()
                .filter(|it| can_hold(it))
                .map(|it| c_path(it))
                .collect()
        };
        let writable = existing(&policy.writable)?.into_iter();
        let hidden = policy
            .hidden
            .iter()
            .map(|it| Ok((c_path(it)?, it.is_dir())));
        Ok(Self {
            writable: (policy.writable != [Path::new("/")])
                .then(|| writable.map(|path| (path, None)).collect()),
            pinned: existing(&policy.pinned())?,
            read_only: existing(&[&policy.guarded[..], &policy.sealed].concat())?,
            hidden: hidden.collect::<io::Result<_>>()?,
        })
    }

    /// Call it in a new mount namespace.
    pub fn apply(&mut self) -> nix::Result<()> {
        mount(NONE, c"/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
        if let Some(writable) = &mut self.writable {
            for (path, copy) in writable.iter_mut() {
                *copy = Some(detached_copy(path)?);
            }
            make_read_only(c"/")?;
            for (path, copy) in writable {
                copy.take().map_or(Ok(()), |copy| attach(&copy, path))?;
            }
        }
        // A mount point cannot be renamed or removed.
        self.pinned.iter().try_for_each(|path| bind(path, path))?;
        for path in &self.read_only {
            bind(path, path).and_then(|()| make_read_only(path))?;
        }
        self.hidden
            .iter()
            .try_for_each(|(path, is_folder)| match is_folder {
                true => {
                    let (kind, flags) = (Some(c"tmpfs"), MsFlags::MS_RDONLY);
                    mount(kind, path.as_c_str(), kind, flags, Some(c"mode=000"))
                }
                // Programs that only look for a login, such as cargo, fail on a file they cannot open.
                false => bind(c"/dev/null", path),
            })
    }
}

fn bind(source: &CStr, target: &CStr) -> nix::Result<()> {
    mount(
        Some(source),
        target,
        NONE,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        NONE,
    )
}

fn detached_copy(path: &CStr) -> nix::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE | (libc::O_CLOEXEC | libc::AT_RECURSIVE) as libc::c_uint;
    // SAFETY: the path outlives the call, and a descriptor that it returns has no other owner.
    unsafe {
        let copy = libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags);
        Errno::result(copy).map(|fd| OwnedFd::from_raw_fd(fd as _))
    }
}

fn attach(copy: &OwnedFd, path: &CStr) -> nix::Result<()> {
    let (from, to) = (c"".as_ptr(), path.as_ptr());
    let (copy, flags) = (copy.as_raw_fd(), libc::MOVE_MOUNT_F_EMPTY_PATH);
    // SAFETY: the descriptor and both paths outlive the call.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_move_mount, copy, from, libc::AT_FDCWD, to, flags)
    })
    .map(drop)
}

/// With every mount below it.
fn make_read_only(path: &CStr) -> nix::Result<()> {
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let (call, path, size) = (libc::SYS_mount_setattr, path.as_ptr(), size_of_val(&change));
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    Errno::result(unsafe {
        libc::syscall(
            call,
            libc::AT_FDCWD,
            path,
            libc::AT_RECURSIVE,
            &change,
            size,
        )
    })
    .map(drop)
}
