//! A run's journal: append-only JSON lines, with one file and one lock a run.

mod attachment;
mod child;
mod entry;
mod history;
mod key;
mod lines;
mod prune;
mod report;
mod state;
mod store;

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use serde::Serialize;

pub use self::attachment::{Attachment, Content};
pub use self::child::{Child, ChildStep};
pub use self::entry::{Entry, Opening, Request, Settings, Step};
pub use self::history::{Moment, Summary};
pub use self::key::Key;
use self::lines::Chain;
pub use self::lines::{Contents, Damage, Header, parse};
pub use self::prune::Pruned;
pub use self::report::{
    CriterionReport, EffectReport, RESULT_SCHEMA, Reason, ReasonKind, Report, Standing, Status,
};
pub use self::state::{Conversation, State};
pub use self::store::{Listed, Progress, RunId, Store};
use crate::config::dirs;
use crate::error::{Error, Result};
use crate::objective::{Fact, Signal};
use crate::secrets::Secrets;

/// serde_json reads 127 levels, and the entry around a step is one.
const MOST_DEPTH: usize = 126;

/// The one writer of a run.
#[derive(Debug)]
pub struct Journal {
    pub id: RunId,
    state: State,
    path: PathBuf,
    file: File,
    chain: Chain,
    /// The length of the whole lines, if a torn one follows them.
    torn_at: Option<u64>,
    length: u64,
    named_durably: bool,
    secrets: Secrets,
}

impl Journal {
    /// Makes the journal whole or not at all, so that a crash leaves none without a request.
    pub fn create(path: PathBuf, header: Header, entries: Vec<Entry>) -> Result<Self> {
        dirs::create_private(path.parent().unwrap_or(&path))?;
        let draft = path.with_extension("new");
        let mut options = File::options();
        let options = options.append(true).create_new(true).mode(0o600);
        let mut journal = Self {
            id: header.run_id.clone(),
            state: State::default(),
            file: options
                .open(&draft)
                .map_err(|e| dirs::unwritable(&draft, e))?,
            path,
            chain: Chain::default(),
            torn_at: None,
            length: 0,
            named_durably: false,
            secrets: Secrets::default(),
        };
        let fill = || {
            journal.file.lock()?;
            let mut bytes = journal.chain.header(&header)?;
            for entry in entries {
                bytes.extend(journal.fold(entry.at, entry.step, &entry.facts)?);
            }
            journal.write(&bytes)?;
            std::fs::rename(&draft, &journal.path)
        };
        fill().map_err(|cause| {
            let _ = std::fs::remove_file(&draft);
            dirs::unwritable(&draft, cause)
        })?;
        Ok(journal)
    }

    /// Takes the lock and replays the run. The file stays as it is until something is recorded.
    pub fn open(path: &Path) -> Result<Self> {
        let opened = File::options().read(true).append(true).open(path);
        let mut file = opened.map_err(|cause| dirs::unwritable(path, cause))?;
        if !lock(&file).with_context(|| format!("cannot lock {}", path.display()))? {
            let id = path.file_stem().unwrap_or_default().display();
            return Err(Error::usage(format!("run {id} is live in another process"))
                .hint("wait for it to stop"));
        }
        let (contents, size) = read_from(&mut file, path)?;
        Ok(Self {
            id: contents.header.run_id,
            state: replay(contents.entries),
            path: path.into(),
            file,
            chain: contents.chain,
            torn_at: (contents.length < size).then_some(contents.length),
            length: contents.length,
            named_durably: false,
            secrets: Secrets::default(),
        })
    }

    /// From now on these are neither written nor told to the model.
    pub fn redact_with(&mut self, secrets: &Secrets) {
        self.secrets = secrets.clone();
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn record(&mut self, step: Step, facts: &[Fact]) -> Result<()> {
        let line = self.fold(now(), step, facts);
        let written = line.and_then(|line| self.write(&line));
        Ok(written.with_context(|| format!("cannot write to {}", self.path.display()))?)
    }

    /// Makes what has been recorded survive a loss of power.
    pub fn sync(&mut self) -> Result<()> {
        let mut sync = || {
            self.file.sync_data()?;
            if !std::mem::replace(&mut self.named_durably, true) {
                File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()?;
            }
            io::Result::Ok(())
        };
        Ok(sync().with_context(|| format!("cannot sync {}", self.path.display()))?)
    }

    /// Applies an entry to the state, and gives its line.
    fn fold(&mut self, at: u64, step: Step, facts: &[Fact]) -> io::Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Written<'a> {
            at: u64,
            step: Box<serde_json::value::RawValue>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            facts: &'a [Fact],
            #[serde(skip_serializing_if = "Vec::is_empty")]
            signals: Vec<Signal>,
        }
        let safe_step = self.secrets.scrubbed(&step);
        let safe_facts = self.secrets.scrubbed(&facts.to_vec());
        let raw = serde_json::value::to_raw_value(safe_step.as_ref().unwrap_or(&step))?;
        if crate::text::json_depth(raw.get()) > MOST_DEPTH {
            return Err(io::Error::other(
                "a step is nested too deeply to be read again",
            ));
        }
        let facts = safe_facts.as_deref().unwrap_or(facts);
        // The model's calls must run as it wrote them.
        let step = match step {
            Step::Replied { .. } | Step::Child(_, ChildStep::Replied { .. }) => step,
            _ => safe_step.unwrap_or(step),
        };
        let written = Written {
            at,
            step: raw,
            facts,
            signals: self.state.apply(step, facts),
        };
        Ok(self.chain.seal(&serde_json::to_vec(&written)?))
    }

    /// After a failure the state is ahead of the file, so nothing more may be written.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some(length) = self.torn_at.take() {
            self.file.set_len(length)?;
        }
        if self.file.metadata()?.len() != self.length {
            return Err(io::Error::other("an earlier write to it failed"));
        }
        self.length += bytes.len() as u64;
        self.file.write_all(bytes)
    }
}

/// A child that another thread has just forked shares the lock, and would keep it past the close.
impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// Reads a journal without its lock.
pub fn read(path: &Path) -> Result<Contents> {
    let mut file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(read_from(&mut file, path)?.0)
}

pub fn replay(entries: Vec<Entry>) -> State {
    let mut state = State::default();
    for entry in entries {
        state.apply(entry.step, &entry.facts);
    }
    state
}

/// Milliseconds since 1970.
pub fn now() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis() as u64
}

fn read_from(file: &mut File, path: &Path) -> Result<(Contents, u64)> {
    let mut bytes = Vec::new();
    (file.read_to_end(&mut bytes)).with_context(|| format!("cannot read {}", path.display()))?;
    let contents = parse(&bytes).map_err(|damage| {
        let hint = match damage {
            Damage::Schema(_) => "upgrade omnius; the file has been left as it is",
            Damage::Line(_) => {
                "the file has been left as it is; see in it which effects happened before you start a new run"
            }
        };
        Error::usage(format!("cannot use {}: {damage}", path.display())).hint(hint)
    })?;
    Ok((contents, bytes.len() as u64))
}

/// Whether the lock was got. A listing shares it for an instant, which a busy machine can stretch,
/// and so can a process that is about to start a command.
pub fn lock(file: &File) -> io::Result<bool> {
    let mut refusals = 0;
    for _ in 0..2_000 {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) if file.try_lock_shared().is_ok() => file.unlock()?,
            Err(TryLockError::WouldBlock) if refusals == 4 => break,
            Err(TryLockError::WouldBlock) => refusals += 1,
            Err(TryLockError::Error(error)) => return Err(error),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(false)
}
