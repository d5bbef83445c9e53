//! The command's side of the [gate](super::gate): omnius, started under another program's name.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail};

use super::gate::{self, Invocation, Message, Order};
use super::{Exit, platform, tap};

pub struct Shim {
    gate: PathBuf,
    name: String,
    /// The full path that it stands for, if it stands for one.
    program: Option<PathBuf>,
}

impl Shim {
    /// The status of a program that may not be run, as a shell gives it.
    pub const REFUSED: u8 = 126;

    /// Whether this process was started as a shim.
    pub fn detect() -> Option<Self> {
        let gate = PathBuf::from(std::env::var_os(gate::VARIABLE)?);
        let started_as = PathBuf::from(std::env::args_os().next()?);
        let name = started_as.file_name()?.to_str()?.to_owned();
        let program = started_as.strip_prefix(gate.join(gate::MIRROR)).ok();
        let program = program.map(|path| Path::new("/").join(path));
        (gate.join("bin").join(&name).is_symlink()).then_some(Self {
            gate,
            name,
            program,
        })
    }

    /// Runs the real program if the host allows it, and gives its exit status. With no host to
    /// ask, nothing runs: there would be no record of it.
    pub fn run(&self) -> anyhow::Result<u8> {
        let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        let words = arguments.iter().map(|word| word.to_string_lossy().into());
        let mut invocation = Invocation {
            argv: [self.name.clone()].into_iter().chain(words).collect(),
            folder: std::env::current_dir()?,
            saved: BTreeMap::new(),
        };
        let mut real = self.real()?;
        let host = gate::with_socket(&self.gate, UnixStream::connect).context("the run is over")?;
        let mut orders = BufReader::new(&host).lines();
        let (extra, taps) = loop {
            send(&host, &Message::May(invocation.clone()))?;
            match serde_json::from_str(&orders.next().context("the run is over")??)? {
                Order::Run => return Err(real.args(arguments).exec().into()),
                Order::Refuse(reason) => bail!(reason),
                Order::Watch { extra, taps } => break (extra, taps),
                Order::Save(descriptor, path) => {
                    save(descriptor, &path)?;
                    invocation.saved.insert(descriptor, path);
                }
            }
        };
        // The last of two settings wins.
        let options = arguments.iter().take_while(|word| *word != "--").count();
        for (end, words) in extra.into_iter().rev() {
            let at = end.map_or(options, |end| end.min(options));
            arguments.splice(at..at, words.into_iter().map(Into::into));
        }
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { real.pre_exec(platform::die_with_parent) };
        let ran = tap::run(real.args(arguments), &taps).map(Exit::from);
        let exit = *ran.as_ref().unwrap_or(&Exit::Code(Self::REFUSED.into()));
        let code = matches!(exit, Exit::Code(_)).then(|| exit.status());
        // The host hangs up once it has the report.
        let _ = send(&host, &Message::Ended(code)).and_then(|()| (&host).read(&mut [0]));
        Ok(ran?.status() as u8)
    }

    /// The program that the name would have found, with the gate out of its way.
    fn real(&self) -> anyhow::Result<Command> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let outside = |folder: &PathBuf| folder.parent() != Some(Path::new(&self.gate));
        let path = std::env::join_paths(std::env::split_paths(&path).filter(outside))?;
        let program = (self.program.clone()).or_else(|| super::find_in(&path, &self.name));
        let mut real = Command::new(program.with_context(|| format!("{} not found", self.name))?);
        real.arg0(self.program.as_deref().unwrap_or(self.name.as_ref()));
        real.env("PATH", path);
        real.env_remove(gate::VARIABLE);
        Ok(real)
    }
}

/// Reads a descriptor to its end, and puts a file with the same content in its place.
fn save(descriptor: i32, path: &Path) -> anyhow::Result<()> {
    let name = format!("/dev/fd/{descriptor}");
    let mut input: Box<dyn Read> = match descriptor {
        0 => Box::new(io::stdin()),
        _ => Box::new(File::open(&name).with_context(|| format!("cannot read {name}"))?),
    };
    io::copy(&mut input, &mut File::create(path)?)?;
    let saved = File::open(path)?;
    // SAFETY: the descriptor that is replaced was inherited, and nothing here owns it.
    nix::errno::Errno::result(unsafe { nix::libc::dup2(saved.as_raw_fd(), descriptor) })?;
    Ok(())
}

fn send(mut host: &UnixStream, message: &Message) -> io::Result<()> {
    host.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}
