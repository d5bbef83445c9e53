//! A cycle's snapshot from its start, while the model thinks, to its entry in the record.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use super::company::{Company, NOTES};
use super::compare::{Comparison, Preserved};
use super::record::{Archive, Record, Version, decode_log};
use super::scan::{Name, Stamp};
use super::snapshot::{Snapshot, Source};
use crate::config::dirs;

const DRAFT: &str = "snapshot.new";
const SNAPSHOT: &str = "snapshot";
const PRESERVED: &str = "preserved";
/// The first request gets this long to leave, before the scan competes with it for the cores.
const HEAD_START: Duration = Duration::from_millis(20);
/// How often the snapshot's file is touched, so that the time of a crash is known afterwards.
const PULSE: Duration = Duration::from_millis(100);

pub struct Watch {
    root: PathBuf,
    archive: Archive,
    /// Of the earlier cycles.
    earlier: Record,
    stage: Stage,
}

enum Stage {
    Idle,
    Taking(
        JoinHandle<io::Result<(Snapshot, Company, Duration)>>,
        Arc<AtomicBool>,
    ),
    /// Something may have written.
    Secured(Box<Secured>),
}

struct Secured {
    snapshot: Snapshot,
    company: Company,
    preserved: Preserved,
    spent: Duration,
    /// The record with this cycle in it, until something may have written again.
    current: Option<Record>,
    _pulse: mpsc::Sender<()>,
}

impl Watch {
    pub fn new(root: &Path, archive: Archive, earlier: Record) -> Self {
        Self {
            root: root.into(),
            archive,
            earlier,
            stage: Stage::Idle,
        }
    }

    /// Takes the snapshot on another thread, without the paths that `skipped` gives.
    pub fn start(&mut self, skipped: impl FnOnce() -> Vec<PathBuf> + Send + 'static) {
        if !matches!(self.stage, Stage::Idle) {
            return;
        }
        let (root, archive) = (self.root.clone(), self.archive.clone());
        let cancel = Arc::new(AtomicBool::new(false));
        let cancelled = Arc::clone(&cancel);
        let take = move || {
            std::thread::park_timeout(HEAD_START);
            if cancelled.load(Relaxed) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let start = Instant::now();
            let name = |path: PathBuf| Some(Name::from(path.strip_prefix(&root).ok()?));
            let skipped = skipped().into_iter().filter_map(name).collect();
            let folder = &archive.0;
            dirs::create_private(folder).map_err(|error| io::Error::other(error.to_string()))?;
            let company = Company::join(&root, &archive)?;
            let snapshot = Snapshot::take(&root, skipped, &folder.join(DRAFT), &cancelled)?;
            Ok((snapshot, company, start.elapsed()))
        };
        self.stage = Stage::Taking(std::thread::spawn(take), cancel);
    }

    /// Waits for the snapshot and keeps it. Call it before anything that may write.
    pub fn secure(&mut self) -> io::Result<()> {
        self.stage = match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Taking(taking, _) => {
                taking.thread().unpark();
                let taken = taking.join().unwrap_or(Err(io::ErrorKind::Other.into()));
                let (snapshot, mut company, spent) =
                    taken.inspect_err(|_| self.remove(&[DRAFT, NOTES]))?;
                company.begin()?;
                fs::rename(self.archive.0.join(DRAFT), self.archive.0.join(SNAPSHOT))?;
                Stage::Secured(Box::new(Secured {
                    _pulse: pulse(snapshot.file.try_clone()?),
                    snapshot,
                    company,
                    preserved: Preserved::new(),
                    spent,
                    current: None,
                }))
            }
            other => other,
        };
        self.doubt();
        Ok(())
    }

    /// Something may have written since the last comparison.
    pub fn doubt(&mut self) {
        if let Stage::Secured(secured) = &mut self.stage {
            secured.current = None;
        }
    }

    /// Tells other runs that this one is about to write to these real paths.
    pub fn claim(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        match &mut self.stage {
            Stage::Secured(secured) if !paths.is_empty() => secured.company.claim(paths),
            _ => Ok(()),
        }
    }

    /// Keeps what a file tool is about to replace, if the snapshot does not hold it.
    pub fn preserve(&mut self, path: &Path) -> io::Result<()> {
        let (Stage::Secured(secured), Ok(name)) = (&mut self.stage, path.strip_prefix(&self.root))
        else {
            return Ok(());
        };
        let table = &secured.snapshot.table;
        let held = table.files.get(name.as_os_str());
        if held.is_some_and(|held| matches!(held.source, Source::Copied(..)))
            || secured.preserved.contains_key(name.as_os_str())
            // A command has changed it already, so only git may know what it held.
            || held.is_some_and(|held| Some(held.stamp) != Stamp::at(path))
        {
            return Ok(());
        }
        let unseen = held.is_some() || !table.whole || table.is_ignored(name);
        let (version, content) = match unseen {
            true => Version::now(&self.root, name, true),
            false if secured.comparison(&self.root, &self.archive).predates(path) => return Ok(()),
            false => (Version::Absent, None),
        };
        if let Some((digest, content)) = version.digest().zip(content) {
            self.archive.put(digest, &content)?;
        }
        let entry = postcard::to_extend(&(name.as_os_str(), version), Vec::new());
        let mut options = File::options();
        let mut log = options
            .create(true)
            .append(true)
            .mode(0o600)
            .open(self.archive.0.join(PRESERVED))?;
        log.write_all(&entry.map_err(io::Error::other)?)?;
        secured.preserved.insert(name.into(), version);
        Ok(())
    }

    /// The files that the run has changed, in this cycle and those before.
    pub fn changed(&mut self) -> io::Result<BTreeSet<String>> {
        Ok(self.record()?.changed_files())
    }

    pub fn is_secured(&self) -> bool {
        matches!(self.stage, Stage::Secured(_))
    }

    /// Enters the cycle in the record, and drops its snapshot.
    pub fn close(&mut self) -> io::Result<&Record> {
        if self.is_secured() {
            let record = self.record()?.clone();
            self.archive.save(&record)?;
            (self.earlier, self.stage) = (record, Stage::Idle);
            self.remove(&[SNAPSHOT, PRESERVED, NOTES]);
        }
        Ok(&self.earlier)
    }

    fn record(&mut self) -> io::Result<&Record> {
        let Stage::Secured(secured) = &mut self.stage else {
            return Ok(&self.earlier);
        };
        let record = match secured.current.take() {
            Some(record) => record,
            None => {
                let start = Instant::now();
                let comparison = secured.comparison(&self.root, &self.archive);
                let mut record = comparison.add_to(self.earlier.clone())?;
                secured.spent += start.elapsed();
                record.micros += secured.spent.as_micros() as u64;
                record
            }
        };
        Ok(secured.current.insert(record))
    }

    fn remove(&self, files: &[&str]) {
        files
            .iter()
            .for_each(|name| _ = fs::remove_file(self.archive.0.join(name)));
    }
}

impl Secured {
    fn comparison<'a>(&'a self, root: &'a Path, archive: &'a Archive) -> Comparison<'a> {
        Comparison {
            root,
            snapshot: &self.snapshot,
            preserved: &self.preserved,
            archive,
            until: i64::MAX,
        }
    }
}

/// A snapshot that nothing came to need leaves no trace.
impl Drop for Watch {
    fn drop(&mut self) {
        if let Stage::Taking(taking, cancel) = std::mem::replace(&mut self.stage, Stage::Idle) {
            cancel.store(true, Relaxed);
            taking.thread().unpark();
            let _ = taking.join();
            self.remove(&[DRAFT, NOTES]);
            let _ = fs::remove_dir(&self.archive.0);
        }
    }
}

/// Touches the file until the sender is dropped.
fn pulse(file: File) -> mpsc::Sender<()> {
    let (sender, alive) = mpsc::channel();
    std::thread::spawn(move || {
        while alive.recv_timeout(PULSE) == Err(mpsc::RecvTimeoutError::Timeout) {
            let _ = file.set_modified(SystemTime::now());
        }
    });
    sender
}

/// The run's record, with the cycle that a crash cut short, if there was one. Hold the lock of the
/// `journal`. Unless a call was `in_flight`, the run wrote nothing after its last sign of life.
pub fn recover(
    root: &Path,
    archive: &Archive,
    journal: &Path,
    in_flight: bool,
) -> io::Result<Record> {
    let (mut record, path) = (archive.load()?, archive.0.join(SNAPSHOT));
    let Some(pulsed) = Stamp::at(&path) else {
        return Ok(record);
    };
    let snapshot = Snapshot::open(&path)?;
    if snapshot.table.taken != record.latest {
        let preserved = Preserved::from_iter(decode_log(&archive.0.join(PRESERVED)));
        let alive = Stamp::at(journal)
            .map_or(0, |it| it.changed)
            .max(pulsed.changed);
        let margin = if in_flight { 2 * PULSE } else { Duration::ZERO };
        let comparison = Comparison {
            root,
            snapshot: &snapshot,
            preserved: &preserved,
            archive,
            until: alive + margin.as_nanos() as i64,
        };
        record = comparison.add_to(record)?;
        archive.save(&record)?;
    }
    let _ = [PRESERVED, NOTES].map(|name| fs::remove_file(archive.0.join(name)));
    fs::remove_file(path).map(|()| record)
}
