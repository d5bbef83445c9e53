//! The host's side of the gate. While a command with a recognised effect runs, a shim stands first
//! on its `PATH` and asks here before each real invocation, with the arguments as they really are.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};

/// Names the gate's folder, which holds `bin` and the socket.
pub(super) const VARIABLE: &str = "OMNIUS_GATE";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub folder: PathBuf,
    /// The file that holds its standard input, after [`Order::SaveStdin`].
    pub stdin: Option<PathBuf>,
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
    /// Save standard input to this file, and ask again.
    SaveStdin(PathBuf),
    /// Run it with these further arguments, and report how it ends.
    Watch(Vec<String>),
    Refuse(String),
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
        let (bin, omnius) = (folder.path().join("bin"), std::env::current_exe()?);
        // The program may have been replaced since it started, and a dead link stops nothing.
        std::fs::metadata(&omnius)?;
        std::fs::create_dir(&bin)?;
        for link in programs.map(|program| bin.join(program)) {
            if !link.exists() {
                std::os::unix::fs::symlink(&omnius, link)?;
            }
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
