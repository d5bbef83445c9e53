//! The signals that end a command.

use anyhow::Context;
use tokio::signal::unix::{self, SignalKind};

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Interrupt,
    Terminate,
    HangUp,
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
