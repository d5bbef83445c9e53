//! Standard input beside a task. A run never goes on without input that may still come, and never
//! waits for ever on a pipe that nobody meant to give it.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, poll};

use crate::cli::out;
use crate::error::{Error, Result};
use crate::text;

const NOTICE_MS: u16 = 1_000;
const PATIENCE_MS: u16 = 20_000;
const MOST_BYTES: u64 = 256 << 20;

#[derive(Debug, clap::Args)]
pub struct StdinFlags {
    /// Wait for stdin however long it takes
    #[arg(long)]
    stdin: bool,

    /// Leave stdin alone
    #[arg(long, conflicts_with = "stdin")]
    no_stdin: bool,
}

/// All of stdin, as the task or an answer.
pub fn text() -> Result<String> {
    Ok(text::decode(&to_end()?).into())
}

/// All of stdin, if it is meant for this run and holds anything.
pub fn read(flags: &StdinFlags) -> Result<Option<Vec<u8>>> {
    if flags.no_stdin || (!flags.stdin && (io::stdin().is_terminal() || is_partly_read())) {
        return Ok(None);
    }
    if !flags.stdin && !speaks_within(NOTICE_MS) {
        out::note("waiting for stdin; pass --no-stdin if there is none");
        if !speaks_within(PATIENCE_MS - NOTICE_MS) {
            let seconds = PATIENCE_MS / 1_000;
            return Err(
                Error::usage(format!("stdin is open, and said nothing for {seconds} s"))
                    .hint("pass --stdin to wait for it, or --no-stdin to go on without it"),
            );
        }
    }
    Ok(Some(to_end()?).filter(|bytes| !bytes.is_empty()))
}

fn to_end() -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        out::note("reading stdin until Ctrl-D");
    }
    let mut bytes = Vec::new();
    let read = io::stdin().take(MOST_BYTES + 1).read_to_end(&mut bytes);
    let cause = match read {
        Ok(length) if length as u64 <= MOST_BYTES => return Ok(bytes),
        Ok(_) => format!("it is over {} MiB", MOST_BYTES >> 20),
        Err(cause) => cause.to_string(),
    };
    Err(Error::usage(format!("cannot read stdin: {cause}"))
        .hint("name the file in the task, and pass --no-stdin"))
}

/// As in `while read … done < list`, where the rest is the caller's.
fn is_partly_read() -> bool {
    let file = io::stdin().as_fd().try_clone_to_owned().map(File::from);
    file.and_then(|mut file| file.stream_position())
        .is_ok_and(|at| at > 0)
}

/// An end of input counts, and so does an error, which the read will then report.
fn speaks_within(milliseconds: u16) -> bool {
    let stdin = io::stdin();
    poll(
        &mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)],
        milliseconds,
    ) != Ok(0)
}
