//! Bounding the state folder, by dropping the oldest runs that nobody waits on.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::{Journal, Listed, Progress, RunId, Status, Store};
use crate::exec;

#[derive(Debug, Default, Serialize)]
pub struct Pruned {
    pub dropped: Vec<RunId>,
    /// Runs under a key keep their journal, which is what stops them from running twice.
    pub trimmed: Vec<RunId>,
    pub freed_bytes: u64,
    /// Of all the runs that are left.
    pub used_bytes: u64,
    /// How many are live, or can be resumed.
    pub waiting: usize,
}

impl Store {
    /// Drops runs that have been idle for longer than `age`, and then finished ones, oldest first,
    /// while all runs take more than `bytes`.
    pub fn prune(&self, age: Duration, bytes: u64) -> Pruned {
        let (runs, keyed) = (self.list(None), self.keyed());
        let extras = |run: &Listed| [self.output(&run.run_id), self.archive(&run.run_id).0];
        let whole =
            |run: &Listed| size(&run.journal) + extras(run).iter().map(|it| size(it)).sum::<u64>();
        let mut pruned = Pruned {
            used_bytes: runs.iter().map(whole).sum(),
            ..Pruned::default()
        };
        for run in runs.iter().rev() {
            let modified = run.journal.metadata().and_then(|found| found.modified());
            let old = modified.is_ok_and(|at| at.elapsed().unwrap_or_default() >= age);
            let due = match run.status {
                Progress::Stopped(status) if status.is_final() => old || pruned.used_bytes > bytes,
                Progress::Queued
                | Progress::Running
                | Progress::Stopped(Status::NeedsInput | Status::Blocked | Status::Paused) => {
                    pruned.waiting += 1;
                    false
                }
                // It may be of a later version, and waiting.
                Progress::Unreadable => false,
                Progress::Killed | Progress::Stopped(_) => {
                    pruned.waiting += usize::from(!old);
                    old
                }
            };
            // A keyed run with nothing left to drop is not worth barring for an instant.
            let is_keyed = keyed.contains(run.run_id.as_str());
            let due = due && (!is_keyed || extras(run).iter().any(|it| it.exists()));
            // The lock keeps a resume or an undo out meanwhile.
            let Some(_journal) = due
                .then(|| Journal::open(&run.journal).ok())
                .flatten()
                .filter(is_over)
            else {
                continue;
            };
            let before = whole(run);
            extras(run)
                .iter()
                .for_each(|folder| _ = fs::remove_dir_all(folder));
            if !is_keyed && fs::remove_file(&run.journal).is_ok() {
                pruned.dropped.push(run.run_id.clone());
            } else if whole(run) < before {
                pruned.trimmed.push(run.run_id.clone());
            }
            let freed = before.saturating_sub(whole(run));
            pruned.freed_bytes += freed;
            pruned.used_bytes = pruned.used_bytes.saturating_sub(freed);
        }
        pruned
    }

    fn keyed(&self) -> HashSet<String> {
        let run = |key: PathBuf| {
            let binding: serde_json::Value = serde_json::from_slice(&fs::read(key).ok()?).ok()?;
            Some(binding["run"].as_str()?.to_owned())
        };
        super::store::entries(&self.root.join("keys"))
            .filter_map(run)
            .collect()
    }
}

/// Whether it has left no process that still writes to its log.
fn is_over(journal: &Journal) -> bool {
    let survivors = journal
        .state()
        .stopped
        .iter()
        .flat_map(|report| &report.processes);
    !survivors
        .into_iter()
        .any(|process| exec::is_running(process.id))
}

fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => super::store::entries(path).map(|it| size(&it)).sum(),
        found => found.map_or(0, |found| found.len()),
    }
}
