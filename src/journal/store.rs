//! Where runs lie in the state folder, and finding them again.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lines::{self, Header, JOURNAL_SCHEMA};
use super::{Entry, Journal, Report, Status, Step};
use crate::config::dirs;
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::text::one_line;
use crate::undo::Archive;

/// Such as `20270103-162345-9f2c41d8`: when the run started, in UTC, and a random part.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunId(String);

impl RunId {
    pub fn fresh() -> Self {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let time = time.replace(['-', ':', 'Z'], "").replace('T', "-");
        Self(format!("{time}-{:08x}", fastrand::u32(..)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for RunId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RunStatus")]
pub enum Progress {
    /// A server has accepted it, and it waits for its turn.
    Queued,
    Running,
    /// Its process died before it could say how it stopped.
    Killed,
    Unreadable,
    #[serde(untagged)]
    Stopped(Status),
}

serde_plain::derive_display_from_serialize!(Progress);

impl Progress {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub run_id: RunId,
    pub status: Progress,
    pub started_at: u64,
    pub workspace: PathBuf,
    pub task: String,
    pub journal: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Store {
    pub root: PathBuf,
}

impl Store {
    pub fn open() -> Result<Self> {
        let root = dirs::state()?;
        let real = crate::workspace::resolve(Path::new("/"), &root);
        Ok(Self {
            root: real.map_err(|cause| dirs::unwritable(&root, cause))?,
        })
    }

    pub fn create(
        &self,
        id: &RunId,
        workspace: &Path,
        task: &str,
        entries: Vec<Entry>,
    ) -> Result<Journal> {
        let header = Header {
            schema: JOURNAL_SCHEMA.into(),
            run_id: id.clone(),
            started_at: super::now(),
            workspace: workspace.into(),
            title: one_line(task, 120),
        };
        let path = self.runs_of(workspace).join(format!("{id}.jsonl"));
        Journal::create(path, header, entries)
    }

    /// Where a run keeps long output.
    pub fn output(&self, id: &RunId) -> PathBuf {
        self.root.join("output").join(id.as_str())
    }

    /// Where a run keeps what it takes to undo it.
    pub fn archive(&self, id: &RunId) -> Archive {
        Archive(self.root.join("undo").join(id.as_str()))
    }

    /// The journal of the run with this ID, in whichever workspace.
    pub fn find(&self, id: &str) -> Result<PathBuf> {
        let id = id.trim().to_lowercase();
        let plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let mut paths =
            entries(&self.root.join("runs")).map(|runs| runs.join(format!("{id}.jsonl")));
        paths.find(|path| plain && path.is_file()).ok_or_else(|| {
            let (id, root) = (one_line(&id, 60), self.root.display());
            Error::usage(format!("there is no run {id:?} in {root}")).hint(
                "`omnius runs` lists the runs; OMNIUS_STATE_DIR must be as it was for the run",
            )
        })
    }

    /// The runs of a workspace, or of all, newest first.
    pub fn list(&self, workspace: Option<&Path>) -> Vec<Listed> {
        let folders = match workspace {
            Some(workspace) => vec![self.runs_of(workspace)],
            None => entries(&self.root.join("runs")).collect(),
        };
        let journals = folders.iter().flat_map(|folder| journals(folder));
        let mut runs: Vec<Listed> = journals.map(|path| self.listed(path)).collect();
        // One may have been pruned since the folder was read.
        runs.retain(|run| run.status != Progress::Unreadable || run.journal.exists());
        runs.sort_by_key(|run| std::cmp::Reverse(run.started_at));
        runs
    }

    /// Like [`Listed::of`], but it knows of the servers' queues.
    pub fn listed(&self, journal: PathBuf) -> Listed {
        let mut run = Listed::of(journal);
        let owes = |root: &Path| self.owed(root).join(run.run_id.as_str()).exists();
        if run.status == Progress::Stopped(Status::Interrupted)
            && run.workspace.ancestors().any(owes)
        {
            run.status = Progress::Queued;
        }
        run
    }

    /// The journal of a workspace's newest run. IDs sort by their second, so few are opened.
    pub fn newest(&self, workspace: &Path) -> Option<PathBuf> {
        let all = Vec::from_iter(journals(&self.runs_of(workspace)));
        fn second(path: &Path) -> Option<&str> {
            Some(path.file_name()?.to_str()?.rsplit_once('-')?.0)
        }
        let latest = all.iter().map(|path| second(path)).max()?;
        let rivals = all.iter().filter(|path| second(path) == latest);
        let newest = rivals
            .cloned()
            .map(Listed::of)
            .max_by_key(|run| run.started_at);
        newest.map(|run| run.journal)
    }

    /// Where the HTTP server of a workspace keeps what is not of one run.
    pub fn served(&self, workspace: &Path) -> PathBuf {
        self.folder_of("serve", workspace)
    }

    /// Where that server has an empty file for each run that it has yet to see to a stop.
    pub fn owed(&self, workspace: &Path) -> PathBuf {
        self.served(workspace).join("owed")
    }

    fn runs_of(&self, workspace: &Path) -> PathBuf {
        self.folder_of("runs", workspace)
    }

    fn folder_of(&self, kind: &str, workspace: &Path) -> PathBuf {
        let name = Digest::of(workspace.as_os_str().as_encoded_bytes()).short();
        self.root.join(kind).join(name)
    }
}

impl Listed {
    /// From the journal's first and last lines alone.
    pub fn of(journal: PathBuf) -> Self {
        Self::with_result(journal).0
    }

    /// With the result that the run has stopped with.
    pub fn with_result(journal: PathBuf) -> (Self, Option<Report>) {
        Self::read(&journal).unwrap_or_else(|| {
            let modified = journal.metadata().and_then(|m| m.modified()).ok();
            let age = modified.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
            let listed = Self {
                run_id: RunId(
                    journal
                        .file_stem()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into(),
                ),
                status: Progress::Unreadable,
                started_at: age.unwrap_or_default().as_millis() as u64,
                workspace: PathBuf::new(),
                task: String::new(),
                journal,
            };
            (listed, None)
        })
    }

    fn read(journal: &Path) -> Option<(Self, Option<Report>)> {
        let file = File::open(journal).ok()?;
        let mut first = Vec::new();
        BufReader::new(&file).read_until(b'\n', &mut first).ok()?;
        let header = lines::header(&first).ok()?;
        let live = file.try_lock_shared().is_err() || file.unlock().is_err();
        let (status, result) = match serde_json::from_slice::<Entry>(&last_line(&file)?)
            .ok()?
            .step
        {
            _ if live => (Progress::Running, None),
            Step::Stopped(report) => (Progress::Stopped(report.status), Some(*report)),
            _ => (Progress::Killed, None),
        };
        let listed = Self {
            run_id: header.run_id,
            status,
            started_at: header.started_at,
            workspace: header.workspace,
            task: header.title,
            journal: journal.into(),
        };
        Some((listed, result))
    }
}

fn journals(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| path.extension().is_some_and(|it| it == "jsonl"))
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    listing.map(|entry| entry.path())
}

/// The last whole line, found by reading ever more of the end.
fn last_line(file: &File) -> Option<Vec<u8>> {
    let length = file.metadata().ok()?.len();
    let mut size = 0;
    while size < length {
        size = (size * 4).max(8192).min(length);
        let mut end = vec![0; size as usize];
        file.read_exact_at(&mut end, length - size).ok()?;
        let mut newlines = memchr::memrchr_iter(b'\n', &end);
        if let (Some(last), Some(before)) = (newlines.next(), newlines.next()) {
            return Some(end[before + 1..last].into());
        }
    }
    None
}
