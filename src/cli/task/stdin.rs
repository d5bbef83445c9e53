//! Standard input beside a task. A run never goes on without input that may still come, and never
//! waits for ever on a pipe that nobody meant to give it.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::path::Path;

use nix::poll::{PollFd, PollFlags, poll};

use super::progress::Progress;
use crate::cli::out;
use crate::config::dirs;
use crate::error::{Error, Result};
use crate::text;

const NOTICE_MS: u16 = 1_000;
const PATIENCE_MS: u16 = 20_000;
const MOST_BYTES: u64 = 256 << 20;
/// More than this goes to a file, which the model can search.
const INLINE_BYTES: usize = 128 << 10;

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

/// The input as the model sees it: itself, or its two ends and the file in `folder` that holds it.
pub fn context(bytes: &[u8], folder: &Path, progress: &Progress) -> Result<String> {
    progress.notice(&format!(
        "read {} from stdin",
        text::count(bytes.len(), "byte")
    ));
    let start = text::decode(&bytes[..bytes.len().min(INLINE_BYTES)]);
    let binary = start.contains('\0');
    if bytes.len() <= INLINE_BYTES && !binary {
        return Ok(start.into());
    }
    let path = folder.join("stdin");
    dirs::create_private(folder)?;
    dirs::write_private(&path, bytes).map_err(|cause| dirs::unwritable(&path, cause))?;
    let mut context = format!("[all {} bytes are in {}]", bytes.len(), path.display());
    if !binary {
        let end = text::decode(&bytes[bytes.len() - 4_000..]);
        context += &format!(
            "\n{}\n[…]\n{end}",
            &start[..start.floor_char_boundary(2_000)]
        );
    }
    Ok(context)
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
