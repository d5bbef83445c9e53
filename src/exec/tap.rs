//! Running a program whose response headers go to the host, and also to where its command wants
//! them. They pass through a pipe, since a client would empty a file anew for each request.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use nix::libc::{O_APPEND, O_NONBLOCK};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::Mode;

use super::gate::Tap;
use crate::sync::lock;

const STDOUT: [&str; 3] = ["-", "/dev/stdout", "/dev/fd/1"];

struct Open {
    pipe: File,
    sinks: Mutex<Vec<Box<dyn Write + Send>>>,
}

pub(super) fn run(program: &mut Command, taps: &[Tap]) -> io::Result<ExitStatus> {
    let open: Vec<_> = taps.iter().map(Open::start).collect::<Result<_, _>>()?;
    let mut copies = taps.iter().filter_map(|tap| tap.copy.as_deref());
    if copies.any(|to| STDOUT.contains(&to)) {
        // So that no body gets ahead of its headers.
        program.stdout(Stdio::piped());
    }
    let (mut child, mut piece) = (program.spawn()?, vec![0; 64 << 10]);
    let drain = || open.iter().for_each(|tap| tap.drain());
    if let Some(mut output) = child.stdout.take() {
        while let Ok(length @ 1..) = output.read(&mut piece) {
            drain();
            if pass_on(&mut io::stdout(), &piece[..length]).is_err() {
                break;
            }
        }
    }
    child.wait().inspect(|_| drain())
}

impl Open {
    /// Its thread ends with the process.
    fn start(tap: &Tap) -> io::Result<Arc<Self>> {
        let mut sinks: Vec<Box<dyn Write + Send>> = vec![Box::new(File::create(&tap.log)?)];
        sinks.extend(tap.copy.as_deref().map(sink).transpose()?);
        nix::unistd::mkfifo(&tap.pipe, Mode::S_IRUSR | Mode::S_IWUSR)?;
        // Open for writing too, it never ends between two requests.
        let mut options = File::options();
        options.read(true).write(true).custom_flags(O_NONBLOCK);
        let open = Arc::new(Self {
            pipe: options.open(&tap.pipe)?,
            sinks: Mutex::new(sinks),
        });
        let own = Arc::clone(&open);
        std::thread::Builder::new().spawn(move || {
            loop {
                let readable = PollFd::new(own.pipe.as_fd(), PollFlags::POLLIN);
                let _ = poll(&mut [readable], PollTimeout::NONE);
                own.drain();
            }
        })?;
        Ok(open)
    }

    fn drain(&self) {
        let mut sinks = lock(&self.sinks);
        let mut piece = [0; 4096];
        while let Ok(length @ 1..) = (&self.pipe).read(&mut piece) {
            sinks.retain_mut(|sink| pass_on(sink, &piece[..length]).is_ok());
        }
    }
}

fn sink(name: &str) -> io::Result<Box<dyn Write + Send>> {
    if STDOUT.contains(&name) {
        return Ok(Box::new(io::stdout()));
    } else if ["%", "/dev/stderr", "/dev/fd/2"].contains(&name) {
        return Ok(Box::new(io::stderr()));
    }
    let mut options = File::options();
    options.write(true).create(true).truncate(true);
    match options.custom_flags(O_APPEND).open(name) {
        Ok(file) => Ok(Box::new(file)),
        Err(cause) => Err(io::Error::other(format!("cannot write {name}: {cause}"))),
    }
}

fn pass_on(sink: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    sink.write_all(bytes).and_then(|()| sink.flush())
}
