//! One case from its frozen record to its receipt on disk.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::{Instant, SystemTime};

use anyhow::Context;

use super::admission::Frozen;
use super::bench::{Bench, Unseated};
use super::event::Event;
use super::hearing::Hearing;
use super::proceedings::{Proceedings, Role};
use super::receipt::{Receipt, Run};
use super::record::Record;
use super::signature::Key;
use super::store::{self, Durability, RunFolder};
use super::verify;
use crate::error::{Error, Result};
use crate::model::{ModelError, ModelErrorKind, Usage};
use crate::secrets::Secrets;

/// How many seats of one case are asked at once.
pub const DEFAULT_CONCURRENCY: usize = 8;

#[derive(Clone, Copy)]
pub struct Court<'a> {
    pub workspace: &'a Path,
    pub bench: &'a Bench,
    pub concurrency: usize,
    pub key: Option<&'a Key>,
    /// Neither a model nor the receipt gets these.
    pub secrets: &'a Secrets,
}

#[derive(Debug)]
pub struct Heard {
    pub receipt: Receipt,
    pub path: PathBuf,
    /// What the provider last said went wrong. A server's message can quote a reply, so the
    /// receipt does not keep it.
    pub trouble: Option<ModelError>,
}

impl Heard {
    /// Why there is no verdict, with the provider's words if it had any.
    pub fn obstacle(&self) -> Option<String> {
        let obstacle = self.receipt.obstacle()?;
        Some(match &self.trouble {
            Some(error) => format!("{obstacle}: {}", error.message),
            None => obstacle,
        })
    }
}

impl Court<'_> {
    /// Hears the case until it ends, `stop` is ready or the future is dropped. There is a receipt,
    /// unless the model is misconfigured or the workspace cannot be written.
    pub async fn hear(
        &self,
        frozen: Frozen,
        events: &(dyn Fn(Event<'_>) + Sync),
        stop: impl Future<Output = ()>,
    ) -> Result<Heard> {
        let (run, clock) = (Run::starting(SystemTime::now()), Instant::now());
        let Frozen { record, faults } = frozen;
        let record = self.redacted(record);
        let admitted = faults.is_empty();
        let hearing = Hearing::new(&record, faults, events);
        let mut stop = pin!(stop);
        let panel = match admitted {
            true => hearing.until(&mut stop, self.bench.panel(&record)).await,
            false => None,
        };
        let mut sitting = None;
        match panel {
            Some(Ok(panel)) => sitting = hearing.admit(&panel).then_some(panel),
            Some(Err(Unseated::Failed(error))) if error.kind == ModelErrorKind::Usage => {
                return Err(error.into());
            }
            Some(Err(Unseated::Failed(error))) => hearing.lose(Role::Host, 1, error),
            Some(Err(Unseated::Inadmissible(fault))) => hearing.refuse(fault),
            None => {}
        }
        let mut docket = Docket {
            court: self,
            folder: RunFolder::create(self.workspace, &record, &run.id)?,
            run,
            clock,
            hearing: &hearing,
            closed: false,
        };
        if let Some(panel) = sitting {
            docket.open()?;
            hearing
                .until(&mut stop, hearing.proceed(&panel, self.concurrency))
                .await;
        }
        docket.close()
    }

    /// The record as it is heard. A file of evidence may hold secrets that nothing else has shown.
    fn redacted(&self, record: Record) -> Record {
        for item in &record.evidence {
            if let Some(path) = &item.path {
                let content = item.content.as_bytes();
                self.secrets.mind_content(Path::new(path), content);
            }
        }
        self.secrets.scrub(record)
    }

    fn file(&self, folder: &RunFolder, receipt: &Receipt, report: &str) -> Result<PathBuf> {
        let bytes = encode(receipt)?;
        let written = folder.write(store::RECEIPT, &bytes, Durability::Synced);
        let path = written.map_err(|error| match folder.rescue(&bytes) {
            Some(path) => error.hint(format!("it is kept at {} instead", path.display())),
            None => error,
        })?;
        folder.write(store::REPORT, report.as_bytes(), Durability::Synced)?;
        if let Some(key) = self.key {
            let unsigned = |cause| {
                Error::failed(format!("cannot sign the receipt: {cause}"))
                    .hint(format!("it is at {}, unsigned", path.display()))
            };
            folder.write(
                store::SIGNATURE,
                &key.sign(&bytes).map_err(unsigned)?,
                Durability::Synced,
            )?;
        }
        Ok(path)
    }

    /// The newest verdict on this very record whose receipt verifies, and is signed with our key
    /// if we have one.
    pub fn precedent(&self, record: &Record) -> Option<Heard> {
        let record = &self.redacted(record.clone());
        store::earlier(self.workspace, record)
            .into_iter()
            .find_map(|path| {
                let checked = verify::file(&path, None)
                    .ok()
                    .filter(|checked| checked.problems.is_empty())?;
                let signed_by = checked.signer.map(|signer| signer.fingerprint);
                let receipt = checked.receipt?;
                let stands = receipt.decision.status.is_verdict()
                    && receipt.record == *record
                    && self
                        .key
                        .is_none_or(|key| signed_by.as_ref() == Some(&key.fingerprint));
                stands.then_some(Heard {
                    receipt,
                    path,
                    trouble: None,
                })
            })
    }
}

/// A hearing that is owed a receipt.
struct Docket<'a> {
    court: &'a Court<'a>,
    folder: RunFolder,
    run: Run,
    clock: Instant,
    hearing: &'a Hearing<'a>,
    closed: bool,
}

impl Docket<'_> {
    /// Writes the receipt that stays if the process is killed. It also shows that the folder can be
    /// written, before any token is paid for.
    fn open(&self) -> Result<()> {
        let unfinished = Proceedings {
            interrupted: true,
            ..self.hearing.so_far()
        };
        let (receipt, _) = self.issue(unfinished, Usage::default());
        let bytes = encode(&receipt)?;
        self.folder
            .write(store::RECEIPT, &bytes, Durability::Cached)?;
        Ok(())
    }

    fn close(&mut self) -> Result<Heard> {
        self.closed = true;
        let (proceedings, usage, trouble) = self.hearing.close();
        let (receipt, report) = self.issue(proceedings, usage);
        let path = self.court.file(&self.folder, &receipt, &report)?;
        Ok(Heard {
            receipt,
            path,
            trouble,
        })
    }

    fn issue(&self, proceedings: Proceedings, usage: Usage) -> (Receipt, String) {
        let (elapsed, record) = (self.clock.elapsed(), self.hearing.record.clone());
        Receipt::issue(&self.run, elapsed, record, proceedings, usage)
    }
}

/// An agent's run drops its tool at a signal or a deadline, and the findings so far must not go too.
impl Drop for Docket<'_> {
    fn drop(&mut self) {
        if !self.closed {
            self.hearing.interrupt();
            // Nobody is left to tell of an error, and the first receipt is still there.
            let _ = self.close();
        }
    }
}

fn encode(receipt: &Receipt) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(receipt).context("cannot encode the receipt")?;
    bytes.push(b'\n');
    Ok(bytes)
}
