//! What a command takes from its process: how many threads to use, and the exit for a signal.

use super::exit::Exit;
use crate::surface::Signal;

/// candle starts a spinning thread for each core of the host, even in a container that may use two,
/// and only the environment can tell it otherwise. Commands inherit the value, which is rayon's
/// own default.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn keep_to_cpu_limit() {
    const THREADS: &str = "RAYON_NUM_THREADS";
    // SAFETY: `sysconf` only reads.
    let present = unsafe { nix::libc::sysconf(nix::libc::_SC_NPROCESSORS_ONLN) };
    if let Ok(allowed) = std::thread::available_parallelism()
        && usize::try_from(present).is_ok_and(|present| allowed.get() < present)
        && std::env::var_os(THREADS).is_none()
    {
        // SAFETY: the caller vouches that nothing else reads the environment.
        unsafe { std::env::set_var(THREADS, allowed.to_string()) };
    }
}

impl From<Signal> for Exit {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Interrupt => Self::Interrupted,
            Signal::Terminate => Self::Terminated,
            Signal::HangUp => Self::HungUp,
        }
    }
}
