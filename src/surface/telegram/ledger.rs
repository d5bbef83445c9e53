//! All that the bot must remember, and its file. This is a stored format: add optional fields, and
//! change nothing else without a new schema version.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::config::dirs;
use crate::error::{Error, Result};
use crate::journal::{self, RunId, Store};

const SCHEMA: &str = "omnius.telegram.v1";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    schema: String,
    /// The latest updates. A highest ID would not do: after a quiet week they start anywhere.
    pub taken: VecDeque<i64>,
    /// The one that was written to last comes last.
    pub conversations: Vec<Conversation>,
    /// Oldest first.
    pub outbox: Vec<Letter>,
    /// Until when nothing may be sent to a chat, in milliseconds since 1970.
    pub pauses: BTreeMap<i64, u64>,
}

/// One person in one chat and topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Seat {
    pub chat: i64,
    pub topic: Option<i64>,
    pub user: i64,
}

impl Seat {
    /// A private chat has the ID of its person.
    pub fn is_group(self) -> bool {
        self.chat != self.user
    }
}

impl std::fmt::Display for Seat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "user {}", self.user)?;
        if self.is_group() {
            write!(f, " in chat {}", self.chat)?;
        }
        self.topic.map_or(Ok(()), |id| write!(f, ", topic {id}"))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Conversation {
    pub seat: Seat,
    /// The last run that stopped.
    pub run: Option<RunId>,
    /// The person has been told that their next message goes to that run.
    pub waits: bool,
    /// The next task starts with no history.
    pub fresh: bool,
    pub job: Option<Job>,
    /// What has come since the job began.
    pub next: Option<Input>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// The message that is owed the reply.
    pub message: i64,
    pub text: String,
}

/// An input that is bound to its run, before that run hears of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub input: Input,
    pub run: RunId,
    pub role: Role,
    /// The run has lost its right to reply.
    pub fence: Option<Fence>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Task {
        after: Option<RunId>,
    },
    /// The run had been told so many things before. More than that, and it has this answer.
    Answer {
        told: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fence {
    Replaced,
    Cancelled,
}

/// The one reply to an input.
#[derive(Debug, Serialize, Deserialize)]
pub struct Letter {
    pub seat: Seat,
    pub reply_to: i64,
    /// Where the operator can read it, should it be lost.
    pub run: Option<RunId>,
    pub parts: Vec<String>,
    /// It asks for the next message.
    pub waits: bool,
    /// How many parts are done with.
    pub sent: usize,
    /// The next part may have reached Telegram.
    pub in_flight: bool,
    pub tries: usize,
    /// In milliseconds since 1970.
    pub written_at: u64,
}

/// Holds the bot's lock until it is dropped.
pub struct LedgerFile {
    path: PathBuf,
    saved: Vec<u8>,
    _lock: File,
}

impl LedgerFile {
    pub fn open(store: &Store, bot: i64) -> Result<(Self, Ledger)> {
        let folder = store.root.join("telegram");
        dirs::create_private(&folder)?;
        let path = folder.join(format!("{bot}.json"));
        let unwritable = |cause| dirs::unwritable(&path, cause);
        let lock = create(path.with_extension("lock")).map_err(unwritable)?;
        if !journal::lock(&lock).map_err(unwritable)? {
            let root = store.root.display();
            return Err(
                Error::usage(format!("bot {bot} is already being served from {root}"))
                    .hint("stop the other `omnius telegram` first"),
            );
        }
        let unusable = |why: &dyn std::fmt::Display| {
            Error::usage(format!("cannot use {}: {why}", path.display())).hint(
                "upgrade omnius if a later version wrote it. To move it away forgets \
                 the waiting questions and the unsent replies",
            )
        };
        let ledger = match fs::read(&path) {
            Ok(bytes) => Ledger::parse(&bytes).map_err(|why| unusable(&why))?,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ledger {
                schema: SCHEMA.into(),
                ..Ledger::default()
            },
            Err(cause) => return Err(unusable(&cause)),
        };
        let (saved, _lock) = (Vec::new(), lock);
        Ok((Self { path, saved, _lock }, ledger))
    }

    /// Whole or not at all, and proof against a loss of power.
    pub fn save(&mut self, ledger: &Ledger) -> Result<()> {
        let mut save = || {
            let (bytes, draft) = (serde_json::to_vec(ledger)?, self.path.with_extension("new"));
            if bytes != self.saved {
                let mut file = create(draft.clone())?;
                file.write_all(&bytes)?;
                file.sync_data()?;
                fs::rename(draft, &self.path)?;
                File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()?;
                self.saved = bytes;
            }
            io::Result::Ok(())
        };
        Ok(save().with_context(|| format!("cannot write {}", self.path.display()))?)
    }
}

impl Ledger {
    fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let json: serde_json::Value = serde_json::from_slice(bytes)?;
        let schema = &json["schema"];
        anyhow::ensure!(schema == SCHEMA, "its schema is {schema}, not {SCHEMA:?}");
        let ledger = Self::deserialize(json)?;
        let whole = ledger.outbox.iter().all(|it| it.sent < it.parts.len());
        anyhow::ensure!(whole, "it holds a reply with nothing left to send");
        Ok(ledger)
    }
}

fn create(path: PathBuf) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    options.open(path)
}
