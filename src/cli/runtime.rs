//! The async runtime and the signals that end a command.

use anyhow::Context;
use tokio::signal::unix::{self, SignalKind};

use super::exit::Exit;
use crate::error::Result;
pub use crate::surface::block_on;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Interrupt,
    Terminate,
    HangUp,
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

pub struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    /// None under `nohup`, whose wish is that the run goes on.
    hang_up: Option<unix::Signal>,
}

impl Signals {
    /// From now on SIGINT, SIGTERM and SIGHUP wait for [`Self::next`] instead of ending the process.
    pub fn listen() -> Result<Self> {
        let listen = |kind| unix::signal(kind).context("cannot listen for signals");
        // Past a limit on file size, a write then fails with an error that can be handled.
        drop(listen(SignalKind::from_raw(nix::libc::SIGXFSZ))?);
        Ok(Self {
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
            hang_up: (!is_ignored(nix::libc::SIGHUP))
                .then(|| listen(SignalKind::hangup()))
                .transpose()?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => Signal::HangUp,
        }
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: nix::libc::sigaction = std::mem::zeroed();
        nix::libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == nix::libc::SIG_IGN
    }
}
