//! The runs that a server has accepted and not yet seen to a stop: an empty file for each, by
//! which the next server takes them up.

use std::fs::{self, File};
use std::path::PathBuf;

use super::{App, status};
use crate::config::dirs;
use crate::error::Result;
use crate::journal::{self, Listed, Progress, RunId, Status, Step};

/// A run that the server has died with so often may be what kills it.
const MOST_DEATHS: usize = 3;

/// Each workspace has its own, since its server has settings of its own.
fn folder(app: &App) -> PathBuf {
    app.store.owed(app.ceiling.root())
}

pub fn mark(app: &App, id: &RunId) -> Result<()> {
    let folder = folder(app);
    dirs::create_private(&folder)?;
    let made = File::create(folder.join(id.as_str()));
    made.map(drop).map_err(|it| dirs::unwritable(&folder, it))
}

pub fn clear(app: &App, id: &RunId) {
    let _ = fs::remove_file(folder(app).join(id.as_str()));
}

/// Those that can go on, oldest first. The marks of the others are dropped.
pub fn runs(app: &App) -> Vec<RunId> {
    let mut runs = Vec::new();
    for mark in fs::read_dir(folder(app)).into_iter().flatten().flatten() {
        let listed = status::find(app, &mark.file_name().to_string_lossy()).ok();
        match listed.as_ref().map(|listed| listed.status) {
            // Another server may have it.
            Some(Progress::Running) => {}
            Some(Progress::Stopped(Status::Interrupted)) => runs.extend(listed),
            Some(Progress::Killed) if listed.as_ref().is_some_and(|it| survives(app, it)) => {
                runs.extend(listed);
            }
            _ => _ = fs::remove_file(mark.path()),
        }
    }
    runs.sort_by_key(|run| run.started_at);
    runs.into_iter().map(|run| run.run_id).collect()
}

fn survives(app: &App, run: &Listed) -> bool {
    let entries = journal::read(&run.journal).map_or(Vec::new(), |contents| contents.entries);
    let steps = entries.iter().rev().map(|entry| &entry.step);
    let unstopped = steps.take_while(|step| !matches!(step, Step::Stopped(_)));
    let deaths = unstopped.filter(|it| matches!(it, Step::Began(_))).count();
    if deaths >= MOST_DEATHS {
        let id = &run.run_id;
        (app.warn)(&format!(
            "run {id} was killed {deaths} times in a row, and waits for a resume"
        ));
    }
    deaths < MOST_DEATHS
}
