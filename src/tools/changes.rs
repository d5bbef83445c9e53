//! The host's side of undo. A failure here costs the user the undo, and does not end the run.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::host::Host;
use crate::config::SandboxMode;
use crate::error::{Error, Result, shortage};
use crate::journal::Step;
use crate::undo::{self, Limit, Watch};

impl Host {
    /// Takes up what the earlier cycles changed. Call it before anything is journaled.
    pub fn recall_changes(&mut self) -> Result<()> {
        let archive = self.store.archive(&self.journal.id);
        let in_flight = self.state().conversation.in_flight;
        let earlier = undo::recover(&self.root, &archive, self.journal.path(), in_flight);
        // A new snapshot would take the place of one that is only waiting for room.
        if let Err(cause) = &earlier
            && let Some(hint) = shortage(cause)
        {
            let folder = archive.0.display();
            return Err(Error::failed(format!("cannot write to {folder}: {cause}")).hint(hint));
        }
        let earlier = earlier.map(|earlier| self.watch = Watch::new(&self.root, archive, earlier));
        self.or_lapse(earlier)
    }

    /// Starts the snapshot, unless the workspace cannot be written.
    pub fn watch_files(&mut self) {
        let opened = self.state().settings.options.add_dir.iter();
        let granted = (opened.flat_map(|folder| self.root.join(folder).canonicalize()))
            .any(|folder| folder.starts_with(&self.root) || self.root.starts_with(folder));
        if self.sandbox.mode != SandboxMode::ReadOnly || granted {
            let own = [self.store.root.clone(), self.processes.temp().into()];
            let undo = self.store.root.join("undo");
            let stores = || crate::exec::credential_stores(true);
            self.watch
                .start(move || stores().chain(own).chain([undo]).collect());
        }
    }

    /// Something that may write is about to run.
    pub fn before_writing(&mut self) -> Result<()> {
        let secured = self.watch.secure();
        self.or_lapse(secured)
    }

    /// A call is about to write to these real paths, and perhaps to others.
    pub(super) fn claim(&mut self, paths: &[PathBuf]) -> Result<()> {
        let claimed = self.watch.claim(paths);
        self.or_lapse(claimed)
    }

    /// A file tool is about to write to this real path.
    pub(super) fn preserve(&mut self, path: &Path) -> Result<()> {
        self.claim(&[path.into()])?;
        let preserved = self.watch.preserve(path);
        self.or_lapse(preserved)
    }

    /// The files that the run has changed, in this cycle and those before.
    pub fn changed(&mut self) -> BTreeSet<String> {
        if !self.processes.jobs().is_empty() {
            self.watch.doubt();
        }
        let (changed, state) = (self.watch.changed(), self.journal.state());
        match self.or_warn(changed) {
            Some(changed) if self.watch.is_secured() || state.written.is_empty() => changed,
            Some(changed) => &changed | &state.written,
            None => &state.changed | &state.written,
        }
    }

    /// Like [`Self::changed`], when the cycle is over.
    pub fn close_changes(&mut self) -> BTreeSet<String> {
        let changed = self.changed();
        let limits = self.watch.close().map(undo::Record::limits);
        let limits = self.or_warn(limits).unwrap_or_default();
        if limits.iter().any(|(_, limit)| *limit == Limit::Unwatched) {
            self.warn(Limit::Unwatched.describe());
        }
        changed
    }

    fn or_lapse(&mut self, outcome: io::Result<()>) -> Result<()> {
        match self.or_warn(outcome) {
            Some(()) => Ok(()),
            None => self.record(Step::Lapsed, &[]),
        }
    }

    fn or_warn<T>(&self, outcome: io::Result<T>) -> Option<T> {
        let warn = |cause: &io::Error| {
            self.warn(&format!(
                "this run cannot be undone: its record failed: {cause}"
            ))
        };
        outcome.inspect_err(warn).ok()
    }
}
