//! Work on a stranger's input, in a copy of omnius that is started under another name. A thread
//! could not be stopped, and would take the run along if it ran out of memory.

use std::io::{self, Read, Write};
use std::process::{ExitCode, Stdio};

use nix::libc;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::platform;

const MEMORY_BYTES: libc::rlim_t = 1 << 30;
const STACK_BYTES: usize = 64 << 20;
/// The status of work that failed, and has printed why.
const DECLINED: u8 = 1;

pub struct Worker {
    pub name: &'static str,
    pub work: fn(&str) -> io::Result<String>,
}

impl Worker {
    /// To drop this ends the work.
    pub async fn run(&self, input: &str) -> io::Result<String> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg0(self.name).env_clear().kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        // SAFETY: each makes one system call, and neither allocates nor locks.
        unsafe {
            command
                .pre_exec(platform::die_with_parent)
                .pre_exec(bound_memory)
        };
        let mut child = command.stderr(Stdio::null()).spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(input.as_bytes()).await?;
        }
        let output = child.wait_with_output().await?;
        let text = String::from_utf8(output.stdout).map_err(io::Error::other)?;
        match output.status.code() {
            Some(0) => Ok(text),
            Some(code) if code == i32::from(DECLINED) => Err(io::Error::other(text)),
            _ => Err(io::Error::other("it is too much to convert")),
        }
    }

    /// Does the work, if this process was started for it.
    pub fn serve(&self) -> Option<ExitCode> {
        std::env::args_os()
            .next()
            .filter(|name| name == self.name)?;
        let work = self.work;
        let all = move || {
            let mut input = String::new();
            io::stdin().read_to_string(&mut input)?;
            work(&input)
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let broke = |_| Err(io::Error::other("it cannot be converted"));
        let (text, status) = match thread
            .spawn(all)
            .and_then(|it| it.join().unwrap_or_else(broke))
        {
            Ok(text) => (text, 0),
            Err(cause) => (cause.to_string(), DECLINED),
        };
        let written = io::stdout().write_all(text.as_bytes());
        Some(written.map_or(DECLINED, |()| status).into())
    }
}

/// It fails only where the limit is lower already.
fn bound_memory() -> io::Result<()> {
    let limit = libc::rlimit {
        rlim_cur: MEMORY_BYTES,
        rlim_max: MEMORY_BYTES,
    };
    // SAFETY: the pointer is to a live value of the right type.
    unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) };
    Ok(())
}
