//! The async runtime and the signals that end a command.

use anyhow::Context;
use tokio::signal::unix::{self, SignalKind};

use super::exit::Exit;
use crate::error::Result;

/// Runs a command on this thread alone, which starts faster than a pool.
pub fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().context("cannot start")?;
    let result = runtime.block_on(command);
    // A name look-up that is still waiting must not delay the exit.
    runtime.shutdown_background();
    result
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Interrupt,
    Terminate,
}

impl From<Signal> for Exit {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Interrupt => Self::Interrupted,
            Signal::Terminate => Self::Terminated,
        }
    }
}

pub struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

impl Signals {
    /// From now on SIGINT and SIGTERM wait for [`Self::next`] instead of ending the process.
    pub fn listen() -> Result<Self> {
        let listen = |kind| unix::signal(kind).context("cannot listen for signals");
        // Past a limit on file size, a write then fails with an error that can be handled.
        drop(listen(SignalKind::from_raw(nix::libc::SIGXFSZ))?);
        Ok(Self {
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}
