//! A program in a real pseudo-terminal, with a model of what its screen shows.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::libc;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{Termios, tcgetattr};
use nix::unistd::Pid;

pub const ROWS: u16 = 60;

pub struct Pty {
    child: Child,
    master: Option<File>,
    slave: File,
    found: Termios,
    parser: vt100::Parser,
    /// All that the program has written.
    pub bytes: Vec<u8>,
}

fn size(n: u16) -> NonZeroU16 {
    n.try_into().unwrap()
}

impl Pty {
    pub fn spawn(command: &mut Command, columns: u16) -> Self {
        let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK;
        let master = posix_openpt(flags).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let mut options = OpenOptions::new();
        options.read(true).write(true).custom_flags(libc::O_NOCTTY);
        let slave = options.open(ptsname_r(&master).unwrap()).unwrap();
        set_size(&slave, columns);
        let found = tcgetattr(&slave).unwrap();
        let end = || slave.try_clone().unwrap();
        command.env("TERM", "xterm-256color");
        command.stdin(end()).stdout(end()).stderr(end());
        let adopt = || {
            nix::unistd::setsid()?;
            // SAFETY: the calls take numbers. The tests may have been started under `nohup`.
            let adopted = unsafe {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                libc::ioctl(0, libc::TIOCSCTTY, 0)
            };
            Ok(nix::errno::Errno::result(adopted).map(drop)?)
        };
        // SAFETY: the closure makes only system calls.
        let child = unsafe { command.pre_exec(adopt) }.spawn().unwrap();
        Self {
            child,
            master: Some(OwnedFd::from(master).into()),
            slave,
            found,
            parser: vt100::Parser::new(size(ROWS), size(columns), 1_000),
            bytes: Vec::new(),
        }
    }

    pub fn keys(&mut self, keys: &str) -> &mut Self {
        let mut left = keys.as_bytes();
        self.until("the keys are read", |pty| {
            left = &left[pty.master.as_ref().unwrap().write(left).unwrap_or(0)..];
            left.is_empty()
        })
    }

    pub fn send(&mut self, line: &str) -> &mut Self {
        self.keys(&format!("{line}\r"))
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.keys(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// The model of the screen does not wrap its rows anew.
    pub fn resize(&mut self, columns: u16) -> &mut Self {
        self.parser.set_size(size(ROWS), size(columns));
        set_size(&self.slave, columns);
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        self
    }

    pub fn hang_up(&mut self) -> &mut Self {
        self.master = None;
        self
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn rows(&self) -> Vec<String> {
        let rows = self.screen().rows(0, u16::MAX);
        rows.map(|row| row.trim_end().into()).collect()
    }

    pub fn text(&self) -> String {
        self.rows().join("\n")
    }

    /// The oldest rows, which may have scrolled away.
    pub fn top(&mut self) -> String {
        self.parser.screen_mut().set_scrollback(usize::MAX);
        let text = self.text();
        self.parser.screen_mut().set_scrollback(0);
        text
    }

    /// Reads the output until `holds` between two frames, and panics after 30 s.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) -> &mut Self {
        let start = Instant::now();
        loop {
            self.read();
            let last = |mark: &[u8]| memchr::memmem::rfind(&self.bytes, mark);
            if last(b"\x1b[?2026h") <= last(b"\x1b[?2026l") && holds(self) {
                return self;
            }
            let text = self.text();
            assert!(
                start.elapsed().as_secs() < 30,
                "never: {what}\n{}",
                text.trim_end()
            );
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn read(&mut self) {
        let start = self.bytes.len();
        if let Some(master) = &mut self.master {
            // It ends with "would block".
            let _ = master.read_to_end(&mut self.bytes);
        }
        self.parser.process(&self.bytes[start..]);
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(text, |pty| pty.text().contains(text))
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Self {
        assert!(!self.text().contains(text), "{text:?} in\n{}", self.text());
        self
    }

    pub fn wrote(&self, text: &str) -> bool {
        memchr::memmem::find(&self.bytes, text.as_bytes()).is_some()
    }

    #[track_caller]
    pub fn exits(&mut self, code: i32) -> &mut Self {
        self.until("it exits", |pty| pty.child.try_wait().unwrap().is_some())
            .read();
        let status = self.child.wait().unwrap();
        assert_eq!(status.code().unwrap_or(-1), code, "\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn is_restored(&mut self) -> &mut Self {
        assert_eq!(tcgetattr(&self.slave).unwrap(), self.found);
        assert!(!self.screen().bracketed_paste() && !self.screen().hide_cursor());
        self
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn set_size(terminal: &File, columns: u16) {
    let size = libc::winsize {
        ws_row: ROWS,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the call reads the one structure.
    let status = unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) };
    assert_eq!(status, 0);
}
