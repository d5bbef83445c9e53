//! The terminal itself: its modes, its input, and leaving it as it was found.

use std::collections::VecDeque;
use std::io::{self, Stdin, Write, stdin};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::sys::termios::{FlushArg, SetArg, Termios, cfmakeraw, tcflush, tcgetattr, tcsetattr};
use nix::unistd::Pid;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{self, SignalKind};

use super::keys::{Decoder, Key};
use crate::error::{Error, Result};

const BRACKET_PASTES: &str = "\x1b[?2004h";
/// Plain pastes, and a cursor in sight.
const RESET: &str = "\x1b[?2004l\x1b[?25h";

/// Whether the terminal is in our modes. A panic on any thread must know.
static TAKEN: AtomicBool = AtomicBool::new(false);

pub enum Input {
    Key(Key),
    Resized,
    /// The process was stopped behind our back, and a shell has had the terminal since.
    Continued,
    /// It is gone, or SIGQUIT came.
    Closed,
}

pub struct Terminal {
    input: AsyncFd<Stdin>,
    found: Termios,
    decoder: Decoder,
    keys: VecDeque<Key>,
    resized: unix::Signal,
    suspended: unix::Signal,
    continued: unix::Signal,
    quit: unix::Signal,
}

impl Terminal {
    pub fn open() -> Result<Self> {
        if std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
            return Err(
                Error::usage("this terminal cannot show a session, since TERM is dumb")
                    .hint("give a task, as in: omnius \"fix the failing test\""),
            );
        }
        let listen = |signal| unix::signal(SignalKind::from_raw(signal));
        let open = || -> io::Result<Self> {
            Ok(Self {
                // SAFETY: nothing closes or replaces stdin.
                input: unsafe { AsyncFd::register_with_interest(stdin(), Interest::READABLE) }?,
                found: tcgetattr(stdin())?,
                decoder: Decoder::default(),
                keys: VecDeque::new(),
                resized: listen(libc::SIGWINCH)?,
                suspended: listen(libc::SIGTSTP)?,
                continued: listen(libc::SIGCONT)?,
                quit: listen(libc::SIGQUIT)?,
            })
        };
        let terminal = open().context("cannot use the terminal")?;
        // A release build aborts at a panic, and drops nothing.
        let (found, report) = (
            libc::termios::from(terminal.found.clone()),
            std::panic::take_hook(),
        );
        std::panic::set_hook(Box::new(move |panic| {
            write("\r\n\x1b[J");
            restore(&found.into());
            report(panic);
        }));
        terminal.take();
        Ok(terminal)
    }

    pub fn is_taken(&self) -> bool {
        TAKEN.load(Ordering::SeqCst)
    }

    /// A terminal that refuses is gone, which [`Self::next`] reports.
    pub fn take(&self) {
        let mut raw = self.found.clone();
        cfmakeraw(&mut raw);
        TAKEN.store(true, Ordering::SeqCst);
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, &raw);
        write(BRACKET_PASTES);
    }

    /// Puts its modes back and stops reading, so that another program can ask for a password.
    pub fn lend(&self) {
        restore(&self.found);
    }

    /// What that program left unread may be a part of the password.
    pub fn take_back(&self) {
        self.take();
        let _ = tcflush(stdin(), FlushArg::TCIFLUSH);
    }

    /// Stops the job as Ctrl-Z does, and returns when it is in the foreground again.
    pub fn suspend(&self) {
        let was_taken = self.is_taken();
        self.lend();
        let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
        // SAFETY: the default action runs no code, and the handler that goes back is the one that was there.
        unsafe {
            if let Ok(ours) = sigaction(Signal::SIGTSTP, &default) {
                let _ = kill(Pid::from_raw(0), Signal::SIGTSTP);
                let _ = sigaction(Signal::SIGTSTP, &ours);
            }
        }
        if was_taken {
            self.take();
        }
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Input {
        loop {
            if let Some(key) = self.keys.pop_front() {
                return Input::Key(key);
            }
            let (mut bytes, reads) = ([0; 4096], self.is_taken());
            let read = self
                .input
                .async_io(Interest::READABLE, |_| read(&mut bytes));
            let length = tokio::select! {
                length = read, if reads => length,
                _ = self.resized.recv() => return Input::Resized,
                _ = self.suspended.recv() => return Input::Key(Key::Suspend),
                _ = self.continued.recv() => return Input::Continued,
                _ = self.quit.recv() => return Input::Closed,
            };
            match length {
                Ok(length @ 1..) => self
                    .keys
                    .extend(self.decoder.feed(&bytes[..length], has_input())),
                _ => return Input::Closed,
            }
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore(&self.found);
    }
}

fn restore(found: &Termios) {
    if TAKEN.swap(false, Ordering::SeqCst) {
        write(RESET);
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, found);
    }
}

fn has_input() -> bool {
    let stdin = stdin();
    let mut waited = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    loop {
        match poll(&mut waited, PollTimeout::ZERO) {
            Err(Errno::EINTR) => {}
            ready => return ready != Ok(0),
        }
    }
}

/// Stdin stays blocking, since the shell shares it, so it is asked before it is read.
fn read(bytes: &mut [u8]) -> io::Result<usize> {
    match has_input() {
        true => Ok(nix::unistd::read(stdin(), bytes)?),
        false => Err(io::ErrorKind::WouldBlock.into()),
    }
}

/// In one piece, so that no frame is seen half drawn. A terminal that is gone shows when it is read.
pub fn write(text: &str) {
    if let Ok(output) = io::stdout().as_fd().try_clone_to_owned() {
        let _ = std::fs::File::from(output).write_all(text.as_bytes());
    }
}

/// Columns and rows.
pub fn size() -> (usize, usize) {
    let (rows, columns) = console::Term::stdout().size();
    (columns.into(), rows.into())
}
