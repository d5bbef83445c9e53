//! Whether the disk and the memory have room for a model.

use std::path::Path;

use indicatif::DecimalBytes;

use crate::error::{Error, Result};

pub fn check_disk(folder: &Path, needed: u64) -> Result<()> {
    #[allow(clippy::useless_conversion, reason = "the types vary by platform")]
    let free = nix::sys::statvfs::statvfs(folder).map_or(u64::MAX, |disk| {
        u64::from(disk.blocks_available()).saturating_mul(disk.fragment_size().into())
    });
    if needed <= free {
        return Ok(());
    }
    let (needed, free, folder) = (DecimalBytes(needed), DecimalBytes(free), folder.display());
    Err(Error::usage(format!(
        "the model needs {needed} of disk in {folder}, and {free} is free"
    ))
    .hint("free some space, set OMNIUS_CACHE_DIR to another disk, or name a smaller model"))
}

/// How much memory is left once `needed` is taken.
pub fn check_memory(needed: u64) -> Result<u64> {
    let free = free_memory().unwrap_or(u64::MAX);
    free.checked_sub(needed).ok_or_else(|| {
        let (needed, free) = (DecimalBytes(needed), DecimalBytes(free));
        Error::usage(format!(
            "the model needs about {needed} of memory, and {free} is available"
        ))
        .hint("close other programs, or name a smaller model or a smaller --context-size")
    })
}

/// The lesser of what the system can spare and what a container is allowed.
#[cfg(target_os = "linux")]
fn free_memory() -> Option<u64> {
    let read = |path: &Path| std::fs::read_to_string(path).ok();
    let system = read("/proc/meminfo".as_ref()).and_then(|info| {
        let (_, rest) = info.split_once("MemAvailable:")?;
        Some(rest.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
    });
    let root = Path::new("/sys/fs/cgroup");
    let groups = read("/proc/self/cgroup".as_ref()).unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/"));
    let own = root.join(own.unwrap_or_default());
    let limits = own.ancestors().map(|group| group.join("memory.max"));
    let limits = limits.chain([root.join("memory/memory.limit_in_bytes")]);
    let limits = limits.filter_map(|path| read(&path)?.trim().parse().ok());
    limits.chain(system).min()
}

/// All of it: macOS frees memory on demand, and gives no figure for how much it could.
#[cfg(not(target_os = "linux"))]
fn free_memory() -> Option<u64> {
    use nix::libc::{_SC_PAGESIZE, _SC_PHYS_PAGES, sysconf};
    // SAFETY: `sysconf` only reads.
    let [pages, size] = [_SC_PHYS_PAGES, _SC_PAGESIZE].map(|name| unsafe { sysconf(name) });
    u64::try_from(pages)
        .ok()?
        .checked_mul(size.try_into().ok()?)
}
