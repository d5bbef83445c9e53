//! The host's side of the gate. While a command with a recognised effect runs, a shim stands first
//! on its `PATH` and asks here before each real invocation, with the arguments as they really are.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};

use crate::objective::recognise::Hook;

/// The folder of the shims that stand for full paths, each at that path below it.
pub(super) const MIRROR: &str = "root";
/// Names the gate's folder, which holds `bin` and the socket.
pub(super) const VARIABLE: &str = "OMNIUS_GATE";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub folder: PathBuf,
    /// The file that holds each descriptor's input, after [`Order::Save`].
    pub saved: BTreeMap<i32, PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Message {
    May(Invocation),
    Ended(Option<i32>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// It is no effect.
    Run,
    /// Save this descriptor's input to this file, and ask again.
    Save(i32, PathBuf),
    /// Run it with further arguments, and report how it ends.
    Watch {
        /// By how many of its own come before them, with `None` for all.
        extra: Vec<(Option<usize>, Vec<String>)>,
        taps: Vec<Tap>,
    },
    Refuse(String),
}

/// A pipe for the program to write to, whose content goes to the host's `log`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tap {
    pub pipe: PathBuf,
    pub log: PathBuf,
    /// Where else it goes, as the command names it.
    pub copy: Option<String>,
}

/// Tells one invocation from another.
pub type Ticket = usize;

pub enum Knock {
    May(Ticket, Invocation, oneshot::Sender<Order>),
    /// With its exit code, if it had one.
    Ended(Ticket, Option<i32>),
}

pub struct Gate {
    folder: TempDir,
    listener: UnixListener,
    tickets: Ticket,
    sender: mpsc::UnboundedSender<Knock>,
    knocks: mpsc::UnboundedReceiver<Knock>,
}

impl Gate {
    pub fn open<'a>(temp: &Path, programs: impl Iterator<Item = &'a str>) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(temp)?;
        for program in programs {
            stand_in(&folder.path().join("bin").join(program))?;
        }
        let (sender, knocks) = mpsc::unbounded_channel();
        Ok(Self {
            listener: with_socket(folder.path(), UnixListener::bind)?,
            folder,
            tickets: 0,
            sender,
            knocks,
        })
    }

    /// The variables that put the shims in a command's way.
    pub fn variables(&self) -> [(&'static str, OsString); 2] {
        let mut path = self.folder.path().join("bin").into_os_string();
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap_or_default());
        [("PATH", path), (VARIABLE, self.folder.path().into())]
    }

    /// Whether commands run in a shell that takes any word as a function's name.
    pub fn can_hook() -> bool {
        super::which("bash").is_some() && std::env::var_os("POSIXLY_CORRECT").is_none()
    }

    /// What must stand before a command, so that it calls shims where no `PATH` would lead to them.
    /// Each caller becomes a function that puts the shim in the place of the program.
    pub fn hook<'a>(&self, hooks: impl Iterator<Item = &'a Hook>) -> io::Result<String> {
        let quote = |path: &Path| {
            let quoted = path.to_str().and_then(|it| shlex::try_quote(it).ok());
            quoted
                .map(String::from)
                .ok_or(io::ErrorKind::InvalidFilename)
        };
        let mut cases: BTreeMap<&str, String> = BTreeMap::new();
        for Hook { caller, program } in hooks {
            let link = match program.starts_with('/') {
                true => self.folder.path().join(format!("{MIRROR}{program}")),
                false => self.folder.path().join("bin").join(program),
            };
            stand_in(&link)?;
            let link = quote(&link)?;
            *cases.entry(caller).or_default() +=
                &format!("{program}) if [ -e {link} ]; then _word={link} _done=-; fi;; ");
        }
        if cases.is_empty() {
            return Ok(String::new());
        }
        let function = |(caller, cases)| {
            format!(
                "function {caller} {{ local _word _all=() _done=; for _word in {caller} \"$@\"; do \
                 case $_done$_word in {cases}esac; _all+=(\"$_word\"); done; \
                 command \"${{_all[@]}}\"; }}\n"
            )
        };
        let file = self.folder.path().join("hooks");
        std::fs::write(&file, String::from_iter(cases.into_iter().map(function)))?;
        Ok(format!(". {}; ", quote(&file)?))
    }

    /// A file for the invocation to write, which goes when the gate does.
    pub fn file(&self, ticket: Ticket, purpose: &str) -> PathBuf {
        self.folder.path().join(format!("{ticket}.{purpose}"))
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Knock {
        loop {
            tokio::select! {
                Some(knock) = self.knocks.recv() => return knock,
                Ok((stream, _)) = self.listener.accept() => {
                    self.tickets += 1;
                    tokio::spawn(relay(stream, self.tickets, self.sender.clone()));
                }
            }
        }
    }

    /// A knock that has come already. A shim exits only after its report has come.
    pub fn waiting(&mut self) -> Option<Knock> {
        self.knocks.try_recv().ok()
    }
}

/// Makes a shim at this path.
fn stand_in(link: &Path) -> io::Result<()> {
    let omnius = std::env::current_exe()?;
    // The program may have been replaced since it started, and a dead link stops nothing.
    std::fs::metadata(&omnius)?;
    link.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    match link.exists() {
        true => Ok(()),
        false => std::os::unix::fs::symlink(omnius, link),
    }
}

/// Calls `open` with a path to the folder's socket that fits the 108 bytes of a socket address.
pub(super) fn with_socket<T>(
    folder: &Path,
    open: impl FnOnce(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    let direct = folder.join("socket");
    if direct.as_os_str().len() < 100 {
        return open(direct);
    }
    let handle = std::fs::File::open(folder)?;
    open(format!("/dev/fd/{}/socket", handle.as_raw_fd()).into())
}

async fn relay(
    stream: UnixStream,
    ticket: Ticket,
    host: mpsc::UnboundedSender<Knock>,
) -> Option<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    loop {
        let line = lines.next_line().await.ok().flatten();
        let invocation = match line.and_then(|line| serde_json::from_str(&line).ok()) {
            Some(Message::May(invocation)) => invocation,
            Some(Message::Ended(code)) => return host.send(Knock::Ended(ticket, code)).ok(),
            None => return host.send(Knock::Ended(ticket, None)).ok(),
        };
        let (reply, order) = oneshot::channel();
        host.send(Knock::May(ticket, invocation, reply)).ok()?;
        let order = serde_json::to_string(&order.await.ok()?).ok()? + "\n";
        let _ = writer.write_all(order.as_bytes()).await;
    }
}
