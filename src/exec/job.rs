//! One running command, and everything that it started.

use std::io::{self, PipeReader, Read, Seek, SeekFrom};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, ChildStdin};
use tokio::task::JoinHandle;

use super::capture::{Capture, FILE_BYTES, Output};
use super::family;
use super::platform::{self, Process};
use crate::objective::ProcessId;
use crate::sync::lock;

/// How long output may trail a shell's exit when something in the background holds the pipe.
const DRAIN: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// The status that a shell would report.
    pub fn status(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        (status.code().map(Self::Code)).unwrap_or(Self::Signal(status.signal().unwrap_or(0)))
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
        }
    }
}

#[derive(Debug)]
pub struct Job {
    pub name: String,
    pub command: String,
    mark: String,
    /// Also the ID of its session and of its process group.
    pid: Pid,
    child: Child,
    /// An elevated command ends when this closes, since no signal of ours may reach it.
    lifeline: Option<ChildStdin>,
    exit: Option<Exit>,
    capture: Arc<Mutex<Capture>>,
    pump: Option<JoinHandle<()>>,
    pipe: PipeReader,
}

impl Job {
    pub(super) fn spawn(
        mut process: tokio::process::Command,
        launch: &super::Launch,
        mark: String,
        capture: Capture,
    ) -> io::Result<Self> {
        // One pipe for both streams keeps their order.
        let (pipe, writer) = io::pipe()?;
        process.stdout(writer.try_clone()?).stderr(writer);
        let mut child = process.env(family::MARK, &mark).spawn()?;
        drop(process);
        let capture = Arc::new(Mutex::new(capture));
        let receiver = Receiver::from_owned_fd(pipe.try_clone()?.into())?;
        Ok(Self {
            name: launch.name.clone(),
            command: launch.command.into(),
            mark,
            pid: Pid::from_raw(child.id().ok_or(io::ErrorKind::NotFound)? as i32),
            lifeline: child.stdin.take(),
            child,
            exit: None,
            pump: Some(tokio::spawn(pump(receiver, Arc::clone(&capture)))),
            capture,
            pipe,
        })
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    /// Waits for the shell to exit, whatever it left in the background. Cancel-safe.
    pub async fn wait(&mut self) -> io::Result<Exit> {
        let exit = *self.exit.insert(self.child.wait().await?.into());
        if let Some(pump) = &mut self.pump
            && tokio::time::timeout(DRAIN, pump).await.is_ok()
        {
            self.pump = None;
        }
        Ok(exit)
    }

    /// Waits for the whole job to end, but no longer than `limit`.
    pub async fn outlast(&mut self, limit: Duration) -> io::Result<()> {
        let end = async {
            self.wait().await?;
            while self.is_active() {
                tokio::time::sleep(DRAIN).await;
            }
            self.wait().await.map(drop)
        };
        tokio::time::timeout(limit, end).await.unwrap_or(Ok(()))
    }

    /// How the shell exited, if it has.
    pub fn exit(&mut self) -> Option<Exit> {
        self.exit = self
            .exit
            .or_else(|| Some(self.child.try_wait().ok()??.into()));
        self.exit
    }

    /// Whether the shell, or anything that it started, still runs.
    pub fn is_active(&mut self) -> bool {
        self.exit().is_none()
            || (platform::children().iter()).any(|child| !child.dead && self.heads(child))
    }

    /// Ends every process of the job.
    pub async fn stop(&mut self) -> io::Result<Exit> {
        let elevated = self.lifeline.take().is_some();
        if self.is_active() {
            family::end(family::Notice::Term, self.group().as_slice(), || {
                self.members()
            })
            .await;
        }
        match elevated && self.exit().is_none() {
            // It is root's, and has outlasted every attempt.
            true => Ok(Exit::Signal(nix::libc::SIGKILL)),
            false => self.wait().await,
        }
    }

    pub fn take_output(&self) -> Output {
        self.capture().take()
    }

    /// Keeps the output in a file from now on.
    pub fn log(&self) -> Option<PathBuf> {
        self.capture().start_file().map(Path::to_path_buf)
    }

    /// The process of the job that runs `program`, else its oldest.
    pub fn process_of(&self, program: &str) -> Option<ProcessId> {
        let runs = |process: &Process| {
            // A script comes second, after its interpreter.
            let arguments = platform::arguments(process.id.pid);
            (arguments.iter().take(2)).any(|argument| Path::new(argument).ends_with(program))
        };
        let members = self.members().into_iter();
        let likeliest = members.min_by_key(|p| (!runs(p), p.id.started, p.id.pid));
        likeliest.map(|process| process.id)
    }

    /// What the job has printed, with the end of each file that its processes print to.
    pub fn all_output(&self) -> String {
        let members = self.members();
        let files = members
            .iter()
            .flat_map(|p| platform::output_files(p.id.pid));
        let ends = files
            .chain(self.log())
            .filter_map(|path| end_of(&path).ok());
        ends.chain([self.capture().peek().shown()])
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The group's number is ours only until its leader is reaped.
    pub(super) fn group(&self) -> Option<Pid> {
        self.exit.is_none().then_some(self.pid)
    }

    pub(super) fn members(&self) -> Vec<Process> {
        family::find(|process| process.is_child() && self.heads(process))
    }

    /// Whether this child of the host belongs to the job.
    fn heads(&self, child: &Process) -> bool {
        child.session == self.pid()
            || self.group() == Some(Pid::from_raw(child.id.pid))
            || family::mark(child) == self.mark
    }

    /// Lets the job outlive this process. It would die of SIGPIPE with nobody to read its output,
    /// so a reader stays behind that fills the log and ends with the job.
    pub(super) fn hand_over(self) -> io::Result<()> {
        let Some(pump) = &self.pump else {
            return Ok(());
        };
        pump.abort();
        fcntl(&self.pipe, FcntlArg::F_SETFL(OFlag::empty()))?;
        let mut reader = std::process::Command::new("/bin/sh");
        // `head -c` would hold lines back in its buffer. The limit is in blocks of 512 bytes.
        let copy = r#"(trap '' XFSZ; ulimit -f "$1"; exec cat >>"$2"); exec cat"#;
        reader
            .args(["-c", copy, "sh"])
            .arg((FILE_BYTES / 512).to_string())
            .arg(self.log().unwrap_or("/dev/null".into()))
            .env(family::MARK, &self.mark)
            .current_dir("/");
        // Outside the host's session, it is reaped like any orphan.
        // SAFETY: it makes one system call, and neither allocates nor locks.
        unsafe { reader.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        reader.stdin(self.pipe);
        reader.stdout(Stdio::null()).stderr(Stdio::null());
        reader.spawn().map(drop)
    }

    fn capture(&self) -> MutexGuard<'_, Capture> {
        lock(&self.capture)
    }
}

async fn pump(mut pipe: Receiver, capture: Arc<Mutex<Capture>>) {
    let mut buffer = Vec::with_capacity(64 * 1024);
    while let Ok(1..) = pipe.read_buf(&mut buffer).await {
        lock(&capture).push(&buffer);
        buffer.clear();
    }
    lock(&capture).close();
}

fn end_of(path: &Path) -> io::Result<String> {
    const BYTES: u64 = 64 * 1024;
    let mut file = std::fs::File::open(path)?;
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(BYTES),
    ))?;
    let mut bytes = Vec::new();
    file.take(BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
